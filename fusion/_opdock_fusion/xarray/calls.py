"""Which calls on xarray's objects are fused, and handing over the others."""

from __future__ import annotations

import datetime
import operator
import types
from collections.abc import Mapping
from typing import Any

import numpy as np

from opdock._base.errors import Error
from opdock._base.trees import find_within, map_within
from opdock._values import providers
from .. import _tracer, gate, handover, refusals
from ..lazy import OPERATORS
from ..trace import Trace, is_lazy
from .ducks import CLASSES, NeedsData, forget_inputs, is_data, is_labelled, xr
from .operation import COMPUTES, LOOKS, REARRANGES, Operation
from .variables import Pending, is_pending, settle_all

_METHODS = {
    COMPUTES: """where clip fillna astype round isnull notnull sum mean var std min max any all
    count diff""",
    REARRANGES: """isel sel transpose squeeze expand_dims broadcast_like rename rename_vars
    rename_dims drop_vars reset_coords assign assign_attrs assign_coords to_dataset copy""",
    LOOKS: "keys values items get get_axis_num item to_numpy load compute",
}
_FUNCTIONS = {
    COMPUTES: [
        *(xr.where, abs, np.sum, np.mean, np.var, np.std, np.min, np.max, np.any, np.all),
        *(function for _, function, _ in OPERATORS if function is not operator.matmul),
    ],
    REARRANGES: [operator.getitem, xr.align, xr.broadcast],
    LOOKS: [np.shape, np.ndim, np.size],
}
_KINDS = {id(each): kind for kind, functions in _FUNCTIONS.items() for each in functions} | {
    id(getattr(owner, name)): kind
    for kind, names in _METHODS.items()
    for name in names.split()
    for owner in CLASSES
    if hasattr(owner, name)
}
# Reading one of these runs none of the program's code, and leaves it as it was.
_INERT = (
    *(str, int, float, complex, slice, range, type, types.EllipsisType),
    *(np.dtype, np.generic, datetime.date, datetime.timedelta),
)


def _is_other(item: Any) -> bool:
    """Whether it is an operand whose own code xarray might run."""
    if item is None or type(item) in (tuple, list, dict) or isinstance(item, _INERT):
        return False
    return not (is_lazy(item) or is_labelled(item) or type(item) is np.ndarray or is_data(item))


def _name_of(function: Any, args: Any) -> str:
    name = getattr(function, "__name__", "")
    if args and getattr(type(args[0]), name, None) is function:
        return f"{'Variable' if type(args[0]) is Pending else type(args[0]).__name__}.{name}"
    return f"xr.{name}" if getattr(xr, name, None) is function else refusals.name_of(function)


def _report(trace: Trace, function: Any, given: Any) -> list[handover.HandOver]:
    what = _name_of(function, given[0])
    trace.compute_all(f"{what} is handed over")
    if find_within(given, is_lazy):  # their own hand-over says so
        return []
    reason = f"this call of {what} cannot be fused. Make it outside the fused function."
    return handover.permit(trace, what, reason)


def _hand_over(trace: Trace, function: Any, given: Any) -> Any:
    """It runs before it is reported, so that a strict function too raises the call's own error."""
    what = _name_of(function, given[0])
    trace.compute_all(f"{what} is handed over")
    args, keywords = map_within(given, is_lazy, handover.read)
    events = [handover.HandOver(what, refusals.current_line())] if trace.locates else []
    result = handover.logged(events, trace.on_real, function, *args, **keywords)
    _report(trace, function, (args, keywords))
    return result


def _run(trace: Trace, kind: int, function: Any, given: Any) -> Any:
    """The operation is pure, so it may be begun again: with computed operands, and then as it is.
    That also leaves its errors to xarray and NumPy."""
    for _ in range(2):
        forget_inputs(trace)
        try:
            return Operation(trace, kind).run(function, given)
        except NeedsData:
            trace.compute_all("xarray needs the elements")
            given = map_within(given, is_lazy, handover.read)
            map_within(given, is_labelled, settle_all)
        except Exception as error:
            if isinstance(error, Error) and "line" in vars(error):  # of an earlier step
                raise
            if trace.refusal:
                raise trace.refusal.with_traceback(None) from None
            break
    return _hand_over(trace, function, given)


def _call_back(function: Any, args: Any, keywords: dict[str, Any]) -> Any:
    """Calls the functions that `where` and `assign` take, through the gate."""
    if not (callables := find_within((args, keywords), lambda x: type(x) is types.FunctionType)):
        return args, keywords
    own = _tracer.call(args[0].copy) if function is xr.Dataset.assign else args[0]
    rest, keywords = map_within(
        (args[1:], keywords),
        lambda x: any(x is each for each in callables),
        lambda each: _tracer.call(each, own),
    )
    return (own, *rest), keywords


def call(trace: Trace, verdict: int, function: Any, /, *args: Any, **keywords: Any) -> Any:
    """A call with one of xarray's objects. NotImplemented leaves it to the gate's usual way."""
    kind = _KINDS.get(id(function))
    if type(function) is np.ufunc and not function.signature and len(args) == function.nin:
        kind = None if "out" in keywords else COMPUTES
    if kind == LOOKS:
        return trace.on_real(function, *args, **keywords)
    if not handover.is_seen(trace):
        trace.compute_all("other code may write to its inputs")
        return NotImplemented
    if function is xr.DataArray.pipe and len(args) > 1 and callable(args[1]):
        return _tracer.call(args[1], args[0], *args[2:], **keywords)
    if _can_join(function, keywords):
        return function._inline(trace, args, keywords, None, None)
    if kind is None or trace.session or (verdict == gate.THROUGH and _is_others(args)):
        return _leave(trace, verdict, function, (args, keywords))
    if function is xr.DataArray.where or function is xr.Dataset.assign:
        args, keywords = _call_back(function, args, keywords)
    given = args, keywords
    if find_within(given, _is_other):
        return _hand_over(trace, function, given)
    if kind == REARRANGES and not find_within(given, is_pending):
        return function(*args, **keywords)
    return _run(trace, kind, function, given)


def _is_others(operands: Any) -> bool:
    """Whether an operator may be another class's to serve."""
    return isinstance(operands[0], str | tuple | list | dict | type) or any(
        map(_is_other, operands)
    )


def _can_join(function: Any, keywords: Mapping[str, Any]) -> bool:
    """Whether it is a fused function that can join this trace."""
    fused: Any = function
    return (
        isinstance(function, _tracer.Fused)
        and _tracer.current().chooses_as(fused._registry)
        and keywords.keys().isdisjoint(fused._options)
        and _tracer.verdict_on(fused._function)[0] == gate.FOLLOW
    )


def _leave(trace: Trace, verdict: int, function: Any, given: Any) -> Any:
    package = str(getattr(function, "__module__", None) or "builtins").partition(".")[0]
    if verdict in (gate.RECORD, gate.NUMPY) or package == "xarray" or function is operator.matmul:
        if (events := _report(trace, function, given)) and providers.logs:
            return handover.logged(events, trace.on_real, function, *given[0], **given[1])
    elif verdict == gate.THROUGH and package != "builtins":
        trace.compute_all("other code may write to its inputs")  # as od.ops may, with out=
    return NotImplemented
