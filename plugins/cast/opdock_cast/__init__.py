"""The cast plugin."""

from collections.abc import Callable
from typing import Any

from opdock import Kernel
from opdock.plugin import INTEGERS, Call, Operator, Range, hookimpl, portable_kernels
from .claims import CLAIMS
from .operators import CAST, ROUNDINGS, refusal, shared_range

OPDOCK_API = 1


def _limits(call: Call) -> tuple[int, int]:
    """Integers are clamped to these. To wrap, they are the source's own limits."""
    if not (call.out and call.dtype in INTEGERS and call.out.dtype in INTEGERS):
        return 0, 0
    source = call["x"].storage
    return shared_range(source, call.out.storage if call["policy"] == "saturate" else source)


def _range(call: Call, x: Range) -> Range:
    return (0, 1) if call["dtype"] == "bool" else x


def _low_bits(call: Call, bits: int, x: Range) -> int | None:
    return None if call["dtype"] == "bool" or call["policy"] == "saturate" else bits


PARAMS: dict[str, Callable[[Call], float]] = {
    "rounding": lambda call: list(ROUNDINGS).index(call["rounding"]),
    "low": lambda call: _limits(call)[0],
    "high": lambda call: _limits(call)[1],
    "scale": lambda call: call["x"].quant.scale if call["x"].quant else 1,
    "zero": lambda call: call["x"].quant.zero_point if call["x"].quant else 0,
}


@hookimpl
def opdock_operators() -> list[Operator]:
    return [CAST]


@hookimpl
def opdock_kernels() -> list[Kernel]:
    return portable_kernels(
        CAST,
        "cast.c",
        params=PARAMS,
        defines={"OD_MASKS": 1},
        bounds=_range,
        low_bits=_low_bits,
        priority=0,
    )


@hookimpl
def opdock_validate(call: Call) -> str | None:
    return refusal(call) if call.op == CAST.name else None


@hookimpl
def opdock_numpy_functions() -> dict[Any, Any]:
    return CLAIMS
