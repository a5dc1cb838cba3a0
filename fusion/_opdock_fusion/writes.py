"""Subscripts and writes.

A write to all of an array that nothing else can see gives it another value, and computes nothing.
So does the first write to most of a large one. Any other happens at its own line, after the pending
values that read the same memory.
"""

from __future__ import annotations

import itertools
import operator
from typing import Any, NamedTuple

import numpy as np

from opdock._base.errors import IndexOutOfRangeError, ValidationError
from opdock._base.trees import find_within
from opdock._values import watched
from opdock._values.backend import Resident
from opdock._values.info import broadcast_shapes
from opdock._values.overlap import same_view
from . import _tracer, handover, joins, making, refusals, views
from ._tracer import Value
from .steps import COPY, Recipe
from .trace import Trace, is_lazy, leaf

_MAX_ELEMENTS_ON_A_DEVICE = 64
_ALL = slice(None)


def _fitted(item: Any, target: Any, shape: Any) -> Any:
    """As `target[...] = item` takes it."""
    if not (is_lazy(item) or np.ndim(item)):
        (element := np.empty((), target.dtype))[...] = item
        item = element[()]
    lazy = making.lift(item, target.dtype, target._trace)
    while lazy.ndim > len(shape) and lazy.shape[0] == 1:
        lazy = lazy[0]
    if broadcast_shapes(lazy.shape, shape) != shape or lazy.dtype.kind == "c":
        raise ValidationError(f"{lazy.dtype} {lazy.shape} does not fit {target.dtype} {shape}.")
    return making.as_type(lazy, target.dtype)


def _is_same(a: Any, b: Any) -> bool:
    if isinstance(a, Resident) and isinstance(b, Resident):
        return a._clashes(b, False) and not a._clashes(b, True)
    return type(a) is type(b) is np.ndarray and same_view(a, b)


def store_call(target: Any, function: Any, /, *args: Any, **keywords: Any) -> None:
    """Stores the call's result. An operator that takes whole arrays then works in place."""
    trace = _tracer.current() or target._trace
    trace.defers = True
    try:
        result = _tracer.record(function, None, *args, **keywords)
    finally:
        trace.defers = False
    if type(result) is str:
        raise ValidationError(result)
    steps = (what for _, what, _ in _tracer.flatten([views.value_of(result)])[3])
    is_whole = any(type(each) is Recipe and each.is_whole for each in steps)
    trace.has_whole_calls |= is_whole
    try:
        store(target, result, is_whole and not (trace.pure or trace.dask))
    finally:  # an error's traceback would keep it pending, to fail again
        result._become(leaf(np.empty(0)))


def store(target: Any, lazy: Any, at_once: bool = False) -> None:
    """`lazy` has the target's type, and broadcasts to it."""
    trace, base = target._trace, views.base_of(target)
    if not views.shadow_of(target).flags.writeable:
        raise ValidationError("it writes to an array that is read-only.")
    steps: Any = target._source.views if target._source else ()
    if views.is_same_slice(lazy, target):  # as after `x[1:] += 1`
        return
    is_whole = all(view.is_whole for view, _ in steps)
    value = views.copy_of(lazy, base._value.order if is_whole else 0, target.shape)
    if is_whole and base._is_private() and not at_once:
        base._become(value)
        return
    is_slice = len(steps) == 1 and steps[0][0].how == "index"
    may_wait = is_slice and base._is_private() and not (at_once or trace.dask or trace.eager)
    if may_wait and (new := joins.updated(base, steps[0][0].argument, value)):
        base._become(new)
        return
    if base._value.data is None:
        trace.compute([base._value], "a part of its result is written to")
    data, given = views.value_of(target).data, value.operands[0].data
    data = base._value.data if data is None else data  # of a TensorInfo
    if _is_same(data, given):  # as after `x[1:] += 1`
        return
    watched.for_writing(data)
    # What was written need not be stored again: it can be read from its place.
    is_moved = lazy._value.data is None and not lazy._source and lazy.shape == target.shape
    own = lazy._value if is_moved and lazy.dtype == target.dtype else None
    readers = [x for x in trace.readers_of(data) if x is not own]
    value.order = 0
    if readers and trace.is_on_dask(*readers):  # a Dask graph stores into no array
        trace.compute(readers, "it writes to an array")
        readers = []
    trace.compute([value, *readers], "it writes to an array", [data])
    if own:
        lazy._become(views.copy_of(target, own.order))


