"""The floor plugin."""

from collections.abc import Iterator
from typing import Any

from opdock import Kernel
from opdock.plugin import Operator, elementwise_kernels, hookimpl

from .claims import CLAIMS
from .operators import OPERATORS

OPDOCK_API = 1


@hookimpl
def opdock_operators() -> list[Operator]:
    return [*OPERATORS]


@hookimpl
def opdock_kernels() -> Iterator[Kernel]:
    for operator in OPERATORS:
        yield from elementwise_kernels(
            operator, "floor.c", defines={"OD_NATIVE_HALF": 1}, priority=0
        )


@hookimpl
def opdock_numpy_functions() -> dict[Any, Any]:
    return CLAIMS
