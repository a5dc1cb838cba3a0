"""Rules: what the extension does with a call of a NumPy function or an operator on lazy arrays.

A claim depends on nothing but its arguments. So it runs once, on values that have no data, and its
steps are the rule. A rule may also be a reason to hand the call over, or a function that serves it.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opdock._base.errors import ValidationError, errors_about
from opdock._base.trees import find_within, map_within
from opdock._declare.operator import Operator
from opdock._values import dtypes
from opdock._values.backend import Resident
from opdock._values.overlap import clashes
from opdock._values.tensor import wrap
from . import _tracer, claims, gate, handover, making, refusals, views, writes
from ._tracer import Value
from .claims import Claiming, is_number
from .steps import COPY, Context, Recipe
from .trace import Absent, Trace, is_array, is_lazy

# What a rule depends on besides types. The last is for one that must not be kept.
_TYPES, _NUMBERS, _LENGTHS, _MORE = range(4)
_MAX_BORROWED = 6


def make_rule(call: Any, /, *args: Any, **keywords: Any) -> tuple[Any, ...]:
    """With what it depends on, and the objects whose addresses are in its key."""
    trace, function, fallback, found, lengths = call
    operands, given = {id(array): value for array, value in found}, (args, keywords)
    kept = [function, fallback, *keywords, *(x.quant for x in operands.values())]
    kept += find_within(given, lambda x: isinstance(x, type | str))
    derive = functools.partial(_derive, function, fallback, operands, lengths, given)
    if isinstance(function, Operator):
        return *trace.attempt(derive), kept
    if find_within(given, _has_own_meaning):
        return _MORE, refusals.option(function, "an operand that has a meaning of its own"), kept
    if not (function in claims.OWN or trace.context.catalog.claim(function)):
        server = (
            views.FUNCTIONS.get(function)
            or making.SERVED.get(function)
            or gate.FOLLOWED.get(function)
        )
        rule = functools.partial(_serve, server) if server else refusals.unclaimed(function)
        return _TYPES, [rule] if function in views.FUNCTIONS else rule, kept
    if keywords.pop("out", None) is not None or len(args) > getattr(function, "nin", len(args)):
        return _TYPES, writes.with_out, kept
    direct = functools.partial(_serve, functools.partial(_claim_now, function))
    if trace.dask and function in making.LIKE:
        return _TYPES, functools.partial(_serve, functools.partial(_like_on_dask, function)), kept
    if any(id(x) not in operands for x in find_within(given, lambda x: is_lazy(x) or is_array(x))):
        return _MORE, direct, kept  # there are too many for a key
    depends = _TYPES
    try:
        for each in operands.values():
            if (name := dtypes.name_of(each.dtype, bool(each.quant))) in dtypes.QUANTIZED:
                raise ValidationError(refusals.QUANTIZED.format(name))
        depends = _LENGTHS
        return *trace.attempt(derive), kept
    except refusals.NoDataError:
        return depends, direct, kept
    except refusals.ERRORS as error:
        return depends, str(error), kept


def _has_own_meaning(item: Any) -> bool:
    plain = item is None or isinstance(
        item, tuple | list | dict | slice | range | str | type | np.dtype
    )
    return not (plain or is_number(item) or is_lazy(item) or is_array(item))


def _derive(
    function: Any,
    fallback: Any,
    operands: Mapping[int, Value],
    lengths: Sequence[int],
    given: Any,
    context: Context,
) -> tuple[int, Any]:
    trace = Trace(context, pure=True, strict=True)
    stand_ins = {
        key: trace.lazy(Value(None, (), views.native(x.dtype), x.shape, x.quant, x.order, Absent()))
        for key, x in operands.items()
    }
    args, keywords = map_within(given, lambda x: id(x) in operands, lambda x: stand_ins[id(x)])
    claiming = Claiming(trace)
    result = trace.run(claiming.call, function, *args, **keywords)
    several = result if isinstance(function, Operator) and type(result) is tuple else ()
    result = several[-1] if several else result
    has_written = any(each._value.operands for each in stand_ins.values())
    if has_written or not is_lazy(result) or result._source or not result._value.operands:
        raise refusals.NoDataError  # steps cannot say a write, several arrays or a view
    last, is_scalar, order = result._value, np.isscalar(result), result._value.order
    is_scalar |= not (last.shape or isinstance(function, Operator))
    model = (
        None if isinstance(function, Operator) else _model(fallback or function, operands, given)
    )
    if model is not None:
        is_scalar, model = np.isscalar(model), np.asarray(model)
        if model.dtype != last.dtype:
            raise ValidationError(refusals.option(function, f"a result of {model.dtype}"))
        order = _tracer.order_of(model)
    while last.what is COPY and type(last.operands[0].what) is Recipe:
        last = last.operands[0]
    places, steps = {each._value: n for n, each in enumerate(stand_ins.values())}, list[Any]()
    for value, what, inputs in _tracer.flatten([each._value for each in several] or [last])[3]:
        if inputs:
            shape = tuple(~lengths.index(n) if n in lengths else n for n in value.shape)
            fields = value.dtype, shape, value.quant, order if value is last else 0
            steps.append((what, tuple(places[each] for each in inputs), *fields))
        elif value not in places:
            trace.looked |= not {*value.shape}.isdisjoint(lengths)  # a list's length is its own
            steps.append(
                (claiming.numbers[value], value.dtype) if value in claiming.numbers else value
            )
        places.setdefault(value, len(places))
    numbers = {n for n, x in enumerate(given[0]) if is_number(x)} - {*claiming.numbers.values()}
    depends = (
        _LENGTHS if trace.looked else _NUMBERS if numbers or trace.has_read_numbers else _TYPES
    )
    is_whole = any(type(value.what) is Recipe and value.what.is_whole for value in places)
    return depends, (tuple(steps), len(several) or is_scalar, is_whole)


def _model(function: Any, operands: Mapping[int, Value], given: Any) -> Any:
    """NumPy's result for miniatures of the arrays. It has the right class, type and order."""
    args, keywords = map_within(
        given,
        lambda x: id(x) in operands,
        lambda x: views.miniature(operands[id(x)])[() if np.isscalar(x) else ...],
    )
    if keywords.get("shape") is not None:
        keywords = {**keywords, "shape": np.minimum(keywords["shape"], 2)}
    quietly = warnings.catch_warnings(action="ignore"), np.errstate(all="ignore")
    with quietly[0], quietly[1], contextlib.suppress(ValueError, IndexError):  # for their lengths
        try:
            return function(*args, **keywords)
        except (ValueError, IndexError):  # a sequence may be an operand too
            named = {k: x if k in ("axis", "shape") else _shrunk(x) for k, x in keywords.items()}
            return function(*map(_shrunk, args), **named)


