"""The reduce plugin."""

from collections.abc import Iterator
from typing import Any

from opdock import Kernel
from opdock.plugin import Operator, fused_kernel, hookimpl, portable_kernels
from .average import MEAN
from .claims import CLAIMS, mean
from .operators import OPERATORS

OPDOCK_API = 1


@hookimpl
def opdock_operators() -> list[Operator]:
    return [*OPERATORS, MEAN]


@hookimpl
def opdock_kernels() -> Iterator[Kernel]:
    for operator in OPERATORS:
        yield from portable_kernels(operator, "reduce.c", priority=0)
    yield fused_kernel(MEAN, mean, priority=0)


@hookimpl
def opdock_numpy_functions() -> dict[Any, Any]:
    return CLAIMS
