"""Finding devices by name. PyOpenCL is imported only when an OpenCL device is asked for."""

from __future__ import annotations

import math
import platform
import re
from collections.abc import Sequence
from types import ModuleType

from .._base import limits, settings
from .._base.errors import DeviceError, ValidationError, suggest
from .._values.device import Device, DeviceLike
from .._values.device_array import Session
from .native.processor import host
from .opencl import fork


def _discovery() -> ModuleType:
    try:
        from .opencl import discovery
    except ImportError as error:
        raise DeviceError(f"PyOpenCL cannot be imported ({error}). Reinstall pyopencl.") from None
    return discovery


def how_to_get_opencl() -> str:
    has_wheel = platform.machine() == "x86_64" and platform.libc_ver()[0] == "glibc"
    wheel = ', or pip install "pyopencl[pocl]"' if has_wheel else ""
    return (
        "Install your GPU's OpenCL driver, or PoCL to run OpenCL on the CPU: the system's package "
        f"(pocl-opencl-icd on Debian and Ubuntu, pocl elsewhere){wheel}."
    )


def _why_no_opencl() -> str:
    try:
        _discovery()
    except DeviceError as error:
        return str(error)
    if math.isfinite(free := limits.free_address_space()):
        return (
            f"A driver may not fit in the {free / 2**20:,.0f} MiB of address space that are left: "
            f"raise ulimit -v. If there is none: {how_to_get_opencl()}"
        )
    return f"{how_to_get_opencl()} If you have one, `opdock doctor` says why it does not load."


def local_devices() -> list[Device]:
    try:
        discovery = _discovery()
    except DeviceError as error:
        settings.log.info("%s", error)
        return [host()]
    return [host(), *discovery.handles()]


def session_of(device: Device) -> Session:
    session: Session = _discovery().session_of(device)
    return session


def session_for(device: DeviceLike) -> Session | None:
    """None for the CPU."""
    found = find_local(device)
    return None if found.name == "cpu" else session_of(found)


def synchronize(device: Device) -> None:
    _discovery().synchronize(device)


def find(device: DeviceLike, among: Sequence[Device] | None = None) -> Device:
    """The device that `device` means, on this machine or `among` those of a profile."""
    if isinstance(device, Device):
        if among is None and device.remote:
            return device
        # It may have been pickled on a richer machine, whose instructions would crash this one.
        device = device.name
    spelling = device.strip().lower() if isinstance(device, str) else ""
    if spelling == "cpu" and among is None:
        return host()
    if not re.fullmatch(r"cpu|gpu|opencl(:[0-9]{1,9})?", spelling):
        hint = suggest(device, ["cpu", "gpu", "opencl", "opencl:0"])
        raise ValidationError(f"unknown device {device!r}. {hint}")

    known = local_devices() if among is None else among
    opencl = [each for each in known if each.name != "cpu"]
    gpus = [each for each in opencl if each.kind == "gpu"]
    matches = {"gpu": gpus, "opencl": gpus + [each for each in opencl if each not in gpus]}.get(
        spelling, [each for each in known if each.name == spelling]
    )
    if not matches:
        if among is None:
            fork.refuse_if_inherited()
        listed = ", ".join(f"{each.name} ({each.model})" for each in known)
        where = "this machine" if among is None else "the profile"
        remedy = f" {_why_no_opencl()}" if among is None and not opencl else ""
        raise DeviceError(f"there is no device {spelling!r}; {where} has {listed}.{remedy}")
    if len(matches) > 1 and among is None:
        return next((each for each in matches if not _discovery().fault_of(each)), matches[0])
    return matches[0]


def find_local(device: DeviceLike) -> Device:
    """As `find`, for a device that is to run something."""
    found = find(device)
    if found.remote:
        raise DeviceError(
            f"{found.name} ({found.model}) comes from a profile: it answers which, explain and "
            "kernels, but runs nothing. Use a device of od.devices()."
        )
    return found
