"""What slicing, transposing, reshaping and viewing ask for, with the same refusals everywhere."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.errors import ValidationError
from .info import Shape, as_shape


def basic_index(key: Any, shape: Shape) -> tuple[int | slice | None, ...]:
    """`key` with an item for each axis. Anything that would copy is refused."""
    items, ndim = list(key) if isinstance(key, tuple) else [key], len(shape)
    for place, item in enumerate(items):
        if isinstance(item, int | np.integer) and not isinstance(item, bool):
            items[place] = operator.index(item)
        elif isinstance(item, slice):
            try:
                item.indices(0)
            except (TypeError, ValueError) as error:
                raise ValidationError(f"cannot take {item} of a Tensor: {error}.") from None
        elif not (item is None or item is ...):
            raise ValidationError(
                f"a Tensor takes integers, slices, None and ... as indices, but got "
                f"{type(item).__name__}. For anything else, index its .numpy()."
            )
    named = sum(item is not None and item is not ... for item in items)
    if named > ndim or items.count(...) > 1:
        raise _BadSliceError(f"the index {key!r} does not fit a tensor of {ndim} axes.")
    place = items.index(...) if ... in items else len(items)
    items[place : place + 1] = [slice(None)] * (ndim - named)
    for item, extent in zip((each for each in items if each is not None), shape, strict=True):
        if isinstance(item, int) and not -extent <= item < extent:
            raise _BadSliceError(f"index {item} is out of range for an axis of {extent}.")
    return tuple(items)


class _BadSliceError(ValidationError, IndexError):
    """An IndexError too, which is what ends iteration over a Tensor."""


def permutation(axes: Sequence[int] | None, ndim: int) -> tuple[int, ...]:
    """The order of axes that a transpose asks for. None reverses them."""
    if axes is None:
        return tuple(reversed(range(ndim)))
    try:
        order = np.lib.array_utils.normalize_axis_tuple(axes, ndim)
    except (TypeError, ValueError, OverflowError):
        order = None
    if order is None or len(order) != ndim:
        raise ValidationError(f"transpose takes each of the {ndim} axes once, but got {axes!r}.")
    return tuple(order)


def reshaped(old: Shape, new: Any) -> Shape:
    """The shape that a reshape asks for, with its -1 worked out."""
    try:
        shape = np.broadcast_to(False, old).reshape(np.atleast_1d(new).tolist()).shape
    except (TypeError, ValueError, OverflowError) as error:
        raise ValidationError(f"cannot reshape {old} to {new!r} ({error}).") from None
    return as_shape(shape)


def squashed(shape: Shape, strides: Sequence[int]) -> list[tuple[int, int]]:
    """(extent, stride) of as few axes as give the same row-major order."""
    axes: list[tuple[int, int]] = []
    for extent, stride in zip(shape, strides, strict=True):
        if axes and extent != 1 and axes[-1][1] == extent * stride:
            axes[-1] = (axes[-1][0] * extent, stride)
        elif extent != 1:
            axes.append((extent, stride))
    return axes


def reshaped_strides(axes: Sequence[tuple[int, int]], shape: Shape) -> tuple[int, ...] | None:
    """Of squashed `axes` in this shape. None if a new axis spans two of them, and needs a copy."""
    strides, runs, left, stride = [], list(axes), 1, 0
    for extent in reversed(shape):
        if left == 1 and extent != 1:
            left, stride = runs.pop()
        if left % extent:
            return None
        strides.append(stride)
        left, stride = left // extent, stride * extent
    return tuple(reversed(strides))


def viewed(shape: Shape, old: np.dtype[Any], new: np.dtype[Any]) -> Shape:
    """The shape of the same bytes as another type. The last axis takes up a change of width."""
    if old.itemsize == new.itemsize:
        return shape
    if not shape and new.itemsize < old.itemsize:
        raise ValidationError(
            f"cannot view {old} () as {new}: a narrower type needs a last axis. "
            "Use .reshape(1) first."
        )
    if not shape or shape[-1] * old.itemsize % new.itemsize:
        raise ValidationError(
            f"cannot view {old} {shape} as {new}: that needs a last axis whose bytes are a "
            f"multiple of {new.itemsize}."
        )
    return (*shape[:-1], shape[-1] * old.itemsize // new.itemsize)


def no_view(old: np.dtype[Any], new: np.dtype[Any]) -> ValidationError:
    return ValidationError(
        f"cannot view these {old} elements as {new}: that needs contiguous, aligned rows in native "
        "byte order. View a copy, e.g. od.Tensor.empty(t.shape, t.dtype, t.device, t.quant)"
        ".copy_from(t)."
    )
