"""The sub plugin."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opdock import Kernel
from opdock.plugin import INTEGERS, Call, Operator, hookimpl, portable_kernels
from .operators import RESCALING, SUB, refusal

OPDOCK_API = 1


PARAMS: dict[str, Callable[[Call], float]] = {
    "saturate": lambda call: call["policy"] == "saturate",
    **RESCALING.params,
}


def _opencl_defines(call: Call) -> dict[str, int]:
    """On bytes a GPU has no time to spare for a choice in each lane, so the policy is built in."""
    return {"SATURATE": call["policy"] == "saturate" and call.dtype in INTEGERS}


@hookimpl
def opdock_operators() -> list[Operator]:
    return [SUB]


@hookimpl
def opdock_kernels() -> list[Kernel]:
    return portable_kernels(
        SUB,
        "sub.c",
        params=PARAMS,
        defines={"OD_NATIVE_HALF": 1},
        opencl_defines=_opencl_defines,
        bounds=lambda call, a, b: (a[0] - b[1], a[1] - b[0]),
        low_bits=lambda call, bits, a, b: None if call["policy"] == "saturate" else bits,
        priority=0,
    )


@hookimpl
def opdock_validate(call: Call) -> str | None:
    return refusal(call) if call.op == SUB.name else None


@hookimpl
def opdock_numpy_functions() -> dict[Any, Any]:
    return {np.subtract: "sub"}
