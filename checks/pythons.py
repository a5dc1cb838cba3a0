"""Each supported Python, in an environment of its own, with the extension built for it.

The oldest gets the lowest versions of the dependencies that pyproject.toml allows.
Usage: python -m checks.pythons [3.11 | 3.12 | 3.13]...
"""

from __future__ import annotations

import os
import platform
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from . import compilers, staging

VERSIONS = ("3.11", "3.12", "3.13")
# What differs between Pythons: the C call path, imports, threads, fork and exit.
TESTS = (
    "tests/backends/reliability/test_exit.py",
    "tests/backends/reliability/test_fork.py",
    "tests/backends/reliability/test_threads.py",
)
_HEADERS = (
    "import numpy, sysconfig as s; print(s.get_path('include'), numpy.get_include(), sep='\\n')"
)


def _candidates(version: str) -> Iterator[Path]:
    program = f"python{version}"
    if found := shutil.which(program):
        yield Path(found)
    if shutil.which("pyenv"):
        yield from Path(staging.run("pyenv", "root").strip()).glob(f"versions/*/bin/{program}")
    prefix = staging.workspace(f"pythons/{version}") / "conda"
    if not prefix.exists() and shutil.which("micromamba"):
        create = ("create", "--yes", "--channel=conda-forge", f"--prefix={prefix}")
        staging.run("micromamba", *create, f"python={version}")
    yield from prefix.glob(f"bin/{program}")


def find(version: str) -> Path:
    for python in _candidates(version):
        if staging.attempt(python, "-c", "import ensurepip")[0] == 0:  # a shim may have no target
            return python
    sys.exit(f"there is no Python {version}: put it on PATH, or install pyenv or micromamba")


def check(version: str) -> None:
    folder = staging.workspace(f"pythons/{version}")
    python = folder / "venv/bin/python"
    if not python.exists():
        staging.run(find(version), "-m", "venv", "--without-pip", folder / "venv")
    needed = staging.PROJECT["dependencies"]
    if version == VERSIONS[0]:
        needed = [each.replace(">=", "==") for each in needed]
    pip = (sys.executable, "-m", "pip", f"--python={python}", "install", "--only-binary=:all:")
    extras = staging.PROJECT["optional-dependencies"]
    driver = [] if "OCL_ICD_VENDORS" in os.environ else extras["pocl"]
    staging.run(*pip, *needed, *driver, "pytest")

    headers = staging.run(python, "-c", _HEADERS).splitlines()
    cache = staging.workspace("pythons/cache")
    site = staging.stage(folder / "site", ["cc", "-O3", *staging.STRICT], headers)
    compilers.prebuild(site, platform.machine(), ["gcc"])
    settings = staging.settings_for(python, site, OPDOCK_CACHE_DIR=cache)
    output = staging.run(python, "-m", "checks.workload", "sampled", "fused", **settings)
    staging.passed(f"Python {version}: kernels and fusion", output)
    pytest = ("-m", "pytest", "-q", "-p", "no:cacheprovider")
    output = staging.run(python, *pytest, *TESTS, PYTHONPATH=site, OPDOCK_CACHE_DIR=cache)
    staging.passed(f"Python {version}: threads, forks and exit", output)


if __name__ == "__main__":
    for chosen in sys.argv[1:] or VERSIONS:
        check(chosen)