def _shrunk(item: Any) -> Any:
    if not isinstance(item, list | tuple | range):
        return item
    if find_within(item, is_array):
        return [_shrunk(each) for each in item]
    return np.zeros_like(item, shape=np.minimum(np.shape(item), 2))


def _claim_now(function: Any, /, *args: Any, **keywords: Any) -> Any:
    args = map_within(args, is_array, making.lift)
    return Claiming(_tracer.current()).call(function, *args, **keywords)


def _like_on_dask(function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Dask's own function gives a lazy array with its model's chunks."""
    trace, model = _tracer.current(), args[0] if args else None
    if not (is_lazy(model) and trace.is_on_dask(views.value_of(model))):
        return _claim_now(function, *args, **keywords)
    if find_within((args[1:], keywords), is_lazy):
        raise ValidationError(refusals.option(function, "a Dask array and a traced fill"))
    trace.compute([twin := views.copy_of(model)], "")  # the model's own steps stay pending
    return trace.adopt(function(twin.data, *args[1:], **keywords))


def _serve(
    server: Any, trace: Trace, function: Any, fallback: Any, /, *args: Any, **keywords: Any
) -> Any:
    try:
        if trace.dask and function in gate.EAGER:
            raise ValidationError(refusals.option(function, "Dask arrays"))
        lifted = (
            [making.lift(args[0], None, trace), *args[1:]] if function in views.FUNCTIONS else args
        )
        return trace.run(server, *lifted, **keywords)
    except refusals.ERRORS as error:
        if trace.refusal:
            raise
        reason = str(error)
    return _tracer.hand_over(fallback, reason, *args, **keywords) if fallback else reason


def capture(trace: Trace, item: Any) -> Value | None:
    """The value of an operand that is no lazy array, or None if it is no array at all."""
    if not is_array(item):
        return None
    if isinstance(item, np.ndarray) and not handover.is_seen(trace):  # a write would be missed
        trace.note(f"copy of a captured array {item.shape} at {refusals.current_line()}")
        return trace.value_for(np.array(item))
    trace.borrowed += 1
    if not trace.borrowed % _MAX_BORROWED:  # a loop may make one in each turn
        trace.compute_all("it holds many arrays that the function captured")
    return trace.value_for(item)


def call_operator(lazy: Any, registry: Any, op: str, args: Any, keywords: Mapping[str, Any]) -> Any:
    """od.ops.OP(*args, **keywords)."""

    def real(x: Any) -> Any:
        data = handover.data_of(x, f"od.ops.{op}")
        return wrap(x.quant, data) if x.quant or isinstance(data, Resident) else data

    trace, out = _tracer.current() or lazy._trace, keywords.get("out")
    if not (claims.plugin.get() or trace.closed or trace.chooses_as(registry, op)):
        reason = refusals.OTHER_REGISTRY.format(op)
        return _tracer.hand_over(getattr(registry.ops, op), reason, *args, **keywords)
    found = trace.context.catalog.operator(op, claims.plugin.get())
    if found.infer is None or trace.closed:  # its result is for the function's Python
        args, keywords = map_within((args, {"device": trace.asked, **keywords}), is_lazy, real)
        return registry._call(op, *args, **keywords)[0]
    if keywords.get("device") is not None:
        raise ValidationError(
            f"{op}: all steps run on one device. Give device= to the fused function."
        )
    if out is None:
        return _tracer.record(found, None, *args, **keywords)
    if type(out) is tuple:
        outs = tuple(x if x is None or is_lazy(x) else trace.adopt(x) for x in out)
        results = _tracer.record(found, None, *args, **{**keywords, "out": outs})
        with errors_about(op):
            _store_each(trace, outs, results)
        return tuple(made if x is None else x for x, made in zip(out, results, strict=True))
    target = out if is_lazy(out) else trace.adopt(out)
    writes.store_call(target, found, *args, **{**keywords, "out": target})
    return out


def _store_each(trace: Trace, outs: Sequence[Any], results: Sequence[Any]) -> None:
    """All or none."""
    pairs = [(out, made) for out, made in zip(outs, results, strict=True) if out is not None]
    if not all(views.shadow_of(out).flags.writeable for out, _ in pairs):
        raise ValidationError("it writes to an array that is read-only.")
    if pairs[1:]:
        trace.compute_all("one call writes several arrays")
        data = (views.value_of(out).data for out, _ in pairs)
        if any(clashes(a, b, False) for a, b in itertools.combinations(data, 2)):
            raise ValidationError("out: two of its arrays overlap. Give each result its own.")
    for out, made in pairs:
        writes.store(out, made)
