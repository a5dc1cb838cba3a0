"""PoCL needs a folder that it can load code from, a linker and address space. Without them it lists
no device, or aborts the process. Nor does it guard that folder against other processes."""

from __future__ import annotations

import contextlib
import fcntl
import functools
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import pyopencl as cl

from opdock._base import settings
from opdock._base.errors import DeviceError, OutOfMemoryError
from .. import disk_cache, limits
from ..native import compiler
from . import fork

SMALL_GRID = 65535
"""PoCL links a kernel once for launches of fewer work-items, and once for the others."""

_VARIABLE = "POCL_CACHE_DIR"
_TRIAL_SECONDS = 300
_TURN_SECONDS = 60
_temporary_folders: dict[int, Path] = {}  # by process, so that a forked child leaves them alone

# Address space. PoCL 7 took 332 MiB for its first build, most of it for its library of built-in
# functions, and under 20 MiB for later ones. Each of its threads has a stack and a printf buffer.
_FIRST_BUILD_BYTES = 384 << 20
_BUILD_BYTES = 64 << 20
_THREAD_BYTES = 32 << 20
_has_built = False


def own_folder() -> Path:
    """Where PoCL keeps and loads compiled code."""
    home = os.environ.get("HOME")
    caches = os.environ.get("XDG_CACHE_HOME") or ("/tmp" if home is None else f"{home}/.cache")
    return Path(os.environ.get(_VARIABLE) or f"{caches}/pocl/kcache")


def _folder_in_use() -> Path:
    """PoCL makes its folder as it starts, so one that had started before us has not made ours."""
    spare = _temporary_folders.get(os.getpid())
    return spare / "pocl" if spare and (spare / "pocl").exists() else own_folder()


@contextlib.contextmanager
def usable_folder() -> Iterator[None]:
    """Start the drivers in here. PoCL reads the variable once, and children must not inherit it."""
    chosen, folder = os.environ.get(_VARIABLE), own_folder()
    if not disk_cache.is_usable(folder) or limits.forbids_code(folder):
        with contextlib.suppress(OSError):
            _temporary_folders[os.getpid()] = spare = disk_cache.make_private_folder()
            os.environ[_VARIABLE] = str(spare / "pocl")
            settings.log.info("PoCL, if it is installed, uses %s instead of %s", spare, folder)
    try:
        yield
    finally:
        if chosen is None:
            os.environ.pop(_VARIABLE, None)
        else:
            os.environ[_VARIABLE] = chosen


@fork.at_exit.append
def _remove_temporary_folder() -> None:
    if folder := _temporary_folders.get(os.getpid()):
        shutil.rmtree(folder, ignore_errors=True)


def _is_pocl(device: Any) -> bool:
    return "Portable Computing" in device.platform.name


def keeps_programs(device: Any) -> bool:
    """PoCL has a cache of its own. Asked for a binary, it compiles every kernel a second time,
    which more than doubles the wait for a first call."""
    return _is_pocl(device)


@contextlib.contextmanager
def turn_to_build(device: Any, text: str) -> Iterator[None]:
    """Of processes that build one program together, each replaces its file in PoCL's cache, and one
    that reads it just then fails. Taking turns, only the first writes it."""
    with contextlib.ExitStack() as stack:
        if _is_pocl(device):
            try:
                file = stack.enter_context((_folder_in_use() / "opdock.lock").open("ab"))
                _lock_byte(file, int(disk_cache.digest(text)[:7], 16))
            except OSError as error:  # a holder that is stopped, or a file system without locks
                settings.log.info("building out of turn: %s", error)
        yield


def _lock_byte(file: BinaryIO, place: int) -> None:
    """Held until the file is closed, and not inherited by a fork. Importing filelock would add
    audit hooks to the user's process."""
    deadline = time.monotonic() + _TURN_SECONDS
    while True:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, place)
            return
        except BlockingIOError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def remedy_for(log: str) -> str:
    """What to add to the log of a failed build."""
    if "unknown target CPU" not in log:
        return ""
    return (
        "\nThis PoCL is older than the processor. Run `pip uninstall pocl-binary-distribution`, "
        "install PoCL 7 or later (conda-forge's pocl-cpu, say), and set OCL_ICD_VENDORS to its "
        "folder etc/OpenCL/vendors."
    )


def _links(device: Any) -> bool:
    return _is_pocl(device) and bool(device.type & cl.device_type.CPU)


def buffer_flags(device: Any) -> int:
    """Without this flag PoCL allocates at first use, and crashes if that fails."""
    return int(cl.mem_flags.ALLOC_HOST_PTR) if _links(device) else 0


def _require_address_space(needed: int, purpose: str) -> None:
    if (free := limits.free_address_space()) < needed:
        raise OutOfMemoryError(
            f"PoCL needs {needed >> 20} MiB of address space to {purpose}, but this process has "
            f'{free / 2**20:.0f} MiB left. Raise its memory limit (ulimit -v), or use device="cpu".'
        )


def require_room_to_start(platform: Any) -> None:
    if "Portable Computing" in platform.name:
        _require_address_space(_THREAD_BYTES * (os.cpu_count() or 1), "start")


def require_means_to_build(device: Any) -> None:
    global _has_built
    if not _links(device):
        return
    if limits.forbids_code(_folder_in_use()):
        raise DeviceError(
            f"PoCL cannot load code from {own_folder()} or from a temporary folder: the file "
            f'system is mounted noexec. Point {_VARIABLE} at one that is not, or use device="cpu".'
        )
    _require_address_space(_BUILD_BYTES if _has_built else _FIRST_BUILD_BYTES, "build a kernel")
    _has_built = True


def require_linked(device: Any, *kernel: str) -> None:
    """PoCL links a kernel at its first launch, unless that is in its cache, and may abort if it
    cannot. It does not say what it holds, so each such launch leaves a mark beside its files."""
    if not _links(device):
        return
    name = disk_cache.digest(device.name, device.driver_version, *kernel)
    mark = _folder_in_use() / "opdock-linked" / name
    if os.path.exists(mark):
        return
    if not _can_link():
        raise DeviceError(
            f"PoCL cannot build for {device.name}: it needs the linker and libraries that come "
            'with a C compiler. Install GCC, or use device="cpu".'
        )
    with contextlib.suppress(OSError):
        mark.parent.mkdir(exist_ok=True)
        mark.touch()


@functools.cache
def _can_link() -> bool:
    """Some builds of PoCL bring their own linker, so in doubt another process tries."""
    if shutil.which("ld") and compiler.find():
        return True
    try:
        with disk_cache.private_folder() as folder:
            trial = subprocess.run(
                [sys.executable, "-P", "-c", f"import {__name__} as pocl; pocl._link_once()"],
                cwd=folder,
                env={
                    **os.environ,
                    _VARIABLE: str(folder),
                    "PYOPENCL_NO_CACHE": "1",
                    "PYTHONPATH": _search_path(),
                },
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TRIAL_SECONDS,
                check=False,
            )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return trial.returncode == 0


def _search_path() -> str:
    return os.pathsep.join(map(os.path.abspath, sys.path))


def _link_once() -> None:
    """PoCL links a kernel when it first runs. If that fails, 3.0 aborts and 7 fails the event."""
    listed = (device for platform in cl.get_platforms() for device in platform.get_devices())
    device = next(filter(_links, listed))
    context = cl.Context([device])
    program = cl._cl._Program(context, "kernel void nothing(void) {}")
    program._build(b"", [device])
    cl.enqueue_nd_range_kernel(cl.CommandQueue(context), *program.all_kernels(), (1,), (1,)).wait()
