"""The NumPy functions that make arrays and need no operator: conversions and fills."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opdock._base.errors import ValidationError
from opdock._base.trees import find_within, map_within
from opdock._values import dtypes
from opdock._values.info import as_shape
from . import _tracer, refusals, views
from .steps import NUMBER
from .trace import is_array, is_lazy, leaf

CONVERSIONS: dict[Any, dict[str, Any]] = {
    np.array: {"copy": True},
    np.asarray: {},
    np.asanyarray: {},
    np.ascontiguousarray: {"order": "C", "ndmin": 1},
    np.asfortranarray: {"order": "F", "ndmin": 1},
}


def constant(array: Any, trace: Any) -> Any:
    dtypes.name_of(array.dtype)
    return trace.lazy(leaf(array, None, None if array.ndim else NUMBER))


def lift(item: Any, dtype: Any = None, trace: Any = None) -> Any:
    """As a lazy array. A list or a number is read now."""
    trace = trace or _tracer.current()
    if is_lazy(item) or is_array(item):
        return item if is_lazy(item) else trace.borrow(item)
    if type(item) in (list, tuple) and find_within(item, is_lazy):
        parts = [lift(each, dtype, trace) for each in item]
        return np.stack(parts if dtype is None else [as_type(x, np.dtype(dtype)) for x in parts])
    return constant(np.array(item, dtype), trace)


def as_type(lazy: Any, dtype: np.dtype[Any]) -> Any:
    is_same = views.native(lazy.dtype) == (dtype := views.native(dtype))
    if not is_same and lazy.__class__ is not np.ndarray:  # a hand-over's scalar is not lazy
        return lift(_tracer.record(np.astype, np.generic.astype, lazy, dtype), None, lazy._trace)
    return lazy if is_same else _tracer.record(np.astype, np.ndarray.astype, lazy, dtype)


def astype(
    lazy: Any,
    dtype: Any,
    order: Any = "K",
    casting: Any = "unsafe",
    subok: bool = True,
    copy: Any = True,
) -> Any:
    own: Any = np.generic.astype if np.isscalar(lazy) else np.ndarray.astype
    order = "K" if order is None else order
    if (
        order not in list("KCFA")
        or casting == "same_value"
        or not np.can_cast(lazy.dtype, dtype, casting)
    ):
        reason = refusals.option(own, f"order={order!r} and casting={casting!r}")
        return _tracer.hand_over(own, reason, lazy, dtype, order, casting, subok, copy)
    order = ("K" if lazy.flags.forc else "C") if order == "A" else order
    if not copy and np.dtype(dtype) == lazy.dtype and (order == "K" or lazy.flags[order]):
        return lazy
    result = _tracer.record(np.astype, own, lazy, dtype)
    return result if order == "K" or not lazy.ndim else np.copy(result, order)


def as_array(function: Any, /, *args: Any, **keywords: Any) -> Any:
    """In place of np.array, np.asarray and their kin."""
    trace, given = _tracer.current(), args[0] if args else None
    if not (lazies := find_within(given, is_lazy)):
        result = function(*args, **keywords)
        is_data = is_array(result) and result.ndim and not isinstance(given, list | tuple | range)
        return trace.borrow(result) if is_data else result
    options = {
        **CONVERSIONS[function],
        **dict(zip(("dtype", "order"), args[1:], strict=False)),
        **keywords,
    }
    dtype, order, copy = map(options.get, ("dtype", "order", "copy"))
    copy = None if copy is np._CopyMode.IF_NEEDED else copy
    try:
        function(np.zeros(0), *args[1:], **keywords)  # refuses bad options
        is_moved = not is_lazy(given) and _tracer.is_small(tuple(lazies))
        if copy not in (None, True) or is_moved:
            raise ValueError(refusals.option(function, "copy=False"))
        lazy = lift(given, dtype)
    except refusals.ERRORS as error:
        return _tracer.hand_over(function, str(error), *args, **keywords)
    order = order or ("K" if is_lazy(given) else "C")
    lazy = np.copy(lazy) if np.isscalar(lazy) else lazy
    lazy = astype(
        lazy,
        lazy.dtype if dtype is None else dtype,
        "K" if order == "A" and not copy else order,
        copy=copy,
    )
    return lazy[(None,) * missing] if (missing := options.get("ndmin", 0) - lazy.ndim) > 0 else lazy


def filled(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Any:
    shape, given = as_shape(shape), fill_value if is_lazy(fill_value) else np.asarray(fill_value)
    model = np.empty([min(n, 2) for n in shape], given.dtype if dtype is None else dtype, order)
    if dtypes.name_of(model.dtype) and not (model.dtype.isnative and model.ndim == len(shape)):
        raise ValidationError(f"no kernel gives {dtype}. Use {model.dtype.name}.")
    fill = lift(given if is_lazy(given) else np.full(given.shape, fill_value, model.dtype)[()])
    if fill.ndim:
        np.broadcast_to(views.shadow_of(fill), shape)  # refuses what does not fit
    return _tracer.current().lazy(
        views.copy_of(as_type(fill, model.dtype), _tracer.order_of(model), shape)
    )


def new_array(function: Any, /, *args: Any, **keywords: Any) -> Any:
    """In place of np.zeros, np.empty, np.ones and np.full."""
    trace, fill = _tracer.current(), [] if function is np.full else [float(function is np.ones)]
    trace.looked = True
    with contextlib.suppress(*refusals.ERRORS):
        is_cheap = trace.plain and (
            function is np.empty
            or math.prod(as_shape(args[0] if args else keywords.get("shape"))) <= _tracer.SMALL
        )
        if not (is_cheap or trace.dask):
            return (
                filled(*args[:1], *fill, *args[1:], **keywords)
                if args
                else filled(**keywords, **dict(zip(["fill_value"], fill, strict=False)))
            )
    return (
        _tracer.hand_over(function, None, *args, **keywords)
        if find_within((args, keywords), is_lazy)
        else trace.on_real(function, *args, **keywords)
    )


def _full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
) -> Any:
    _tracer.current().looked |= shape is not None
    return filled(
        a._value.shape if shape is None else shape, fill_value, a.dtype if dtype is None else dtype
    )


def _meshgrid(*lines: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if not copy or indexing not in ("xy", "ij"):
        raise ValidationError(refusals.option(np.meshgrid, f"{copy=} and {indexing=}"))
    axes = list(range(len(lines)))
    axes[:2] = axes[1::-1] if indexing == "xy" else axes[:2]
    grids = [
        np.reshape(lift(line), [-1 if each == axis else 1 for each in range(len(lines))])
        for line, axis in zip(lines, axes, strict=True)
    ]
    shape = np.broadcast_shapes(*(each.shape for each in grids))
    return tuple((each if sparse else np.broadcast_to(each, shape)).copy() for each in grids)


def _gradient(*args: Any, **options: Any) -> Any:
    """NumPy's own reshapes coordinates by an array that it makes, so lists must be lazy too."""
    given = [
        lift(as_array(np.asarray, x)) if isinstance(x, list | tuple | range) else x for x in args
    ]
    return _tracer.current().run(np.gradient._implementation, *given, **options)  # type: ignore[attr-defined]


