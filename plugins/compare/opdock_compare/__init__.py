"""The compare plugin."""

from collections.abc import Iterator
from typing import Any

from opdock import Kernel
from opdock.plugin import Operator, hookimpl, portable_kernels
from .claims import CLAIMS
from .operators import COMPARISONS, WHERE

OPDOCK_API = 1


@hookimpl
def opdock_operators() -> list[Operator]:
    return [*COMPARISONS, WHERE]


@hookimpl
def opdock_kernels() -> Iterator[Kernel]:
    for operator in COMPARISONS:
        yield from portable_kernels(operator, "compare.c", priority=0)
    # Choosing needs no arithmetic, so C moves floats as their bits.
    yield from portable_kernels(WHERE, "compare.c", defines={"OD_FLOAT_BITS": 1}, priority=0)


@hookimpl
def opdock_numpy_functions() -> dict[Any, Any]:
    return CLAIMS
