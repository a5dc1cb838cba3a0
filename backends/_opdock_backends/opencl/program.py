"""Building OpenCL programs, through a cache on disk."""

from __future__ import annotations

import ctypes
import sqlite3
import time
from typing import Any, TypeAlias

import platformdirs
import pyopencl as cl

from opdock._base import settings
from opdock._base.errors import DeviceError, OutOfMemoryError
from opdock._base.locks import ForkSafeLock
from .. import disk_cache, waiting
from . import pocl
from .program_text import restore_lines

Variant: TypeAlias = tuple[str, bool]
"""A kernel's name, and whether its grid is small. A driver may finish each at its first launch."""


class Program:
    """A program for the largest group size, up to the one asked for, that all its kernels take."""

    def __init__(self, context: Any, device: Any, text: str, group_size: int, label: str) -> None:
        pocl.require_means_to_build(device)
        limit = min(group_size, device.max_work_group_size, device.max_work_item_sizes[0])
        self.group_size = 1 << (limit.bit_length() - 1)
        while True:
            try:
                kernels = _kernels_of(_build(context, device, _sized(text, self.group_size), label))
            except DeviceError as error:
                # Some drivers fail the build of a group that outgrows local memory, each in its
                # own words. If a group of one builds, the size was the cause.
                hopeless = self.group_size == 1 or isinstance(error, OutOfMemoryError)
                if hopeless or not _builds(context, device, _sized(text, 1), label):
                    raise
                settings.log.info("trying a smaller group than %d: %s", self.group_size, error)
                self.group_size //= 2
                continue
            if not kernels:
                stale = f" Or PoCL's cache is damaged: delete {pocl.own_folder()}."
                raise DeviceError(
                    f"{label} defines no OD_KERNEL.{stale * pocl.keeps_programs(device)}"
                )
            if all(_fits(kernel, device, self.group_size) for kernel in kernels):
                break
            if self.group_size == 1:
                raise DeviceError(f"{label} needs more local memory than {device.name} has.")
            self.group_size //= 2
        self.label = label
        self.kernels = {kernel.function_name: kernel for kernel in kernels}
        # The setters are bound once, since a launch calls one for each argument.
        self.entries = {
            name: (kernel, kernel.set_arg, kernel._set_arg_buf)
            for name, kernel in self.kernels.items()
        }
        self.argument_counts = {name: kernel.num_args for name, kernel in self.kernels.items()}
        self.proven: set[Variant] = set()
        """Those that have run to their end."""
        self._runnable: set[Variant] = set()
        self._device, self._digest = device, disk_cache.digest(_sized(text, self.group_size))
        self.lock = ForkSafeLock()  # a kernel object holds its arguments until it is enqueued

    def require_means_to_run(self, variant: Variant) -> None:
        if variant not in self._runnable:
            pocl.require_linked(self._device, self._digest, repr(variant))
            self._runnable.add(variant)


def _sized(text: str, group_size: int) -> str:
    return f"#define OD_GROUP_SIZE {group_size}\n{text}"


def _builds(context: Any, device: Any, text: str, label: str) -> bool:
    try:
        _build(context, device, text, label)
    except DeviceError:
        return False
    return True


def _kernels_of(program: Any) -> list[Any]:
    """For each kernel PyOpenCL consults a database of pickles, and fails if it cannot."""
    if disk_cache.is_usable(platformdirs.user_cache_path("pytools")):
        try:
            return list(program.all_kernels())
        except (OSError, sqlite3.Error) as error:
            settings.log.info("not using the cache of PyOpenCL: %s", error)
    cl._PYOPENCL_NO_CACHE = True
    return list(program.all_kernels())


def _fits(kernel: Any, device: Any, group_size: int) -> bool:
    info = cl.kernel_work_group_info
    return bool(
        kernel.get_work_group_info(info.WORK_GROUP_SIZE, device) >= group_size
        and kernel.get_work_group_info(info.LOCAL_MEM_SIZE, device) <= device.local_mem_size
    )


def _options(device: Any) -> bytes:
    exact_division = device.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT
    return b"-cl-std=CL1.2" + (
        b" -cl-fp32-correctly-rounded-divide-sqrt" if exact_division else b""
    )


# These use PyOpenCL's bare program class. Its wrapper keeps a second cache, which has no checksums
# and no bound, adds an -I option, and turns NVIDIA's harmless log into a warning.
def _build(context: Any, device: Any, text: str, label: str) -> Any:
    if pocl.keeps_programs(device):
        return compile_text(context, device, text, label)
    options = _options(device)
    driver = (device.platform.version, device.name, device.version, device.driver_version)
    key = f"cl-{disk_cache.digest(text, options, *driver)}"
    if entry := disk_cache.find(key):
        try:
            program = cl._cl._Program(context, [device], [entry.read_bytes()])
            program._build(options, [device])
        except (cl.Error, OSError) as error:
            settings.log.info("cannot load %s: %s", entry, error)
            disk_cache.discard(entry)
        else:
            return program

    program = compile_text(context, device, text, label)
    try:
        place = program.get_info(cl.program_info.DEVICES).index(device)
        binary = program.get_info(cl.program_info.BINARIES)[place]
    except cl.Error as error:
        settings.log.info("%s gives no binary for %s: %s", device.name, label, error)
    else:
        if binary:  # the specification lets a driver give an empty one
            disk_cache.store(key, binary)
    return program


def compile_text(context: Any, device: Any, text: str, label: str) -> Any:
    program, failure, started = cl._cl._Program(context, text), None, time.perf_counter()
    try:
        with waiting.building(f"{label} for {device.name}"), pocl.turn_to_build(device, text):
            program._build(_options(device), [device])
    except MemoryError:
        # The compiler's exception flew past the driver's locks: releasing the program would hang.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(program))
        raise OutOfMemoryError(
            f"out of memory while building {label} for {device.name}. Raise the limit (ulimit -v)."
        ) from None
    except cl.Error as error:
        failure = error
    try:
        log = program.get_build_info(device, cl.program_build_info.LOG).strip()
    except cl.Error:
        log = ""
    log = restore_lines(log, text)
    if failure:
        remedy = pocl.remedy_for(log)
        raise DeviceError(f"cannot build {label} for {device.name}:\n{log or failure}{remedy}")
    seconds = time.perf_counter() - started
    settings.log.info("built %s for %s in %.1f s", label, device.name, seconds)
    if log:
        settings.log.info("the compiler of %s says of %s:\n%s", device.name, label, log)
    return program
