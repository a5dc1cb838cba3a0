"""The scatter plugin."""

from collections.abc import Callable
from functools import partial
from typing import Any

from opdock import Kernel
from opdock.plugin import INTEGERS, Call, Count, Operator, hookimpl, native_kernels, opencl_kernel
from . import batches, histogram, launches, strategies
from .claims import CLAIMS
from .geometry import of_call
from .operators import REDUCTIONS, SCATTER, refusal

OPDOCK_API = 1

PARAMS: dict[str, Callable[[Call], int]] = {
    "reduce": lambda call: REDUCTIONS.index(call["reduce"]),
    "skip": lambda call: call["out_of_range"] == "skip",
    "packed": lambda call: of_call(call).packed,
    "axis": lambda call: of_call(call).axis,
}

_MIN_WORKLOAD = 16384
# A sort's tile then takes 21 KB of local memory, of the 32 KB that every device has.
_GROUP_SIZE = 128


def _role(call: Call) -> Count | None:
    geometry, adds = of_call(call), call["reduce"] == "add" and call.dtype in INTEGERS
    is_line = len(geometry.addressed) == 1 and not (
        geometry.leading or geometry.row or geometry.packed
    )
    fits = adds and is_line and call["src"] is None and not call["updates"].shape
    return Count(call["out_of_range"] == "skip") if fits else None


@hookimpl
def opdock_operators() -> list[Operator]:
    return [SCATTER]


@hookimpl
def opdock_kernels() -> list[Kernel]:
    """Each device has one strategy that serves every call, and ranks below the special ones."""
    native = partial(
        native_kernels,
        SCATTER,
        attributes=["axis"],
        params=PARAMS,
        min_workload=_MIN_WORKLOAD,
        any_layout=True,
        role=_role,
        priority=0,
    )
    opencl = partial(
        opencl_kernel,
        SCATTER,
        attributes=["axis"],
        params=PARAMS,
        defines=batches.defines,
        group_size=_GROUP_SIZE,
        any_layout=True,
        role=_role,
        priority=0,
    )
    return [
        *native(
            "private.c",
            name="private",
            declines=strategies.private_declines,
            defers=strategies.private_defers,
        ),
        *native("ordered.c", name="ordered", priority=-1),
        opencl(
            "atomic.cl",
            name="atomic",
            run=histogram.run,
            defines=histogram.defines,
            group_size=256,
            dtypes=["int32", "uint32", "int64", "uint64", "float32", "float64"],
            declines=strategies.atomic_declines,
        ),
        opencl(
            "last.cl",
            name="last",
            run=partial(batches.run, launches.by_last_update),
            declines=strategies.last_declines,
            defers=strategies.last_defers,
        ),
        opencl(
            "sorted.cl", name="sorted", run=partial(batches.run, launches.by_sorting), priority=-1
        ),
    ]


@hookimpl
def opdock_numpy_functions() -> dict[Any, Any]:
    return CLAIMS


@hookimpl
def opdock_validate(call: Call) -> str | None:
    return refusal(call) if call.op == SCATTER.name else None
