"""How an index operand addresses an array, for operators that take indices in the usual forms."""

from __future__ import annotations

import functools
import math
import numbers
from typing import Any

import attrs
import numpy as np

from opdock._base.errors import IndexOutOfRangeError, ValidationError
from opdock._declare.laws import broadcast_slices
from opdock._values.dtypes import Array
from opdock._values.info import MAX_AXES, Shape, broadcast_shapes
from opdock._values.window import Window


@attrs.frozen
class Indexing:
    """From an array of shape `leading + addressed + row`, the indices select `shape`."""

    leading: Shape
    """The axes before the addressed ones. Each point in them is a layer."""
    addressed: Shape
    """The axes that the indices address. Each point in them is a slot."""
    row: Shape
    """The axes after those: what one slot of one layer holds."""
    batch: Shape
    """How the indices are arranged."""
    packed: bool
    """Whether one array holds the indices of all axes, along its last."""

    @staticmethod
    def of(shape: Shape, indices: Any, axis: int | None = None) -> Indexing:
        """`indices`, as arrays or TensorInfos, address k axes of `shape` from `axis` on.

        They are a tuple of k that broadcast to the batch, or one of shape `batch + (k,)`, or with
        fewer than two axes positions on one axis.
        """
        if isinstance(indices, tuple):
            return _measure(shape, tuple([each.shape for each in indices]), False, axis)
        return _measure(shape, (indices.shape,), len(indices.shape) > 1, axis)

    @staticmethod
    def as_axis(axis: Any) -> int:
        """The `convert` of an attribute that says where the addressed axes start."""
        if isinstance(axis, bool) or not isinstance(axis, numbers.Integral):
            raise TypeError(f"expected one integer, the first axis to address, but got {axis!r}.")
        return int(axis)

    @property
    def axis(self) -> int:
        """The first addressed axis, counted from the front."""
        return len(self.leading)

    @property
    def shape(self) -> Shape:
        return self.leading + self.batch + self.row

    @property
    def layers(self) -> int:
        return math.prod(self.leading)

    @property
    def slots(self) -> int:
        return math.prod(self.addressed)

    @property
    def width(self) -> int:
        return math.prod(self.row)

    @property
    def count(self) -> int:
        return math.prod(self.batch)

    def per_axis(self, indices: Any) -> list[Any]:
        """An array for each addressed axis, which broadcasts to the batch."""
        if self.packed:
            return [indices[..., axis] for axis in range(len(self.addressed))]
        return list(indices) if isinstance(indices, tuple) else [indices]

    def slices(self, indices: Any, window: Window) -> tuple[Any, tuple[slice, ...]]:
        """For a law whose window is the batch: a part's slices of `indices`, and of `shape`."""
        whole = (slice(None),)
        selected = whole * self.axis + window.slices + whole * len(self.row)
        if isinstance(indices, tuple):
            return [broadcast_slices(each.shape, window.slices) for each in indices], selected
        return window.slices, selected

    def resolve(self, op: str, indices: Any, skip: bool) -> tuple[list[Array], Array]:
        """The coordinates of the good points on each addressed axis, and their mask, all flat.

        With `skip`, a negative or too large index makes its point bad. Without it, a negative one
        counts from the end, and the first bad one raises as from the operator `op`.
        """
        given = [np.broadcast_to(each, self.batch).ravel() for each in self.per_axis(indices)]
        axes = list(zip(given, self.addressed, strict=True))
        good = np.array([(i >= (0 if skip else -size)) & (i < size) for i, size in axes])
        kept = np.asarray(good.all(axis=0))
        if not (skip or kept.all()):
            first = int(kept.argmin())
            axis = int(good[:, first].argmin())
            position = tuple(map(int, np.unravel_index(first, self.batch)))
            index, size = given[axis][first], self.addressed[axis]
            raise IndexOutOfRangeError(op, index, position, self.axis + axis, size)
        return [i[kept].astype(np.int64) % size for i, size in axes], kept


@functools.lru_cache(maxsize=64)  # one call's inference, law, conditions and params all ask
def _measure(shape: Shape, given: tuple[Shape, ...], packed: bool, axis: int | None) -> Indexing:
    rank = len(shape)
    if axis is not None and not -rank <= axis < rank:
        valid = f"Use {-rank} to {rank - 1}" if shape else "It has no axes"
        raise ValidationError(f"axis {axis} is out of range for the shape {shape}. {valid}.")
    first = axis % rank if axis else 0
    depth = given[0][-1] if packed else len(given)
    batch = given[0][:-1] if packed else given[0] if depth == 1 else broadcast_shapes(*given)
    if batch is None:
        shapes = ", ".join(map(str, given))
        raise ValidationError(f"the index arrays do not broadcast together: {shapes}.")
    if not 1 <= depth <= rank - first:
        origin = f" from axis {first} on" if first else ""
        hint = " The last axis of indices holds one point; write (i,) for positions." * packed
        raise ValidationError(
            f"the indices address {depth} axes, but can address at least 1 and at most the "
            f"{rank - first} of the shape {shape}{origin}.{hint}"
        )
    if (selected := rank - depth + len(batch)) > MAX_AXES:
        raise ValidationError(
            f"the indices select an array of {selected} axes, but {MAX_AXES} axes is the most. "
            "Reshape them to fewer."
        )
    end = first + depth
    return Indexing(shape[:first], shape[first:end], shape[end:], batch, packed)
