"""The usual call on a device: Tensors of one session and numbers in, and new Tensors out.

A GPU may finish a pass in less time than the general way takes to look through the arguments.
"""

from __future__ import annotations

import sys
from typing import Any

from opdock._values.backend import Resident, Session
from opdock._values.tensor import Tensor, wrap
from .explanation import RETURNED
from .lazy import LazyArray, LazyScalar
from .steps import context_for
from .trace import Trace, leaf

_PLAIN = {int, float, bool, str, type(None)}
_LAZY = {LazyArray, LazyScalar}


def session_of(args: tuple[Any, ...]) -> Session | None:
    """None unless the call is a usual one."""
    session = None
    for each in args:
        if type(each) in _PLAIN:
            continue
        if type(each) is not Tensor or each._quant or not isinstance(each._data, Resident):
            return None
        if session is not None and session is not each._data._session:
            return None
        session = each._data._session
    return session


def traced(registry: Any, session: Session, args: tuple[Any, ...]) -> tuple[Trace, list[Any]]:
    """With lazy arrays for the Tensors."""
    trace = Trace(context_for(registry._planner.catalog, session.device))
    trace.registry, trace.session, trace.as_tensors = registry, session, True
    lazies: dict[int, Any] = {}
    for each in args:
        if type(each) is Tensor and id(each) not in lazies:
            trace._resident = each._data
            lazies[id(each)] = lazy = trace.lazy(leaf(each._data))
            object.__setattr__(lazy, "_origin", each)
    return trace, [lazies.get(id(each), each) for each in args]


def finish(trace: Trace, box: list[Any]) -> bool:
    """Puts Tensors in the box, unless the result holds anything else or a lazy array lives on."""
    is_tuple = type(box[0]) is tuple
    items = list(box[0]) if is_tuple else box[:]
    if trace.live != len(items) or trace.refusal or trace.holders or trace.visitors:
        return False
    if is_tuple and sys.getrefcount(box[0]) > 2:
        return False
    for place in range(len(items)):  # the result, the list and the call refer to each
        if type(items[place]) not in _LAZY or sys.getrefcount(items[place]) > 3:
            return False
        data = items[place]._value.data
        if items[place]._source or not (data is None or isinstance(data, Resident)):
            return False
    if pending := trace.pending():
        trace.compute(pending, RETURNED)
    trace.closed = True
    found = [wrap(x.quant, x._value.data) if x._origin is None else x._origin for x in items]
    box[0] = tuple(found) if is_tuple else found[0]
    return True
