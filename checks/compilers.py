"""The C builds without warnings under GCC and Clang, and what Clang builds is right.

Usage: python -m checks.compilers [gcc | clang | gcc-aarch64 | clang-aarch64]...
"""

from __future__ import annotations

import functools
import platform
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import opdock as od
from _opdock_backends import disk_cache
from _opdock_backends.native.compiler import Compiler
from _opdock_backends.native.library import Library
from . import aarch64, distributions, staging
from .distributions import libraries
from .staging import STRICT

COMPILERS = {
    "gcc": ("x86_64", ("gcc",)),
    "clang": ("x86_64", ("clang",)),
    "gcc-aarch64": ("aarch64", (aarch64.COMPILER,)),
    "clang-aarch64": ("aarch64", ("clang", "--target=aarch64-linux-gnu")),
}
# Clang has given all of its warnings before it optimizes, which is most of the work.
_FRONT_END = ("-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-Qunused-arguments")


@functools.cache
def _version(program: str) -> str:
    """A script stands for what it says, too."""
    return staging.run(program, "--version") + (Path(program).read_text() if "/" in program else "")


def build(library: Library, command: Sequence[str]) -> bytes:
    """Kept under build/, since the checks of other processors need the same ones."""
    key = disk_cache.digest(library._digest, _version(command[0]), *command, *STRICT)
    kept = staging.workspace("libraries") / key
    if not kept.exists():
        try:
            binary = Compiler((*command, *STRICT), "").compile(library.unit(), library.level.flags)
        except od.DeviceError as error:
            sys.exit(f"{library}: {error}")
        kept.with_suffix(".partial").write_bytes(binary)
        kept.with_suffix(".partial").rename(kept)
    return kept.read_bytes()


def build_all(wanted: Sequence[Library], command: Sequence[str]) -> list[bytes]:
    if list(command) == ["gcc"]:
        return list(map(distributions.binary_of, wanted))
    with ThreadPoolExecutor(od.get_num_threads()) as pool:
        return list(pool.map(lambda library: build(library, command), wanted))


def prebuild(site: Path, machine: str, command: Sequence[str], levels: Sequence[str] = ()) -> None:
    """Put libraries where a wheel would have them. By default those of all levels."""
    wanted = [each for each in libraries(machine) if not levels or each.level.name in levels]
    for library, binary in zip(wanted, build_all(wanted, command), strict=True):
        path = site / distributions.place_of(library).replace(platform.machine(), machine)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(binary)


def check(name: str) -> None:
    machine, command = COMPILERS[name]
    headers = aarch64.headers() if machine == "aarch64" else staging.HOST_HEADERS
    site = staging.workspace(f"compilers/{name}") / "site"
    staging.stage(site, [*command, "-O3", *STRICT], headers)
    wanted = libraries(machine)
    build_all(wanted, (*command, *_FRONT_END * (command[0] == "clang")))
    levels = ", ".join(dict.fromkeys(library.level.name for library in wanted))
    staging.passed(f"{name}: the extension and {len(wanted)} libraries ({levels}), no warnings")

    if name == "clang":
        settings = staging.settings_for(sys.executable, site, CC=" ".join([*command, *STRICT]))
        output = staging.run(sys.executable, "-m", "checks.workload", "thin", **settings)
        staging.passed("clang: kernels", output)
    if machine == "x86_64":
        settings = staging.settings_for(sys.executable, site, CC=" ".join([*command, *STRICT]))
        output = staging.compiled_passes(sys.executable, settings, 1100)
        staging.passed(f"{name}: compiled passes, with no warnings", output)


if __name__ == "__main__":
    if platform.machine() != "x86_64":
        sys.exit("this check needs an x86-64 host")
    staging.require({"gcc": "gcc", "clang": "clang", **aarch64.PACKAGES})
    for chosen in sys.argv[1:] or COMPILERS:
        check(chosen)
