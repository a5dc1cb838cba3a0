"""Debian's arm64 Python and opdock's dependencies, unpacked under build/ for QEMU to run."""

from __future__ import annotations

import hashlib
import shutil
import sys
from pathlib import Path

from . import staging

COMPILER = "aarch64-linux-gnu-gcc"
PACKAGES = {COMPILER: "g++-aarch64-linux-gnu", "apt-get": "apt"}

_DEBIAN_PACKAGES = ("python3-minimal", "libpython3-stdlib", "libpython3-dev", "libstdc++6")
_PLATFORMS = ("manylinux_2_28_aarch64", "manylinux2014_aarch64")


def system() -> Path:
    """The root folder. APT gets a state of its own, so the host's packages are left alone."""
    folder = staging.workspace("aarch64")
    root, apt, unpacked = folder / "root", folder / "apt", folder / "unpacking"
    if root.exists():
        return root
    for name in ("lists/partial", "cache/archives/partial"):
        (apt / name).mkdir(parents=True, exist_ok=True)
    (apt / "status").touch()
    options = {
        "APT::Architecture": "arm64",
        "APT::Architectures::": "arm64",
        "Dir::State::Lists": apt / "lists",
        "Dir::State::status": apt / "status",
        "Dir::Cache": apt / "cache",
        "Debug::NoLocking": 1,
    }
    apt_get = ["apt-get", *(f"-o{name}={value}" for name, value in options.items())]
    staging.run(*apt_get, "update")
    download = ("install", "--download-only", "--yes", "--no-install-recommends")
    staging.run(*apt_get, *download, *_DEBIAN_PACKAGES)
    for archive in (apt / "cache/archives").glob("*.deb"):
        staging.run("dpkg", "--extract", archive, unpacked)
    shutil.rmtree(apt)
    return unpacked.rename(root)


def python() -> Path:
    return (system() / "usr/bin/python3").resolve()


def dependencies() -> Path:
    wanted = [*staging.PROJECT["dependencies"], "pytest"]
    key = hashlib.sha256(repr(wanted).encode()).hexdigest()[:8]
    folder = staging.workspace("aarch64") / f"packages-{key}"
    if not folder.exists():
        partial = folder.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        staging.run(
            *(sys.executable, "-m", "pip", "install", "--only-binary=:all:", f"--target={partial}"),
            f"--python-version={python().name.removeprefix('python')}",
            *(f"--platform={platform}" for platform in _PLATFORMS),
            *wanted,
        )
        partial.rename(folder)
    return folder


def headers() -> list[Path]:
    """Those of Python and NumPy. Debian's pyconfig.h includes the one for its architecture."""
    include = system() / "usr/include"
    only_python = staging.workspace("aarch64/include/aarch64-linux-gnu") / python().name
    shutil.copytree(include / "aarch64-linux-gnu" / python().name, only_python, dirs_exist_ok=True)
    return [include / python().name, only_python.parents[1], dependencies() / "numpy/_core/include"]
