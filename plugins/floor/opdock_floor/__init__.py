"""The floor plugin."""

from opdock import Kernel
from opdock.plugin import Operator, hookimpl, native_kernels, opencl_kernel

from .operators import FLOOR

OPDOCK_API = 1


@hookimpl
def opdock_operators() -> list[Operator]:
    return [FLOOR]


@hookimpl
def opdock_kernels() -> list[Kernel]:
    return [
        *native_kernels(FLOOR, "floor.c", defines={"OD_NATIVE_HALF": 1}, priority=0),
        opencl_kernel(FLOOR, "floor.cl", priority=0),
    ]