def with_out(trace: Trace, function: Any, fallback: Any, /, *args: Any, **keywords: Any) -> Any:
    """A rule for calls that have `out`."""
    options, count = dict(keywords), getattr(function, "nin", len(args))
    outs = args[count:] or options.pop("out")
    out = outs[0] if type(outs) is tuple else outs
    is_one = getattr(function, "nout", 1) == 1 and not args[count + 1 :] and "out" not in options
    if is_one and out is None:
        return _tracer.record(function, fallback, *args[:count], **options)
    mask = options.pop("where", True) if type(function) is np.ufunc else True
    try:
        if not (is_one and (is_lazy(out) or type(out) is np.ndarray)):
            raise ValidationError(refusals.option(function, "this out="))
        target = making.lift(out, None, trace)
        if type(result := _tracer.record(function, None, *args[:count], **options)) is str:
            raise ValidationError(result)
        # NumPy computes in the type of `out`, but for ufuncs, and clip is one underneath.
        casts = type(function) is np.ufunc or function is np.clip
        casting: Any = options.get("casting", "same_kind") if casts else "no"
        fits = result.ndim <= target.ndim if casts else result.shape == target.shape
        if np.isscalar(out) or not (fits and np.can_cast(result.dtype, target.dtype, casting)):
            raise ValidationError(refusals.option(function, "an out= of another type or shape"))
        result = _fitted(result, target, target.shape)
        if trace.is_on_dask(*map(views.value_of, (target, result))):
            raise ValidationError("Dask does its own writes.")
        store(target, result if mask is True else np.where(_mask(mask, target), result, target))
        return out
    except refusals.ERRORS as error:
        reason = str(error)
    return _tracer.hand_over(fallback, reason, *args, **keywords) if fallback else reason


def _mask(mask: Any, target: Any) -> Any:
    lazy = making.lift(mask, None, target._trace)
    if lazy.dtype.kind != "b" or broadcast_shapes(lazy.shape, target.shape) != target.shape:
        raise ValidationError("where= takes bools that broadcast to out.")
    return lazy


def update(ufunc: np.ufunc, in_place: Any, target: Any, other: Any) -> Any:
    """`target += other` and its like."""
    if type(target._source) is Selection:
        result = on_selections(ufunc, None, target, other)
        if (
            is_lazy(result)
            and type(result._source) is Selection
            and np.can_cast(result.dtype, target.dtype, "same_kind")
        ):
            whole = making.as_type(result._source.whole, target.dtype)
            return target._become(target._value, Selection(whole, result._source.mask), True)
    if target._trace.is_on_dask(views.value_of(target)):
        return NotImplemented  # as Dask has it
    if type(result := _tracer.record(ufunc, None, target, other, out=target)) is str:
        return _tracer.hand_over(in_place, result, target, other)
    return result


class Selection(NamedTuple):
    """The source of `whole[mask]`. Ufuncs go on with the whole, until the elements are needed."""

    whole: Any
    mask: Any

    def resolve(self, lazy: Any) -> Value:
        if self.whole._value.what is COPY:  # which need not be made
            self.whole._become(self.whole._value.operands[0])
        found = _tracer.hand_over(operator.getitem, refusals.MASK, *self)
        return lazy._become(found._value if is_lazy(found) else lazy._trace.value_for(found))._value  # type: ignore[no-any-return]


def _selected(whole: Any, mask: Any) -> Any:
    lazy = whole._trace.lazy(Value(None, (), whole.dtype, (0,)))
    return lazy._become(lazy._value, Selection(whole, mask), True)


def _equal(a: Value, b: Value) -> bool:
    a, b = (x.operands[0] if x.what is COPY else x for x in (a, b))
    (_, one, *_, data), (_, other, *_, others) = _tracer.flatten([a]), _tracer.flatten([b])
    return one == other and all(
        x is y or _is_same(x, y) or (type(x) is type(y) is np.ndarray and not x.ndim and x == y)
        for x, y in zip(data, others, strict=True)
    )


def _whole_of(item: Any, mask: Any) -> Any:
    """What stands for `item` at every place of the mask, or None."""
    if is_lazy(item) and type(item._source) is Selection:
        return (
            item._source.whole if _equal(item._source.mask._value, views.value_of(mask)) else None
        )
    return item if np.isscalar(item) or (is_lazy(item) and not item.ndim) else None


def on_selections(function: Any, fallback: Any, /, *args: Any, **keywords: Any) -> Any:
    selections = find_within(
        (args, keywords), lambda x: is_lazy(x) and type(x._source) is Selection
    )
    mask = selections[0]._source.mask
    wholes = [_whole_of(each, mask) for each in args]
    is_ufunc = type(function) is np.ufunc and function.nargs == len(args) + 1
    wholes[1:] = args[1:] if function is np.astype else wholes[1:]
    fits = (is_ufunc or function is np.astype) and all(x is not None for x in wholes)
    if fits and not keywords and is_lazy(result := _tracer.record(function, None, *wholes)):
        return _selected(result, mask)
    for each in selections:
        views.value_of(each)
    return _tracer.record(function, fallback, *args, **keywords)


