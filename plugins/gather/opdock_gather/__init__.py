"""The gather plugin."""

from collections.abc import Callable
from typing import Any

from opdock import Kernel
from opdock.plugin import Call, Lookup, Operator, hookimpl, native_kernels, opencl_kernel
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
# A larger table is in no cache, and the kernels' prefetching gains more than sharing a pass.
_MAX_TABLE_BYTES = 1 << 20


def _role(call: Call) -> Lookup | None:
    src, is_plain = call["src"], not indexing_of(call).packed
    fits = is_plain and src.ndim == 1 and src.nbytes <= _MAX_TABLE_BYTES
    return Lookup(call["out_of_range"] == "skip") if fits else None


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
            role=_role,
            priority=0,
        ),
        opencl_kernel(
            GATHER, "gather.cl", run=launches.run, any_layout=True, role=_role, priority=0
        ),
    ]


@hookimpl
def opdock_numpy_functions() -> dict[Any, Any]:
    return CLAIMS
