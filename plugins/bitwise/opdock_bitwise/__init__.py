"""The bitwise plugin."""

from collections.abc import Iterator
from typing import Any

from opdock import Kernel
from opdock.plugin import Operator, hookimpl, portable_kernels
from .claims import CLAIMS
from .operators import OPERATORS, SHIFTS
from .ranges import NARROWING

OPDOCK_API = 1


@hookimpl
def opdock_operators() -> list[Operator]:
    return [*OPERATORS, *SHIFTS]


@hookimpl
def opdock_kernels() -> Iterator[Kernel]:
    for operator in OPERATORS:
        yield from portable_kernels(
            operator, "bitwise.c", defines={"OD_MASKS": 1}, priority=0, **NARROWING[operator.name]
        )
    for operator in SHIFTS:
        yield from portable_kernels(operator, "shifts.c", priority=0, **NARROWING[operator.name])


@hookimpl
def opdock_numpy_functions() -> dict[Any, Any]:
    return CLAIMS
