"""The bitwise plugin."""

from collections.abc import Iterator

from opdock import Kernel
from opdock.plugin import Operator, hookimpl, native_kernels, opencl_kernel

from .operators import OPERATORS

OPDOCK_API = 1


@hookimpl
def opdock_operators() -> list[Operator]:
    return [*OPERATORS]


@hookimpl
def opdock_kernels() -> Iterator[Kernel]:
    for operator in OPERATORS:
        defines = {operator.name.upper(): 1}
        yield from native_kernels(operator, "bitwise.c", defines=defines, priority=0)
        yield opencl_kernel(operator, "bitwise.cl", defines=defines, priority=0)
