"""The OpenCL back end. PyOpenCL is imported only when one of its devices is asked for."""

from __future__ import annotations

import math
import platform
from types import ModuleType

from opdock._base import settings
from opdock._base.errors import DeviceError
from opdock._values.backend import Backend, Session
from opdock._values.device import Device
from .. import limits
from . import fork


def _discovery() -> ModuleType:
    try:
        from . import discovery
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


class _OpenCL(Backend):
    name = device_family = "opencl"
    tuned = "group_size"

    def devices(self) -> list[Device]:
        try:
            discovery = _discovery()
        except DeviceError as error:
            settings.log.info("%s", error)
            return []
        return list(discovery.handles())

    def session_of(self, device: Device) -> Session:
        session: Session = _discovery().session_of(device)
        return session

    def synchronize(self, device: Device) -> None:
        _discovery().synchronize(device)

    def fault_of(self, device: Device) -> str | None:
        fault: str | None = _discovery().fault_of(device)
        return fault

    def remedy(self) -> str:
        fork.refuse_if_inherited()
        try:
            if _discovery().handles():
                return ""
        except DeviceError as error:
            return str(error)
        if math.isfinite(free := limits.free_address_space()):
            return (
                f"A driver may not fit in the {free / 2**20:,.0f} MiB of address space that are "
                f"left: raise ulimit -v. If there is none: {how_to_get_opencl()}"
            )
        return f"{how_to_get_opencl()} If you have one, `opdock doctor` says why it does not load."


OPENCL = _OpenCL()
