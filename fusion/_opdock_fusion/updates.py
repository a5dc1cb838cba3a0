"""Updates that follow one another, as in `v += a * dt` and `x += v * dt`, as one pass.

A write to memory that others can see cannot wait, as a rule. But between such statements nothing
runs but arithmetic on what they name. If that is numbers, and arrays that share no memory, nobody
can tell that each target stands for a private copy until the last statement has run.
"""

from __future__ import annotations

from typing import Any

from opdock._values import dtypes, watched
from opdock._values.overlap import clashes, why_unwritable
from . import views
from ._tracer import Value
from .claims import is_number
from .steps import COPY
from .trace import Trace, is_lazy

Begun = list[tuple[Any, Value, Any, bool]]
"""Each target with its value, its origin and whether it is shared."""


def begin_updates(trace: Trace, count: int, /, *named: Any) -> Begun | None:
    """The first `count` are the targets."""
    lazies = {id(each): each for each in named if not is_number(each)}.values()
    is_usual = all(is_lazy(x) and x._trace is trace and not x._source for x in lazies)
    if not is_usual or trace.dask or trace.eager or trace.pure or trace.visitors:
        return None
    targets = {id(x): x for x in named[:count] if is_lazy(x) and x.ndim and not x._is_private()}
    for target in targets.values():
        data = target._value.data
        is_known = target.dtype.isnative and target.dtype.name in dtypes.TABLE
        if not (is_known and isinstance(data, views.REAL)) or why_unwritable(data):
            return None
        if any(clashes(x._value.data, data, False) for x in lazies if x is not target):
            return None
    begun = [(x, x._value, x._origin, x._is_shared) for x in targets.values()]
    for target, value, _, _ in begun:
        target._become(views.derived(target, COPY, (value,), value.shape, value.order))
        target._is_shared = False
        del target._origin
    return begun


def end_updates(begun: Begun) -> None:
    changed, outs = [], []
    for target, old, origin, is_shared in begun:
        changed.append(views.derived(target, COPY, (target._value,), old.shape, 0))
        outs.append(watched.for_writing(old.data))
        target._become(old)
        target._is_shared = is_shared
        if origin is not None:
            target._origin = origin
    if begun:
        trace = begun[0][0]._trace
        readers = dict.fromkeys(each for out in outs for each in trace.readers_of(out))
        trace.compute([*changed, *readers], "it writes to arrays", outs)
