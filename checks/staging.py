"""Copies of the package under build/, with the extension compiled as a check wants it."""

from __future__ import annotations

import importlib.metadata
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
BACKENDS = ROOT / "backends/_opdock_backends"
PACKAGES = [
    ROOT / "core/opdock",
    BACKENDS,
    ROOT / "fusion/_opdock_fusion",
    ROOT / "tools/_opdock_tools",
]
EXTENSIONS = {
    "_opdock_backends/native/_runtime.so": BACKENDS / "native/extension",
    "_opdock_fusion/_tracer.so": ROOT / "fusion/_opdock_fusion/extension",
}
INCLUDES = [BACKENDS / "native/include", BACKENDS / "include"]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
STRICT = ("-Wall", "-Wextra", "-Werror")
HOST_HEADERS = (sysconfig.get_path("include"), np.get_include())

Word = str | Path

# One operator for each of the core's loops, and those that have loops of their own.
EACH_LOOP = ("sub", "cast", "where", "sum", "argmax", "minmax_location", "gather", "scatter")

_HANG_SECONDS = 1500
_BUILT = shutil.ignore_patterns("*.so", "__pycache__", "_prebuilt")


def workspace(name: str) -> Path:
    folder = ROOT / "build" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def require(packages: Mapping[str, str]) -> None:
    """Stop unless each program is on PATH. The values are the Debian packages that have them."""
    if missing := {package for program, package in packages.items() if not shutil.which(program)}:
        sys.exit(f"this check needs the Debian packages {' '.join(sorted(missing))}")


def attempt(*command: Word, **variables: Word) -> tuple[int, str]:
    """A command's exit status and output. It sees none of the caller's opdock settings."""
    inherited = {name: value for name, value in os.environ.items() if "OPDOCK" not in name}
    inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # emulated and sanitized Pythons compile slowly
    outcome = subprocess.run(
        command,
        cwd=ROOT,
        env=inherited | {name: str(value) for name, value in variables.items()},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=_HANG_SECONDS,
        check=False,
    )
    return outcome.returncode, outcome.stdout.decode(errors="replace")


def run(*command: Word, **variables: Word) -> str:
    """The output of a command that must succeed."""
    status, output = attempt(*command, **variables)
    if status:
        sys.exit(f"{output}\nfailed with status {status}: {shlex.join(map(str, command))}")
    return output


def script(path: Path, line: str) -> Path:
    """A shell script. An unchanged one keeps its date, which is part of a compiler's identity."""
    text = f"#!/bin/sh\n{line}\n"
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
        path.chmod(0o755)
    return path


def passed(what: str, output: str = "") -> None:
    last_line = output.strip().rpartition("\n")[2]
    print(f"ok  {what}" + (f": {last_line}" if last_line else ""), flush=True)


def compile_extensions(site: Path, compiler: Sequence[str], headers: Sequence[Word]) -> None:
    for target, sources in EXTENSIONS.items():
        run(
            *compiler,
            *("-std=gnu11", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread"),
            *(f"-I{folder}" for folder in INCLUDES),
            *(f"-isystem{folder}" for folder in headers),
            *sorted(sources.glob("*.c")),
            f"-o{site / target}",
        )


def stage(site: Path, compiler: Sequence[str], headers: Sequence[Word] = HOST_HEADERS) -> Path:
    """Lay the package out in `site` as a wheel would, with no micro-kernel built."""
    shutil.rmtree(site, ignore_errors=True)
    for package in PACKAGES:
        shutil.copytree(package, site / package.name, ignore=_BUILT)
    for plugin in ROOT.glob("plugins/*/opdock_*/__init__.py"):
        target = site / "opdock/_bundled" / plugin.parent.parent.name
        shutil.copytree(plugin.parent, target, ignore=_BUILT)
    compile_extensions(site, compiler, headers)

    record = site / "opdock-0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: opdock\nVersion: 0\n")
    points = importlib.metadata.distribution("opdock").read_text("entry_points.txt")
    (record / "entry_points.txt").write_text(points or "")
    return site


def settings_for(python: Word, site: Path, /, **variables: Word) -> dict[str, Word]:
    """The variables under which `python` runs the compiled kernels of the package in `site`."""
    settings = {"PYTHONPATH": site, "OPDOCK_CACHE_DIR": site.parent / "cache", **variables}
    imported = run(
        python, "-c", "import _opdock_backends.native._runtime as r; print(r.__file__)", **settings
    )
    if str(site) not in imported:
        sys.exit(f"expected the extension in {site}, but got {imported}")
    # Where nothing compiles, opdock warns and a check would reach only the NumPy kernels.
    strict = {"PYTHONWARNINGS": "error:opdock:RuntimeWarning", **settings}
    run(python, "-m", "opdock", "which", "--dtype=float32", "--expect=native", **strict)
    return strict


def compiled_passes(python: Word, settings: Mapping[str, Word], first_seed: int) -> str:
    """The kit and random programs with every pass compiled, and long chains against their rows."""
    waiting, scripts = {**settings, "OPDOCK_COMPILE": "wait"}, ROOT / "tests/fusion"
    conformance(python, waiting, "sub", "where", "sum")
    whole = "from checks import workload; workload.check_whole('cpu', (70, 1010), False)"
    run(python, "-c", whole, **waiting)
    run(python, scripts / "random_programs.py", "cpu", str(first_seed), "2", **waiting)
    return run(python, scripts / "random_chains.py", str(first_seed), "2", **waiting)


def conformance(python: Word, settings: Mapping[str, Word], *ops: str) -> str:
    """The conformance kit on the thin sample of the CPU kernels."""
    return run(python, "-m", "checks.sample", "--thin", "cpu", *ops, **settings)
