"""Views of arrays that are pending or on a device, and what a lazy array's value is now.

A view follows its base, so it sees every write. NumPy works out its layout, on a *shadow*: an
array with the right shape, strides and flags, whose elements do not exist.
"""

from __future__ import annotations

import functools
import operator
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from opdock._values.backend import Resident
from opdock._values.info import Shape
from opdock._values.views import permutation
from . import _tracer, refusals
from ._tracer import Value
from .running import allocate
from .steps import COPY, WHOLE, View, view_of
from .trace import is_lazy, leaf

_MAX_VIEWS = 32
REAL = np.ndarray, Resident
_PLAIN_BOUNDS = {int, type(None)}


class _Shadow(np.ndarray[Any, Any]):
    def __repr__(self) -> str:
        return "<shadow>"  # a debugger or a traceback would otherwise read the elements

    __str__ = __repr__


class Source(NamedTuple):
    base: Any
    layout: Any
    """The base's shadow. Setting its shape or type later leaves the view alone."""
    views: tuple[tuple[View, Any], ...]
    """Each with the shadow of its result."""


@functools.lru_cache(maxsize=256)
def _shadow(shape: Shape, dtype: Any, strides: Any = None, writable: bool = True) -> Any:
    nowhere = {"version": 3, "data": (1 << 46, not writable), "typestr": f"|V{dtype.itemsize}"}
    memory = types.SimpleNamespace(
        __array_interface__={**nowhere, "shape": shape, "strides": strides}
    )
    return np.asarray(memory).view(dtype, _Shadow)


def shadow_of(lazy: Any) -> Any:
    lazy._trace.looked = True
    if type(lazy._source) is Source:
        return lazy._source.views[-1][1]
    value = value_of(lazy)
    if isinstance(data := value.data, Resident):
        return _shadow(data.shape, data.dtype, data._addresses().strides, data._writable)
    if type(data) is np.ndarray:
        return _shadow(data.shape, data.dtype, data.strides, data.flags.writeable)
    return allocate(_shadow, value) if value.order else _shadow(value.shape, value.dtype)


def miniature(value: Value) -> Any:
    """Zeros in its memory order, with no axis over 2: NumPy shows on them what it would do."""
    shape = tuple(min(n, 2) for n in value.shape)
    kept = [1 if value.order >> 4 * axis & 15 == 15 else n for axis, n in enumerate(shape)]
    small = allocate(np.zeros, Value(None, (), value.dtype, kept, None, value.order))
    return small if small.shape == shape else np.broadcast_to(small, shape)


def base_of(lazy: Any) -> Any:
    return lazy._source.base if type(lazy._source) is Source else lazy


def value_of(lazy: Any) -> Value:
    if (source := lazy._source) is None:
        return lazy._value  # type: ignore[no-any-return]
    if type(source) is not Source:
        return source.resolve(lazy)  # type: ignore[no-any-return]
    value: Value = source.base._value
    shape, dtype = source.layout.shape, source.layout.dtype
    if (value.shape, value.dtype) != (shape, dtype) and isinstance(value.data, REAL):
        value = leaf(value.data.view(dtype).reshape(shape))
    for view, shadow in source.views:
        quant = None if view.how == "bits" else value.quant
        order = _tracer.order_of(shadow)
        if isinstance(value.data, REAL) and not lazy._trace.pure:
            data = view.apply(value.data, shadow.shape)
            value = Value(None, (), data.dtype, data.shape, quant, order, data)
        else:
            value = Value(view, (value,), shadow.dtype, shadow.shape, quant, order)
    if lazy._trace.plain and value.data is not None:  # from now on it shares real memory
        lazy._become(value)
    return value


def native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.isnative else np.dtype(dtype.type)


def derived(lazy: Any, what: Any, operands: tuple[Value, ...], shape: Shape, order: int) -> Value:
    lazy._trace.steps += 1
    value = Value(what, operands, native(operands[0].dtype), shape, operands[0].quant, order)
    value.line = refusals.current_line() if lazy._trace.locates else None
    return value


def copy_of(lazy: Any, order: int = 0, shape: Shape | None = None) -> Value:
    """Its elements as they are now, broadcast to `shape`. It costs nothing unless it is stored."""
    if lazy._trace.steps > _tracer.MANY_STEPS:
        lazy._trace.compute_all("a long function is computed as it goes")
    value = value_of(lazy)
    what = COPY if shape in (None, value.shape) else view_of("broadcast")
    return derived(lazy, what, (value,), value.shape if shape is None else shape, order)


def take_view(lazy: Any, how: str, argument: Any, shadow: Any) -> Any:
    base, layout, views = (
        lazy._source if type(lazy._source) is Source else (lazy, shadow_of(lazy), ())
    )
    trace, quant = lazy._trace, None if how == "bits" else lazy._value.quant
    view = trace.lazy(Value(None, (), shadow.dtype, shadow.shape, quant, _tracer.order_of(shadow)))
    view._become(view._value, Source(base, layout, (*views, (view_of(how, argument), shadow))))
    if trace.plain and len(views) > _MAX_VIEWS:  # as in a loop, whose time would grow
        _tracer.compute_one(base)
        value_of(view)
    # Dask's views are copies, and a scalar has none.
    is_own = np.isscalar(lazy) or trace.is_on_dask(base._value)
    return view._become(copy_of(view)) if is_own else view


def is_basic(item: Any) -> bool:
    whole = isinstance(item, int | np.integer) and not isinstance(item, bool)
    return whole or item is None or item is ... or type(item) is slice


def with_every_axis(items: list[Any], rank: int) -> list[Any]:
    named = sum(max(x.ndim, 1) if is_mask(x) else x is not None and x is not ... for x in items)
    place = next((n for n, item in enumerate(items) if item is ...), len(items))
    return [*items[:place], *[slice(None)] * (rank - named), *items[place + 1 :]]


