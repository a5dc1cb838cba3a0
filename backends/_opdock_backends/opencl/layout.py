"""Strided views of a buffer as arithmetic: slicing, reshaping, broadcasting and squashing."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from opdock._values.dtypes import Array
from opdock._values.info import Shape
from opdock._values.views import (
    basic_index,
    no_view,
    permutation,
    reshaped,
    reshaped_strides,
    squashed,
    viewed,
)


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
        for item in basic_index(key, self.shape):
            extent, stride = (1, 0) if item is None else next(axes)
            if isinstance(item, int):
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
        """None where only a copy has that shape."""
        shape = reshaped(self.shape, shape)
        if len(self.axes) == 1 and self.axes[0][1] == 1:
            return layout_of(self.dtype, shape, None, self.offset)
        if not self.size:
            return layout_of(self.dtype, shape)
        strides = reshaped_strides(self.axes, shape)
        return None if strides is None else layout_of(self.dtype, shape, strides, self.offset)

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

    @functools.lru_cache(maxsize=1024)  # noqa: B019  (layouts are kept anyway)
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
    size = math.prod(shape)
    axes = squashed(shape, strides) if size > 1 else [(size, 1)]
    dense = not size or (offset == 0 and axes == [(size, 1)])
    return Layout(dtype, shape, strides, offset, size, tuple(axes), dense)
