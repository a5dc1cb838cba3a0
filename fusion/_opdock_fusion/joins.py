"""The NumPy functions whose result is other arrays side by side, and writes that amount to that."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from opdock._base.errors import ValidationError
from opdock._values.info import Shape
from . import _tracer, refusals, views
from ._tracer import Value
from .making import as_type, filled, lift
from .steps import COPY, Join, View, join_of, view_of


def _concatenate(
    arrays: Sequence[Any], /, axis: int | None = 0, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    weak = [x if type(x) in (int, float) else np.empty(0, lift(x).dtype) for x in arrays]
    joint = np.concatenate(weak, None, dtype=dtype, casting=casting).dtype
    parts = [as_type(lift(x, joint if type(x) in (int, float) else None), joint) for x in arrays]
    if axis is None:
        parts, axis = list(map(np.ravel, parts)), 0
    shapes = [each.shape for each in parts]
    axis = normalize_axis_index(axis, len(shapes[0]))
    if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise ValidationError(f"the shapes must agree but for axis {axis}, and are {shapes}.")
    shape = (*shapes[0][:axis], sum(each[axis] for each in shapes), *shapes[0][axis + 1 :])
    values = tuple(map(views.value_of, parts))
    return _tracer.current().lazy(views.derived(parts[0], join_of(axis), values, shape, 0))


def _in_native_order(function: Any, array: Any) -> Any:
    """For a function whose result has its argument's byte order."""
    if not (lazy := lift(array)).dtype.isnative:
        raise ValidationError(refusals.option(function, f"a result of {lazy.dtype}"))
    return lazy


def _along(a: Any, axis: int, *bounds: int | None) -> Any:
    return a[(*[slice(None)] * axis, slice(*bounds))]


def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = _in_native_order(np.roll, a)
    if axis is None and a.ndim != 1:
        return np.reshape(np.roll(np.ravel(a), shift, 0), a.shape)
    axes = normalize_axis_tuple(0 if axis is None else axis, a.ndim, allow_duplicate=True)
    shifts = [*shift] if np.ndim(shift) else [shift]
    count, rolled = np.broadcast_shapes(len(shifts), len(axes))[0], a
    for turn in range(count):
        own = axes[turn % len(axes)]
        if steps := operator.index(shifts[turn % len(shifts)]) % (a.shape[own] or 1):
            ends = _along(rolled, own, -steps, None), _along(rolled, own, -steps)
            rolled = _concatenate(ends, own)
    result = np.empty_like(a)
    result[...] = rolled
    return result


# For a width: the slice of the array that goes before it, and the one after it.
_MARGINS: dict[str, Callable[[int], tuple[tuple[int | None, ...], ...]]] = {
    "edge": lambda width: ((0, 1), (-1, None)),
    "wrap": lambda width: ((-width, None), (0, width)),
    "reflect": lambda width: ((width, 0, -1), (-2, -2 - width, -1)),
    "symmetric": lambda width: ((width - 1, None, -1), (-1, -1 - width, -1)),
}


def _pad(array: Any, pad_width: Any, mode: Any = "constant", **options: Any) -> Any:
    padded, widths = _in_native_order(np.pad, array), np.asarray(pad_width)
    number = options.pop("constant_values", 0) if mode == "constant" else 0
    for name in options:
        raise ValidationError(refusals.option(np.pad, f"{name}="))
    if mode not in ["constant", *_MARGINS]:
        raise ValidationError(refusals.option(np.pad, f"mode={mode!r}"))
    if widths.dtype.kind != "i" or widths.ndim > 2 or (widths < 0).any() or not padded.ndim:
        raise ValidationError(refusals.option(np.pad, "these widths"))
    if not np.isscalar(number):
        raise ValidationError(refusals.option(np.pad, "constant_values that are not one number"))
    fill = np.pad(np.zeros(1, padded.dtype), 1, constant_values=number)[0]

    def margin(axis: int, side: int, width: int) -> Any:
        shape = (*padded.shape[:axis], width, *padded.shape[axis + 1 :])
        if mode == "constant":
            return filled(shape, fill, fill.dtype)
        if padded.shape[axis] <= (mode != "edge") * width:
            raise ValidationError(refusals.option(np.pad, "a width as large as the array"))
        return np.broadcast_to(_along(padded, axis, *_MARGINS[mode](width)[side]), shape)

    for axis, pair in enumerate(np.broadcast_to(widths, (padded.ndim, 2)).tolist()):
        before, after = ([margin(axis, side, n)] if n else [] for side, n in enumerate(pair))
        padded = _concatenate([*before, padded, *after], axis) if any(pair) else padded
    return np.copy(padded, "F" if lift(array).flags.fnc else "C")


@functools.lru_cache(maxsize=256)
def _surroundings(shape: Shape, items: tuple[Any, ...]) -> list[tuple[Any, ...]]:
    """From a box outward: an axis, the shape after joining along it, and for each side the view
    that goes there with its shape, or None."""
    box, found = [range(n)[slice(*each)] for n, each in zip(shape, items, strict=True)], []
    if any(each.step != 1 for each in box) or 2 * math.prod(map(len, box)) < math.prod(shape):
        return []

    def side(axis: int, line: range) -> tuple[View, Shape] | None:
        lines = *box[:axis], line, *map(range, shape[axis + 1 :])
        key = tuple((each.start, each.stop, None) for each in lines)
        return (view_of("index", key), tuple(map(len, lines))) if line else None

    for axis, line in reversed(list(enumerate(box))):
        sides = side(axis, range(line.start)), side(axis, range(line.stop, shape[axis]))
        found += [(axis, (*map(len, box[:axis]), *shape[axis:]), *sides)] * any(sides)
    return found


def updated(base: Any, items: tuple[Any, ...], part: Value) -> Value | None:
    """A pending array with `part` at this index, which is then computed straight into its place.

    None unless the index is a box of most of a large array. One that is joined already is better
    computed, and written to.
    """
    old = inner = base._value
    if old.data is not None or math.prod(old.shape) < _tracer.LARGE:
        return None
    while inner.what is COPY:
        inner = inner.operands[0]
    if type(inner.what) is Join or not all(type(each) is tuple for each in items):
        return None
    if not (layers := _surroundings(old.shape, items)):
        return None
    for axis, shape, *sides in layers:
        before, after = ([views.derived(base, x[0], (old,), x[1], 0)] if x else [] for x in sides)
        part = views.derived(base, join_of(axis), (*before, part, *after), shape, 0)
    part.order = old.order
    return part


# These are run as claims are, as those of making.py.
FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.concatenate: _concatenate,
    np.roll: _roll,
    np.pad: _pad,
}
