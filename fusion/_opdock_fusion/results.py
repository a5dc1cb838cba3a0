"""The end of a call: computing what is left, filling `out=`, and real arrays for the caller."""

from __future__ import annotations

import itertools
import sys
import weakref
from typing import Any

import numpy as np

from opdock._base.errors import ValidationError, errors_about
from opdock._base.trees import find_within, map_within
from opdock._plans.operands import require_same_out, take_out
from opdock._values import arrays, watched
from opdock._values.backend import Resident
from opdock._values.overlap import clashes
from opdock._values.tensor import wrap
from . import _tracer, handover, refusals, views
from .explanation import RETURNED
from .replacing import replace_within
from .running import allocate
from .trace import Absent, Trace, describe, is_array, is_lazy, leaf


def is_result(value: Any) -> bool:
    return is_lazy(value) or is_array(value) or isinstance(value, np.number | np.bool_)


def listed(out: Any, returned: Any) -> list[tuple[Any, Any]]:
    """Each result, with its `out` or None."""
    outs, results = out if isinstance(out, tuple) else [out], find_within(returned, is_result)
    if len(outs) != len(results):
        raise ValidationError(
            f"the function returns {len(results)} arrays, but out has {len(outs)}. Pass a tuple "
            "with an array or None for each."
        )
    return list(zip(results, outs, strict=True))


def for_outs(trace: Trace, returned: Any, out: Any) -> tuple[Any, list[tuple[Any, Any]]]:
    """What is returned with `out` in its places, and each `out` with the value that it gets."""
    pairs, writes = listed(out, returned), []
    for result, to in (pair for pair in pairs if pair[1] is not None):
        lazy = (
            result
            if is_lazy(result)
            else trace.adopt(result if is_array(result) else np.asarray(result))
        )
        with errors_about("out"):
            info = describe(to) if is_lazy(to) else take_out(trace.lend(to)).info
        writes.append((to, views.copy_of(lazy)))
        require_same_out(info, describe(lazy))
    rest = (result if to is None else to for result, to in pairs)
    return map_within(returned, is_result, lambda result: next(rest)), writes


def _compute(trace: Trace, box: list[Any], out: Any) -> None:
    list(map(views.value_of, find_within(box, is_lazy)))  # a selection finds its elements
    writes: list[tuple[Any, Any]] = []
    if out is not None:
        if trace.dask:
            trace.dask.refuse_out(out)
        box[0], writes = for_outs(trace, box[0], out)
    targets = [take_out(trace.lend(to)).array for to, _ in writes]
    if any(clashes(*pair, False) for pair in itertools.combinations(targets, 2)):
        raise ValidationError("two arrays of out overlap. Give each result its own.")
    if roots := [*(value for _, value in writes), *trace.pending()]:
        trace.compute(roots, RETURNED, list(map(watched.for_writing, targets)))


def _export_attributes(trace: Trace, holder: Any) -> None:
    fields = getattr(holder, "__dict__", {})  # its own __setattr__ has had its turn
    for name, item in list(fields.items()):
        if is_lazy(item) and item._trace is trace:
            if isinstance(holder, type):
                type.__setattr__(holder, name, export(item))
            else:
                fields[name] = export(item)


def finish(trace: Trace, box: list[Any], out: Any, given: Any, error: Any) -> Any:
    """`box` holds the result if there is one, so that no other name keeps it pending. `given` are
    the arguments and the function."""
    try:
        if refusal := error or trace.refusal:
            refusals.locate(refusal)
        if trace.refusal and not error:
            raise trace.refusal
        _compute(trace, box, None if error else out)
        handover.send_back(trace)
        trace.closed = True
        replace_within((box, given), is_lazy, export)
        if trace.live and (variables := sys.modules.get(f"{__package__}.xarray.variables")):
            variables.settle_within(trace, (box, given))
        for note in list(trace.holders.values()) if trace.holders and trace.live else ():
            _export_attributes(trace, note() if type(note) is weakref.ref else note)
        if trace.live:
            replace_within((box, given), is_lazy, export, objects=True)
        return box[0] if box else None
    finally:
        trace.refusal, trace.holders, trace.visitors = None, None, ()  # each would make a cycle
        trace.checks = ()
        refusal = None
        if not trace.closed:
            trace.closed = True
            replace_within(given, lambda x: is_lazy(x) and x._origin is not None, export)


def export(lazy: Any) -> Any:
    """As the caller gets it: an array of the arguments' kind."""
    if lazy._origin is not None:
        return lazy._origin
    trace, base = lazy._trace, views.base_of(lazy)
    views.value_of(lazy)
    _tracer.compute_one(base)
    if type(base._value.data) is Absent:
        return describe(lazy)
    if not trace.session and isinstance(home := base._value.data, Resident):
        host = home._session.download(home, allocate(arrays.allocate, base._value))
        base._become(leaf(host, base.quant))
    data = handover.data_of(lazy)
    if trace.session and type(data) is np.ndarray:
        data = trace.session.upload(data)
    if trace.as_tensors or lazy.quant or (trace.session and not trace.give):
        result = wrap(lazy.quant, data)
    else:
        result = trace.give(data) if trace.give else handover.with_its_file(handover.read(lazy))
    lazy._origin = result if trace.closed else None
    return result
