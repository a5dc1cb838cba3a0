"""The gather plugin."""

from collections.abc import Callable
from typing import Any

from opdock import Kernel
from opdock.plugin import Call, Operator, hookimpl, native_kernels, opencl_kernel
from . import launches
from .claims import CLAIMS
from .operators import GATHER, indexing_of

OPDOCK_API = 1

PARAMS: dict[str, Callable[[Call], int]] = {
    "axis": lambda call: indexing_of(call).axis,
    "skip": lambda call: call["out_of_range"] == "skip",
    "packed": lambda call: indexing_of(call).packed,
}

_MIN_WORKLOAD = 16384


@hookimpl
def opdock_operators() -> list[Operator]:
    return [GATHER]


@hookimpl
def opdock_kernels() -> list[Kernel]:
    return [
        *native_kernels(
            GATHER,
            "gather.c",
            params=PARAMS,
            min_workload=_MIN_WORKLOAD,
            any_layout=True,
            priority=0,
        ),
        opencl_kernel(GATHER, "gather.cl", run=launches.run, any_layout=True, priority=0),
    ]


@hookimpl
def opdock_numpy_functions() -> dict[Any, Any]:
    return CLAIMS
