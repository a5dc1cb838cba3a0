"""The minmax plugin."""

from collections.abc import Callable, Iterator
from typing import Any

from opdock import Kernel
from opdock.plugin import (
    Call,
    Operator,
    hookimpl,
    native_kernels,
    opencl_kernel,
    portable_kernels,
)
from . import launches
from .along import EXTREMES, PLACES
from .claims import CLAIMS
from .operators import MINMAX, MINMAX_LOCATION, refusal

OPDOCK_API = 1

PARAMS: dict[str, Callable[[Call], int]] = {
    "omit_nan": lambda call: call["nan"] == "omit",
    "min_limit": lambda call: launches.limits(call)[0],
    "max_limit": lambda call: launches.limits(call)[1],
}


@hookimpl
def opdock_operators() -> list[Operator]:
    return [MINMAX, MINMAX_LOCATION, *EXTREMES, *PLACES]


@hookimpl
def opdock_kernels() -> Iterator[Kernel]:
    for operator, run in [(MINMAX, launches.extremes), (MINMAX_LOCATION, launches.locations)]:
        name, defines = operator.name, {"OD_FLOAT_BITS": 1}
        yield from native_kernels(
            operator, f"{name}.c", params=PARAMS, defines=defines, any_layout=True, priority=0
        )
        yield opencl_kernel(
            operator, f"{name}.cl", run=run, params=PARAMS, any_layout=True, priority=0
        )
    for reduction in [*EXTREMES, *PLACES]:
        params = {"omit_nan": PARAMS["omit_nan"]} if reduction in EXTREMES else {}
        yield from portable_kernels(reduction, "along.c", params=params, priority=0)


@hookimpl
def opdock_validate(call: Call) -> str | None:
    return refusal(call) if call.op in (MINMAX.name, MINMAX_LOCATION.name) else None


@hookimpl
def opdock_numpy_functions() -> dict[Any, Any]:
    return CLAIMS
