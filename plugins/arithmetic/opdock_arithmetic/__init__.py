"""The arithmetic plugin."""

from collections.abc import Callable, Iterator
from typing import Any

from opdock import Kernel
from opdock.plugin import INTEGERS, Call, Operator, hookimpl, portable_kernels
from .claims import CLAIMS
from .operators import ADD, OPERATORS, RESCALING, refusal
from .ranges import NARROWING

OPDOCK_API = 1


ADD_PARAMS: dict[str, Callable[[Call], float]] = {
    "saturate": lambda call: call["policy"] == "saturate",
    **RESCALING.params,
}


def _add_defines(call: Call) -> dict[str, int]:
    """On bytes a GPU has no time to spare for a choice in each lane, so the policy is built in."""
    return {"SATURATE": call["policy"] == "saturate" and call.dtype in INTEGERS}


ROUNDS_ONCE: dict[str, Any] = {"defines": {"OD_NATIVE_HALF": 1}}
ON_SIGN_BITS: dict[str, Any] = {"defines": {"OD_FLOAT_BITS": 1}}
# C fills these parameters itself, for each row that has one divisor.
WHOLE_DIVISION: dict[str, Any] = {
    "defines": {"OD_PREPARE": "invert"},
    "params": dict.fromkeys(["multiplier", "first_shift", "last_shift"], lambda call: 0),
}
OPTIONS: dict[str, dict[str, Any]] = {
    "add": ROUNDS_ONCE | {"params": ADD_PARAMS, "opencl_defines": _add_defines},
    "neg": ON_SIGN_BITS,
    "abs": ON_SIGN_BITS,
    "floor_divide": WHOLE_DIVISION,
    "remainder": WHOLE_DIVISION,
}


@hookimpl
def opdock_operators() -> list[Operator]:
    return [*OPERATORS]


@hookimpl
def opdock_kernels() -> Iterator[Kernel]:
    for operator in OPERATORS:
        options = OPTIONS.get(operator.name, ROUNDS_ONCE) | NARROWING.get(operator.name, {})
        yield from portable_kernels(operator, "arithmetic.c", priority=0, **options)


@hookimpl
def opdock_validate(call: Call) -> str | None:
    return refusal(call) if call.op == ADD.name else None


@hookimpl
def opdock_numpy_functions() -> dict[Any, Any]:
    return CLAIMS