def _by_arrays(lazy: Any, given: list[Any]) -> tuple[Any, tuple[Any, ...]]:
    """A view, and a key for it that has whole slices and then the arrays, on adjacent axes."""

    def is_array(item: Any) -> bool:
        return not (item is None or item is ... or type(item) is slice)

    trace = lazy._trace
    given = [
        making.lift(x, int if type(x) is list and not x else None, trace) if is_array(x) else x
        for x in given
    ]
    adjacent = sum(arrays for arrays, _ in itertools.groupby(given, is_array)) == 1
    items = views.with_every_axis(given, lazy.ndim)
    axes = [axis for axis, item in enumerate(items) if is_array(item)]
    masks = [x for x in items if views.is_mask(x)]
    if any(x.dtype.kind not in "biu" for x in items if is_array(x)) or (
        masks and (axes[1:] or not masks[0].ndim)
    ):
        raise ValidationError(refusals.MASK)
    spans = [[_ALL] * (x.ndim if masks else 1) if is_array(x) else [x] for x in items]
    basic = [each for span in spans for each in span]
    view = lazy if basic == [_ALL] * lazy.ndim else views.index(lazy, basic)
    if not adjacent:
        view = views.transpose(view, axes + [n for n in range(len(items)) if n not in axes])
    return view, (*[_ALL] * (axes[0] if adjacent else 0), *(items[n] for n in axes))


def _is_basic(lazy: Any, items: list[Any]) -> bool:
    """An integer that is not known yet is computed, if it can be, since it gives a view."""
    unknown = (x for x in items if is_lazy(x))
    return all(map(views.is_basic, items)) and all(map(handover.has_data, unknown))


def _on_elements(lazy: Any, items: list[Any]) -> bool:
    """Whether the key names one element of an array that is, or from now on stays, on the host."""
    trace = lazy._trace
    if len(items) != lazy.ndim or not all(isinstance(x, int | np.integer) for x in items):
        return False
    if trace.strict or lazy._value.quant or trace.dask or not handover.has_data(lazy):
        return False
    trace.elements += 1
    if not trace.context.device.is_host and trace.elements > _MAX_ELEMENTS_ON_A_DEVICE:
        handover.real(lazy, "a loop over elements")
    return bool(trace.context.device.is_host or trace.elements > _MAX_ELEMENTS_ON_A_DEVICE)


def getitem(lazy: Any, key: Any) -> Any:
    items, trace = list(key) if isinstance(key, tuple) else [key], lazy._trace
    try:
        if (view := views.usual_slice(lazy, key)) is not None:
            return view
        if trace.closed:
            raise ValidationError("its call has ended")
        if _is_basic(lazy, items):
            if _on_elements(lazy, items):
                return handover.read(lazy)[key]
            view = views.index(lazy, items)
            is_element = not view.ndim and all(x is not ... for x in items)
            return trace.lazy(views.copy_of(view), True) if is_element else view
        view, key_of_view = _by_arrays(lazy, items)
        if views.is_mask(mask := key_of_view[-1]):
            if mask.shape != view.shape or trace.dask or not view.dtype.isnative:
                raise ValidationError(refusals.MASK)
            return _selected(*(trace.lazy(views.copy_of(each)) for each in (view, mask)))
        if type(result := _tracer.record(operator.getitem, None, view, key_of_view)) is not str:
            return result
        reason = result
    except IndexOutOfRangeError as error:  # which unlike NumPy's is a ValueError too
        raise IndexError(str(error)) from None
    except refusals.ERRORS as error:
        reason = str(error)
    return _tracer.hand_over(operator.getitem, reason, lazy, key)


def _set(lazy: Any, items: list[Any], item: Any) -> None:
    if (view := views.usual_slice(lazy, tuple(items))) is not None or _is_basic(lazy, items):
        view = views.index(lazy, items) if view is None else view
        return store(view, _fitted(item, view, view.shape))
    view, key = _by_arrays(lazy, items)
    if views.is_mask(mask := key[-1]):
        if view.shape[len(key) - 1 :][: mask.ndim] != mask.shape:
            raise ValidationError("the mask does not fit the array.")
        rest = view.shape[len(key) - 1 + mask.ndim :]
        whole = _whole_of(item, mask) if mask.shape == view.shape else None
        new = _fitted(item, view, rest) if whole is None else _fitted(whole, view, view.shape)
        return store(view, np.where(mask[(..., *[None] * len(rest))], new, view))
    indices = [x.shape for x in key if type(x) is not slice]
    first = len(key) - len(indices)
    shape = (*view.shape[:first], *np.broadcast_shapes(*indices), *view.shape[len(key) :])
    return store_call(view, operator.setitem, view, key, _fitted(item, view, shape))


def setitem(lazy: Any, key: Any, item: Any) -> None:
    items, trace = list(key) if isinstance(key, tuple) else [key], lazy._trace
    views.value_of(lazy)  # a selection finds its elements
    try:
        involved = find_within((lazy, key, item), is_lazy) if trace.dask else ()
        if (
            trace.closed
            or np.isscalar(lazy)
            or _tracer.current() is not trace
            or trace.is_on_dask(*map(views.value_of, involved))
        ):
            raise ValidationError("only the function's own thread writes to a traced array.")
        if not trace.has_torch and _is_basic(lazy, items) and _on_elements(lazy, items):
            trace.compute_all("it writes to an element")
            handover.read(lazy)[key] = handover.read(item) if is_lazy(item) else item
        else:
            _set(lazy, items, item)
        return
    except IndexOutOfRangeError as error:  # which unlike NumPy's is a ValueError too
        raise IndexError(str(error)) from None
    except refusals.ERRORS as error:
        reason = str(error)
    _tracer.hand_over(operator.setitem, reason, lazy, key, item)
