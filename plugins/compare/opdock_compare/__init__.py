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
        yield from portable_kernels(
            operator,
            "compare.c",
            defines={"OD_MASKS": 1},
            bounds=lambda call, a, b: (0, 1),
            priority=0,
        )
    # Choosing needs no arithmetic, so C moves floats as their bits.
    yield from portable_kernels(
        WHERE,
        "compare.c",
        defines={"OD_FLOAT_BITS": 1, "OD_MASKS": 1},
        bounds=lambda call, condition, a, b: (min(a[0], b[0]), max(a[1], b[1])),
        low_bits=lambda call, bits, *ranges: bits,
        priority=0,
    )


@hookimpl
def opdock_numpy_functions() -> dict[Any, Any]:
    return CLAIMS
