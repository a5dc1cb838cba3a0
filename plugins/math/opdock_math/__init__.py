"""The math plugin."""

from collections.abc import Iterator
from typing import Any

from opdock import Kernel
from opdock.plugin import Operator, hookimpl, portable_kernels
from .claims import CLAIMS
from .operators import OPERATORS

OPDOCK_API = 1


@hookimpl
def opdock_operators() -> list[Operator]:
    return [*OPERATORS]


@hookimpl
def opdock_kernels() -> Iterator[Kernel]:
    for operator in OPERATORS:
        defines: dict[str, int | str] = {
            "FUNCTION": f"od_{operator.name}",
            "ARGUMENTS": len(operator.inputs),
        }
        yield from portable_kernels(operator, "math.c", defines=defines, priority=0)


@hookimpl
def opdock_numpy_functions() -> dict[Any, Any]:
    return CLAIMS
