"""Computing a traced value in the middle of its function, for `if count:` and its like."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from opdock._base.errors import ValidationError
from opdock._values import arrays
from opdock._values.device import DeviceLike
from opdock._values.tensor import Tensor, unwrap
from . import arguments, refusals, running
from .context import context_for
from .graph import needed
from .steps import Leaf
from .trace import Trace, Value

# Values this many steps back are kept as arrays, or a loop would start over for each of its tests.
_MAX_REPLAYED = 32


def refuser(cause: str) -> Callable[..., NoReturn]:
    """In place of `compute`, where there is no data."""

    def refuse(trace: Trace, values: Sequence[Any], construct: str) -> NoReturn:
        raise ValidationError(refusals.NO_DATA.format(construct, cause))

    return refuse


def _held_by_the_function(trace: Trace) -> set[int]:
    """The steps that the locals of running frames stand for. Missing one only costs time."""
    found, frame = set(), sys._getframe()
    while frame and (frame := frame.f_back):  # type: ignore[assignment]
        if refusals.is_users(frame):
            values = list(frame.f_locals.values())
            found |= {x._number for x in values if isinstance(x, Value) and x._trace is trace}
    return found


def compute(
    device: DeviceLike | None, trace: Trace, values: Sequence[Any], construct: str
) -> list[Any]:
    """As Tensors. The steps become inputs, so that nothing computes them again."""
    if any(arrays.is_dask(unwrap(each)) for each in trace.data.values()):
        refuser("Dask arrays have none yet")(trace, values, construct)
    wanted = [trace.number_of(each) for each in values]
    cone = needed(trace.steps, wanted)
    if len(cone) > _MAX_REPLAYED:
        wanted += sorted(_held_by_the_function(trace).intersection(cone))
    pending = [x for x in dict.fromkeys(wanted) if not isinstance(trace.steps[x][0], Leaf)]
    if pending:
        places = {number: place for place, number in enumerate(cone)}
        steps = [(trace.steps[x][0], *map(places.get, trace.steps[x][1:])) for x in cone]
        data = [trace.data[x] for x in cone if x in trace.data]
        place = arguments.placement(list(trace.data.values()), device)
        context = context_for(trace.context.catalog, place.device)
        program = running.remembered_program(context, steps, [places[x] for x in pending])
        for number, array in zip(
            pending, running.run(program, data, None, place, True), strict=True
        ):
            trace.steps[number], trace.data[number] = (trace.steps[number][0].out.array,), array
        trace.data = dict(sorted(trace.data.items()))
    return [Tensor(trace.data[x], trace.steps[x][0].out.quant) for x in wanted[: len(values)]]
