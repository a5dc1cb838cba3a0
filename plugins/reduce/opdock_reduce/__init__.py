"""The reduce plugin."""

from collections.abc import Iterator

from opdock import Kernel
from opdock.plugin import Operator, elementwise_kernels, hookimpl

from .operators import OPERATORS

OPDOCK_API = 1


@hookimpl
def opdock_operators() -> list[Operator]:
    return [*OPERATORS]


@hookimpl
def opdock_kernels() -> Iterator[Kernel]:
    for operator in OPERATORS:
        yield from elementwise_kernels(operator, "reduce.c", priority=0)