def _query(function: Any, /, *args: Any, **keywords: Any) -> Any:
    def stand_in(lazy: Any) -> Any:
        shape = lazy.shape if function in (np.shape, np.size) else (1,) * lazy.ndim
        return np.broadcast_to(np.zeros((), lazy.dtype), shape)[() if np.isscalar(lazy) else ...]

    args, keywords = map_within((args, keywords), is_lazy, stand_in)
    return function(*args, **keywords)


def _like(number: int, a: Any, *args: Any, **keywords: Any) -> Any:
    return _full_like(a, number, *args, **keywords)


_QUERIES = np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj, np.isrealobj
# These run on each call.
SERVED: dict[Any, Callable[..., Any]] = {
    np.meshgrid: _meshgrid,
    np.gradient: _gradient,
    **{each: functools.partial(_query, each) for each in _QUERIES},
}
LIKE = {np.full_like, np.zeros_like, np.empty_like, np.ones_like}
# These are run as claims are, so NumPy shows which memory order they give.
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.copy: lambda a, order="K", subok=False: a._trace.lazy(views.copy_of(a)),
    np.full_like: _full_like,
    np.zeros_like: functools.partial(_like, 0),
    np.empty_like: functools.partial(_like, 0),
    np.ones_like: functools.partial(_like, 1),
}
