"""How indices and updates line up with the destination."""

import functools
import math
from typing import Any

import attrs
import numpy as np

from opdock import ValidationError
from opdock.plugin import Call

Shape = tuple[int, ...]


@attrs.frozen
class Geometry:
    addressed: Shape
    """The axes of the destination that the indices address. Each point in them is a slot."""
    row: Shape
    """The other axes: what one update covers."""
    batch: Shape
    """How the updates are arranged; they apply in its row-major order."""
    packed: bool
    """Whether one array holds the indices of all axes, along its last."""

    @functools.cached_property
    def slots(self) -> int:
        return math.prod(self.addressed)

    @functools.cached_property
    def width(self) -> int:
        return math.prod(self.row)

    @functools.cached_property
    def count(self) -> int:
        return math.prod(self.batch)

    def per_axis(self, indices: Any) -> list[Any]:
        """An array for each addressed axis, which broadcasts to the batch."""
        if self.packed:
            return [indices[..., axis] for axis in range(len(self.addressed))]
        return list(indices) if isinstance(indices, tuple) else [indices]


def _broadcast(*shapes: Shape) -> Shape | None:
    try:
        return np.broadcast_shapes(*shapes) if max(map(len, shapes)) <= 32 else None
    except ValueError:
        return None


def measure(shape: Shape, indices: Any, updates: Any) -> Geometry:
    """From the destination's shape, and arrays or TensorInfos."""
    packed = not isinstance(indices, tuple) and indices.ndim > 1
    if isinstance(indices, tuple):
        depth, batch = len(indices), _broadcast((), *(each.shape for each in indices))
    elif packed:
        depth, batch = indices.shape[-1], indices.shape[:-1]
    elif indices.ndim == 1 and len(shape) > 1 and updates.ndim != len(shape):
        raise ValidationError(
            f"one-dimensional indices are ambiguous for a destination of shape {shape}. Write "
            "(i,) for positions on axis 0, or i[None] for one point."
        )
    else:
        depth, batch = 1, indices.shape
    if batch is None:
        shapes = ", ".join(str(each.shape) for each in indices)
        raise ValidationError(f"the index arrays do not broadcast together: {shapes}.")
    if not 1 <= depth <= len(shape):
        hint = " The last axis of indices holds one point; write (i,) for positions." * packed
        raise ValidationError(
            f"the indices address {depth} axes, but can address at least 1 and at most the "
            f"{len(shape)} of the destination {shape}.{hint}"
        )
    wanted = batch + shape[depth:]
    if _broadcast(updates.shape, wanted) != wanted:
        raise ValidationError(
            f"updates of shape {updates.shape} do not broadcast to {wanted}: the indices' {batch} "
            f"and then the destination's remaining {shape[depth:]}, on 32 axes at most."
        )
    return Geometry(shape[:depth], shape[depth:], batch, packed)


@functools.lru_cache(maxsize=64)
def of_call(call: Call) -> Geometry:
    assert call.out
    return measure(call.out.shape, call["indices"], call["updates"])