def is_mask(item: Any) -> bool:
    return is_lazy(item) and item.dtype.kind == "b"


def index(lazy: Any, items: list[Any]) -> Any:
    """By integers, slices, None and `...`; a view even where no axis is left."""

    def encode(item: Any) -> Any:
        if type(item) is slice:
            return tuple(map(encode, (item.start, item.stop, item.step)))
        return item if item is None or item is ... else operator.index(item)

    items, shadow = list(map(encode, items)), shadow_of(lazy)
    key = [slice(*x) if type(x) is tuple else x for x in items]
    result = shadow[(*key, *[...] * (... not in key))]
    items = [WHOLE if type(x) is slice else x for x in with_every_axis(items, shadow.ndim)]
    return take_view(lazy, "index", tuple(items), result)


@functools.lru_cache(maxsize=1024)
def _sliced(layout: tuple[Any, ...], *items: Any) -> tuple[tuple[tuple[View, Any]], int]:
    shadow, key = _shadow(*layout), [slice(*x) if type(x) is tuple else x for x in items]
    result = shadow[(*key, *[...] * (... not in key))]
    whole = (WHOLE if type(x) is slice else x for x in with_every_axis([*items], shadow.ndim))
    return ((view_of("index", tuple(whole)), result),), _tracer.order_of(result)


def usual_slice(lazy: Any, key: Any) -> Any:
    """As `index` but sooner, for a key of plain numbers that leaves an axis; else None."""
    items, trace, integers = [], lazy._trace, 0
    for x in key if type(key) is tuple else (key,):
        if type(x) is slice and {type(x.start), type(x.stop), type(x.step)} <= _PLAIN_BOUNDS:
            x = x.start, x.stop, x.step
        elif not (x is None or x is ... or (type(x) is int and (integers := integers + 1))):
            return None
        items.append(x)
    if lazy._source or trace.dask or trace.closed or integers >= lazy.ndim:
        return None
    layout = shadow_of(lazy)
    views, order = _sliced(
        (layout.shape, layout.dtype, layout.strides, layout.flags.writeable), *items
    )
    value = Value(None, (), layout.dtype, views[0][1].shape, lazy._value.quant, order)
    return trace.lazy(value)._become(value, Source(lazy, layout, views))


def is_same_slice(a: Any, b: Any) -> bool:
    def taken(lazy: Any) -> Any:
        base, layout, views = lazy._source
        return id(base), layout.shape, layout.dtype, [view for view, _ in views]

    are_views = type(a._source) is type(b._source) is Source
    return are_views and taken(a) == taken(b) and all(x.how == "index" for x in taken(a)[-1])


def transpose(a: Any, axes: Any = None) -> Any:
    shadow = shadow_of(a).transpose(axes)
    return take_view(a, "transpose", permutation(axes, a.ndim), shadow)


def _swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    shadow_of(a).swapaxes(axis1, axis2)  # refuses as NumPy does
    axes = list(range(a.ndim))
    axes[axis1], axes[axis2] = axes[axis2], axes[axis1]
    return transpose(a, axes)


def _reshape(a: Any, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Any:
    order = (order or "C").upper()
    shape = list(map(operator.index, shape)) if is_lazy(shape) and shape.ndim else shape
    if order == "F" or (order == "A" and a.flags.fnc):
        return _reshape(a.T, np.atleast_1d(shape)[::-1].tolist(), copy=copy).T
    try:
        shadow = shadow_of(a := a.copy() if copy else a).reshape(shape, order=order, copy=False)
    except ValueError:
        shadow = shadow_of(a := a if copy is False else a.copy()).reshape(shape, copy=False)
    old, new = a.shape, list(shadow.shape)
    if [n for n in old if n != 1] != [n for n in new if n != 1]:
        return take_view(a, "reshape", None, shadow)
    # Adding or dropping axes of one element is an index, which passes through any step.
    dropped = index(a, [0 if n == 1 else slice(None) for n in old])
    return index(dropped, [None if n == 1 else slice(None) for n in new])


def _ravel(a: Any, order: str = "C") -> Any:
    shadow_of(a)[..., None][..., :0].ravel(order)  # refuses as NumPy does
    order = (order or "C").upper()
    if order == "F" or (order in "AK" and a.flags.fnc):
        return _ravel(a.T)
    if order == "K" and not a.flags.c_contiguous:
        raise ValueError(refusals.option(np.ravel, 'order="K"'))
    return _reshape(a, -1, copy=None if a.flags.c_contiguous else True)


def view_bits(a: Any, dtype: Any = None) -> Any:
    shadow = shadow_of(a).view(a.dtype if dtype is None else np.dtype(dtype))
    if not (shadow.dtype.isnative and a.dtype.isnative) or shadow.dtype.kind in "cmMOSU":
        raise ValueError(refusals.option(np.ndarray.view, f"the type {shadow.dtype}"))
    if shadow.itemsize != a.itemsize and not a._trace.pure:  # only its own array has that layout
        _tracer.compute_one(base_of(a))
    return take_view(a, "bits", shadow.dtype, shadow)


def _broadcast_to(array: Any, shape: Any, subok: bool = False) -> Any:
    return take_view(array, "broadcast", None, np.broadcast_to(shadow_of(array), shape, True))


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.transpose: transpose,
    np.swapaxes: _swapaxes,
    np.reshape: _reshape,
    np.ravel: _ravel,
    np.squeeze: lambda a, axis=None: _reshape(a, shadow_of(a).squeeze(axis).shape),
    np.broadcast_to: _broadcast_to,
    np.ndarray.view: view_bits,
}
