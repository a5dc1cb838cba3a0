"""The NumPy functions that need no operator: views, joins, and new arrays like old ones."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from opdock._base.errors import ValidationError
from opdock._values.info import Shape, as_shape
from opdock._values.views import permutation
from . import refusals
from .dispatch import as_type, broadcast, claimed
from .steps import join_of, kind_of, stand_in, view_of
from .trace import Value

WHOLE = (None, None, None)


def view(value: Value, how: str, argument: Any, element: bool = False) -> Any:
    trace = value._trace
    made = view_of(value._kind, how, argument)
    if element and not made.out.shape:  # NumPy copies a single element
        return trace.record(made, trace.number_of(value))
    value._refusal = value._refusal or refusals.WRITE_TO_VIEW
    result = trace.record(made, trace.number_of(value), refusal=refusals.WRITE_TO_VIEW)
    result._is_array = value._is_array or bool(value._kind.shape)
    return result


def _to_shape(value: Value, shape: Shape) -> Any:
    """Adding or dropping axes of one element is an index, which passes through any step."""
    old = value._kind.shape
    if [n for n in old if n != 1] != [n for n in shape if n != 1]:
        return view(value, "reshape", shape)
    index: list[Any] = []
    rest = list(shape)
    for extent in old:
        while extent != 1 and rest[0] == 1:
            index.append(None)
            rest.pop(0)
        index.append(WHOLE if extent != 1 and rest.pop(0) is not None else 0)
    return view(value, "index", (*index, *[None] * len(rest)))


def _reshaping(function: Callable[..., Any]) -> Callable[..., Any]:
    def reshape(a: Value, *args: Any, order: str = "C", **keywords: Any) -> Any:
        if order != "C" or any(isinstance(each, str) and each != "C" for each in args):
            raise refusals.option(function, "an order other than C")
        copies = keywords.pop("copy", None)
        source = a._trace.new_handle(a) if copies else a
        result = _to_shape(source, function(stand_in(a._kind), *args, **keywords).shape)
        return a._trace.new_handle(result) if copies else result

    return reshape


def _transpose(a: Value, axes: Any = None) -> Any:
    return view(a, "transpose", permutation(axes, len(a._kind.shape)))


def _permuting(function: Callable[..., Any]) -> Callable[..., Any]:
    def permute(a: Value, *args: Any, **keywords: Any) -> Any:
        rank = len(a._kind.shape)
        numbered = np.ndarray((1,) * rank, "u1", bytes(1), 0, tuple(range(1, rank + 1)))
        return _transpose(a, [each - 1 for each in function(numbered, *args, **keywords).strides])

    return permute


def _flip(m: Value, axis: Any = None) -> Any:
    rank = len(m._kind.shape)
    axes = range(rank) if axis is None else normalize_axis_tuple(axis, rank)
    return index(m, tuple(slice(None, None, -1 if each in axes else None) for each in range(rank)))


def _broadcast_to(array: Value, shape: Any) -> Any:
    shape = np.broadcast_to(stand_in(array._kind), shape).shape
    array._refusal = array._refusal or refusals.WRITE_TO_VIEW
    return broadcast(array, as_shape(shape), refusals.WRITE_TO_VIEW)


def _lifted(arrays: Sequence[Any]) -> list[Any]:
    items = list(arrays)
    trace = next(each for each in items if isinstance(each, Value))._trace
    return list(map(trace.lift, items))


def _concatenate(arrays: Sequence[Any], axis: int | None = 0, *, dtype: Any = None) -> Any:
    parts = _lifted(arrays)
    if axis is None:
        parts, axis = [np.ravel(each) for each in parts], 0
    shapes = [each._kind.shape for each in parts]
    axis = normalize_axis_index(axis, len(shapes[0]))
    if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise ValidationError(f"the shapes must agree but for axis {axis}, and are {shapes}.")
    joint = np.concatenate([np.empty(0, each._kind.dtype) for each in parts], dtype=dtype).dtype
    shape = (*shapes[0][:axis], sum(each[axis] for each in shapes), *shapes[0][axis + 1 :])
    trace = parts[0]._trace
    numbers = [trace.number_of(as_type(each, joint)) for each in parts]
    return trace.record(join_of(axis, kind_of(shape, joint)), *numbers)


def _stack(arrays: Sequence[Any], axis: int = 0, *, dtype: Any = None) -> Any:
    parts = _lifted(arrays)
    if len(shapes := {each._kind.shape for each in parts}) > 1:
        raise ValidationError(f"the shapes must be equal, and are {sorted(shapes)}.")
    copies = [np.expand_dims(each._trace.new_handle(each), axis) for each in parts]
    return _concatenate(copies, axis, dtype=dtype)


def _with_rank(parts: Sequence[Any], rank: int) -> list[Any]:
    return [index(x.copy(), (None,) * (rank - x.ndim)) for x in _lifted(parts)]


def _hstack(tup: Sequence[Any], *, dtype: Any = None) -> Any:
    parts = _with_rank(tup, 1)
    return _concatenate(parts, int(parts[0].ndim > 1), dtype=dtype)


def _split(ary: Value, indices_or_sections: Any, axis: int = 0) -> list[Any]:
    axis = normalize_axis_index(axis, len(ary._kind.shape))
    if np.iterable(indices_or_sections):
        cuts = [None, *map(operator.index, indices_or_sections), None]
    else:
        pieces = np.split(stand_in(ary._kind), indices_or_sections, axis)
        cuts = list(itertools.accumulate((each.shape[axis] for each in pieces), initial=0))
    return [index(ary, (*[slice(None)] * axis, slice(*ends))) for ends in itertools.pairwise(cuts)]


def _full_like(a: Value, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    dtype = a._kind.dtype if dtype is None else np.dtype(dtype)
    shape = a._kind.shape if shape is None else as_shape(shape)
    if not isinstance(fill_value, Value):
        fill_value = a._trace.lift(np.full(np.shape(fill_value), fill_value, dtype)[()])
    np.broadcast_to(stand_in(fill_value._kind), shape)  # refuses what does not fit
    return broadcast(as_type(fill_value, dtype), shape)


def _filled(number: int) -> Callable[..., Any]:
    return lambda a, dtype=None, *, shape=None: _full_like(a, number, dtype, shape=shape)


def _describing(function: Callable[..., Any]) -> Callable[..., Any]:
    def describe(*args: Any, **keywords: Any) -> Any:
        plain = (stand_in(each._kind) if isinstance(each, Value) else each for each in args)
        return function(*plain, **keywords)

    return describe


FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{each: _reshaping(each) for each in (np.reshape, np.expand_dims, np.squeeze)},
    **{each: _permuting(each) for each in (np.moveaxis, np.swapaxes)},
    **{each: _describing(each) for each in (np.shape, np.ndim, np.size, np.result_type)},
    np.ravel: lambda a, order="C": np.reshape(a, -1, order=order),
    np.copy: lambda a: a._trace.new_handle(a),
    np.transpose: _transpose,
    np.flip: _flip,
    np.flipud: lambda m: _flip(m, 0),
    np.fliplr: lambda m: _flip(m, 1),
    np.broadcast_to: _broadcast_to,
    np.concatenate: _concatenate,
    np.stack: _stack,
    np.hstack: _hstack,
    np.vstack: lambda tup, *, dtype=None: _concatenate(_with_rank(tup, 2), dtype=dtype),
    np.split: _split,
    np.full_like: _full_like,
    np.zeros_like: _filled(0),
    np.empty_like: _filled(0),
    np.ones_like: _filled(1),
}


def _is_basic(item: Any) -> bool:
    whole = isinstance(item, int | np.integer) and not isinstance(item, bool)
    return whole or item is None or item is ... or isinstance(item, slice)


def _encoded(item: Any) -> Any:
    if not isinstance(item, slice):
        return item if item is None else operator.index(item)
    ends = item.start, item.stop, item.step
    return tuple([None if each is None else operator.index(each) for each in ends])


def _with_every_axis(items: list[Any], rank: int) -> list[Any]:
    named = sum(item is not None and item is not ... for item in items)
    dots = [place for place, item in enumerate(items) if item is ...]
    if named > rank or dots[1:]:
        raise ValidationError(f"these indices do not fit a value of {rank} axes.")
    place = dots[0] if dots else len(items)
    return [*items[:place], *[slice(None)] * (rank - named), *items[place + 1 :]]


def index(value: Value, key: Any) -> Any:
    """value[key]. Arrays of indices go to whoever claims operator.getitem, on adjacent axes."""
    given = list(key) if isinstance(key, tuple) else [key]
    if all(map(_is_basic, given)):
        items = _with_every_axis(given, len(value._kind.shape))
        return view(value, "index", tuple(map(_encoded, items)), ... not in given)

    def is_array(item: Any) -> bool:
        return not (item is None or item is ... or isinstance(item, slice))

    given = [_as_indices(value, item) if is_array(item) else item for item in given]
    adjacent = sum(arrays for arrays, _ in itertools.groupby(given, is_array)) == 1
    items = _with_every_axis(given, len(value._kind.shape))
    source = index(
        value._trace.new_handle(value), tuple(slice(None) if is_array(x) else x for x in items)
    )
    axes = [axis for axis, item in enumerate(items) if is_array(item)]
    if not adjacent:
        source = _transpose(source, axes + [n for n in range(len(items)) if n not in axes])
    leading = (slice(None),) * (axes[0] if adjacent else 0)
    return claimed(
        value._trace, operator.getitem, (source, (*leading, *(items[n] for n in axes))), {}
    )


def _as_indices(value: Value, item: Any) -> Any:
    empty = isinstance(item, list) and not item
    indices = value._trace.lift(np.empty(0, np.int64) if empty else item)
    if indices._kind.dtype.kind == "b":
        raise ValidationError(refusals.MASK)
    return indices
