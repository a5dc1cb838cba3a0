"""The scatter plugin."""

from collections.abc import Callable
from functools import partial

from opdock import Kernel
from opdock.plugin import Call, Operator, hookimpl, native_kernels, opencl_kernel

from . import launches, strategies
from .geometry import of_call
from .operators import REDUCTIONS, SCATTER, refusal

OPDOCK_API = 1

PARAMS: dict[str, Callable[[Call], int]] = {
    "reduce": lambda call: REDUCTIONS.index(call["reduce"]),
    "skip": lambda call: call["out_of_range"] == "skip",
    "packed": lambda call: of_call(call).packed,
}

_MIN_WORKLOAD = 16384


@hookimpl
def opdock_operators() -> list[Operator]:
    return [SCATTER]


@hookimpl
def opdock_kernels() -> list[Kernel]:
    """Each device has one strategy that serves every call, and ranks below the special ones."""
    native = partial(native_kernels, SCATTER, params=PARAMS, min_workload=_MIN_WORKLOAD)
    opencl = partial(
        opencl_kernel, SCATTER, params=PARAMS, defines=launches.defines, any_layout=True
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
            run=launches.by_atomics,
            dtypes=["int32", "uint32", "int64", "uint64"],
            declines=strategies.atomic_declines,
            defers=strategies.atomic_defers,
        ),
        opencl(
            "last.cl",
            name="last",
            run=launches.by_last_update,
            declines=strategies.last_declines,
            defers=strategies.last_defers,
        ),
        opencl("sorted.cl", name="sorted", run=launches.by_sorting, priority=-1, group_size=128),
    ]


@hookimpl
def opdock_validate(call: Call) -> str | None:
    return refusal(call) if call.op == SCATTER.name else None
