"""Boxes in logical coordinates."""

from __future__ import annotations

import itertools
import math
import numbers

import attrs

from .._base.errors import ValidationError
from .info import Shape, as_shape


@attrs.frozen(repr=False)
class Window:
    """The box from `start` up to but not including `stop`, with one number for each axis."""

    start: Shape = attrs.field(converter=as_shape)
    stop: Shape = attrs.field(converter=as_shape)

    def __attrs_post_init__(self) -> None:
        if len(self.start) != len(self.stop) or min(self.shape, default=0) < 0:
            raise ValidationError(f"a window cannot run from {self.start} to {self.stop}.")

    @property
    def shape(self) -> Shape:
        return tuple(stop - start for start, stop in zip(self.start, self.stop, strict=True))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def slices(self) -> tuple[slice, ...]:
        """The index that cuts this box out of an array."""
        return tuple(map(slice, self.start, self.stop))

    def contains(self, other: Window) -> bool:
        if not isinstance(other, Window):
            raise ValidationError(f"expected a Window, but got {other!r}.")
        return len(other.start) == len(self.start) and all(
            low <= start and stop <= high
            for low, high, start, stop in zip(
                self.start, self.stop, other.start, other.stop, strict=True
            )
        )

    def split(self, parts: int) -> list[Window]:
        """At most `parts` boxes, none empty, that are consecutive runs in row-major order."""
        if not isinstance(parts, numbers.Integral) or parts < 1:
            raise ValidationError(f"a window splits into 1 or more parts, but got {parts!r}.")
        if self.size <= 1 or parts == 1:
            return [self] if self.size else []
        axis, extent = next(item for item in enumerate(self.shape) if item[1] > 1)
        pieces = min(int(parts), extent)
        cuts = [self.start[axis] + extent * piece // pieces for piece in range(pieces + 1)]
        slabs = [
            Window(
                (*self.start[:axis], start, *self.start[axis + 1 :]),
                (*self.stop[:axis], stop, *self.stop[axis + 1 :]),
            )
            for start, stop in itertools.pairwise(cuts)
        ]
        return [part for slab in slabs for part in slab.split(parts // pieces)]

    def __repr__(self) -> str:
        return f"Window({self.start}, {self.stop})"


def whole(shape: Shape) -> Window:
    return Window((0,) * len(shape), shape)
