"""The sdist and the wheel of this tree, built once for all the checks that need them.

The wheel holds GCC's build of every micro-kernel for this machine, made with warnings as errors.
Usage: python -m checks.distributions, which also copies those into the kernel cache.
"""

from __future__ import annotations

import functools
import hashlib
import platform
import shutil
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import opdock as od
from _opdock_backends import disk_cache
from _opdock_backends.native import compiler
from _opdock_backends.native.library import Library
from . import staging

_NOT_SOURCE = shutil.ignore_patterns(
    *(".git", ".venv*", ".*_cache", ".hypothesis", "__pycache__"),
    *("build", "dist", "*.egg-info", "*.so", "bundled_ops.pyi"),
)


def copy_sources(target: Path) -> Path:
    """A copy of the checkout, so that builds leave nothing in it."""
    return Path(shutil.copytree(staging.ROOT, target, ignore=_NOT_SOURCE))


@functools.cache
def folder() -> Path:
    """It holds the sdist, and the wheel that is built from it, until a file changes."""
    with tempfile.TemporaryDirectory() as scratch:
        tree, digest = copy_sources(Path(scratch, "opdock")), hashlib.sha256(sys.version.encode())
        for path in sorted(path for path in tree.rglob("*") if path.is_file()):
            digest.update(f"\0{path.relative_to(tree)}\0".encode() + path.read_bytes())
        kept = staging.workspace("distributions") / digest.hexdigest()[:16]
        if not kept.exists():
            shutil.rmtree(kept.parent)
            build = (sys.executable, "-m", "build", "--outdir", kept.with_suffix(".partial"), tree)
            staging.run(*build, CC=" ".join(["gcc", *staging.STRICT]))
            kept.with_suffix(".partial").rename(kept)
    return kept


def libraries(machine: str) -> list[Library]:
    """Every bundled micro-kernel library of every ISA level of a machine."""
    operators = {each.name: each for each in od.operators()}
    native: list[Any] = [each for each in od.kernels() if each.isa]
    found = (each._implementation.libraries(operators[each.op]) for each in native)
    distinct = {library.prebuilt_path: library for group in found for library in group}
    return [each for each in distinct.values() if each.level.machine in (None, machine)]


def place_of(library: Library) -> str:
    """Within a wheel for this machine."""
    plugin, prebuilt = library.source.parent.name.removeprefix("opdock_"), library.prebuilt_path
    return f"opdock/_bundled/{plugin}/{prebuilt.parent.name}/{prebuilt.name}"


def binary_of(library: Library) -> bytes:
    with zipfile.ZipFile(next(folder().glob("*.whl"))) as wheel:
        return wheel.read(place_of(library))


if __name__ == "__main__":
    for each in libraries(platform.machine()):
        disk_cache.store(each._cache_key(compiler.find()), binary_of(each))
    staging.passed(f"the wheel is in {folder()}, and its micro-kernels in the cache")
