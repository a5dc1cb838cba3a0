"""Strided views as arithmetic: slicing, reshaping, broadcasting, squashing and overlap."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from .._base.errors import ValidationError
from .dtypes import Array
from .info import Shape, as_shape

# Exact overlap is NP-complete. Views that need more work than this count as overlapping.
_MAX_OVERLAP_WORK = 100_000


def basic_index(key: Any, ndim: int) -> tuple[int | slice | None, ...]:
    """`key` with an item for each of `ndim` axes. Anything that would copy is refused."""
    items = list(key) if isinstance(key, tuple) else [key]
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
    return (*items[:place], *[slice(None)] * (ndim - named), *items[place + 1 :])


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


@attrs.frozen(eq=False)
class Layout:
    """Where elements lie in a buffer, in elements. Equal ones are mostly one object (see
    `layout_of`), so that caches on the call path can go by identity."""

    dtype: np.dtype[Any]
    shape: Shape
    strides: tuple[int, ...]
    offset: int
    size: int
    axes: tuple[tuple[int, int], ...]
    """(extent, stride) of as few axes as give the same row-major order."""
    dense: bool
    """Row-major, without gaps, from the start of the buffer."""

    def equals(self, other: Layout) -> bool:
        """Whether each element lies at the same place, whatever the strides of unit axes."""
        return self is other or (
            (self.dtype, self.shape, self.offset, self.axes)
            == (other.dtype, other.shape, other.offset, other.axes)
        )

    def sliced(self, key: Any) -> Layout:
        shape, strides, offset = [], [], self.offset
        axes = iter(zip(self.shape, self.strides, strict=True))
        for item in basic_index(key, len(self.shape)):
            extent, stride = (1, 0) if item is None else next(axes)
            if isinstance(item, int):
                if not -extent <= item < extent:
                    raise _BadSliceError(f"index {item} is out of range for an axis of {extent}.")
                offset += item % extent * stride
            else:
                taken = range(extent)[item or slice(None)]
                shape.append(len(taken))
                strides.append(stride * taken.step if len(taken) > 1 else 0)
                offset += taken.start * stride if taken else 0
        return layout_of(self.dtype, tuple(shape), tuple(strides), offset)

    def broadcast_to(self, shape: Shape) -> Layout:
        if shape == self.shape:
            return self
        if np.broadcast_shapes(self.shape, shape) != shape:
            raise ValueError(f"cannot broadcast {self.shape} to {shape}")
        own = (0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True))
        strides = (*(0,) * (len(shape) - len(self.shape)), *own)
        return layout_of(self.dtype, shape, strides, self.offset)

    def transpose(self, axes: Sequence[int] | None = None) -> Layout:
        order = permutation(axes, len(self.shape))
        shape = tuple(self.shape[axis] for axis in order)
        strides = tuple(self.strides[axis] for axis in order)
        return layout_of(self.dtype, shape, strides, self.offset)

    def reshape(self, shape: Any) -> Layout | None:
        """None where only a copy has that shape: where a new axis spans two of `axes`."""
        shape = reshaped(self.shape, shape)
        if len(self.axes) == 1 and self.axes[0][1] == 1:
            return layout_of(self.dtype, shape, None, self.offset)
        if not self.size:
            return layout_of(self.dtype, shape)
        strides, runs, left, stride = [], list(self.axes), 1, 0
        for extent in reversed(shape):
            if left == 1 and extent != 1:
                left, stride = runs.pop()
            if left % extent:
                return None
            strides.append(stride)
            left, stride = left // extent, stride * extent
        return layout_of(self.dtype, shape, tuple(reversed(strides)), self.offset)

    def view(self, dtype: np.dtype[Any]) -> Layout:
        old, new = self.dtype.itemsize, dtype.itemsize
        shape = viewed(self.shape, self.dtype, dtype)
        if old == new:
            return layout_of(dtype, shape, self.strides, self.offset)
        if not self.size:
            return layout_of(dtype, shape)
        *outer, last = (s * old * (n > 1) for n, s in zip(self.shape, self.strides, strict=True))
        if last != old * (self.shape[-1] > 1) or any(s % new for s in (self.offset * old, *outer)):
            raise no_view(self.dtype, dtype)
        return layout_of(dtype, shape, (*(s // new for s in outer), 1), self.offset * old // new)

    def stand_in(self, origin: int = 0) -> Array:
        """An array with these addresses, for NumPy's overlap solver. Reading it would crash."""
        size = self.dtype.itemsize
        return np.asarray(
            _Addresses(
                {
                    "version": 3,
                    "data": ((1 << 40) + origin + self.offset * size, True),
                    "typestr": f"<u{size}",
                    "shape": self.shape,
                    "strides": tuple(stride * size for stride in self.strides),
                }
            )
        ).view(_Unreadable)


def no_view(old: np.dtype[Any], new: np.dtype[Any]) -> ValidationError:
    return ValidationError(
        f"cannot view these {old} elements as {new}: that needs contiguous, aligned rows in native "
        "byte order. View a copy, e.g. od.Tensor.empty(t.shape, t.dtype, t.device, t.quant)"
        ".copy_from(t)."
    )


class _Addresses:
    def __init__(self, interface: dict[str, Any]) -> None:
        self.__array_interface__ = interface


class _Unreadable(np.ndarray[Any, Any]):
    def __repr__(self) -> str:
        return "<addresses>"  # a debugger or a traceback would otherwise read the elements

    __str__ = __repr__


@functools.lru_cache(maxsize=4096)
def layout_of(
    dtype: np.dtype[Any], shape: Shape, strides: tuple[int, ...] | None = None, offset: int = 0
) -> Layout:
    """Row-major unless `strides` are given."""
    if strides is None:
        row_major = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        return layout_of(dtype, shape, row_major, offset)
    axes: list[tuple[int, int]] = []
    for extent, stride in zip(shape, strides, strict=True):
        if axes and extent != 1 and axes[-1][1] == extent * stride:
            axes[-1] = (axes[-1][0] * extent, stride)
        elif extent != 1:
            axes.append((extent, stride))
    size = math.prod(shape)
    if size <= 1:
        axes = [(size, 1)]
    dense = not size or (offset == 0 and axes == [(size, 1)])
    return Layout(dtype, shape, strides, offset, size, tuple(axes), dense)


def overlap(a: Array, b: Array) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=_MAX_OVERLAP_WORK))  # type: ignore[arg-type]
    except (np.exceptions.TooHardError, OverflowError):
        return True


def same_view(a: Array, b: Array) -> bool:
    return (
        a.__array_interface__["data"][0] == b.__array_interface__["data"][0]
        and (a.shape, a.dtype) == (b.shape, b.dtype)
        and all(n == 1 or s == t for n, s, t in zip(a.shape, a.strides, b.strides, strict=True))
    )


def overlaps_itself(array: Array) -> bool:
    """Two elements that coincide first differ on some axis; by translation, from index 0 on it."""
    if array.flags.c_contiguous or array.flags.f_contiguous:
        return False
    rests = (array[(0,) * axis] for axis in range(array.ndim))
    return any(overlap(rest[:1], rest[1:]) for rest in rests)
