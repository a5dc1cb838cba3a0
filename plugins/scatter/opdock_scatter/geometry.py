"""How indices and updates line up with the destination."""

import functools
from typing import Any

from opdock import ValidationError
from opdock.plugin import Call, Indexing

Shape = tuple[int, ...]


def check(shape: Shape, indices: Any, updates: Shape, axis: int | None) -> None:
    """Refuses indices or updates that do not fit a destination of this shape."""
    unclear = axis is None and len(shape) > 1 and len(updates) != len(shape)
    if unclear and not isinstance(indices, tuple) and indices.ndim == 1:
        raise ValidationError(
            f"one-dimensional indices are ambiguous for a destination of shape {shape}. Write "
            "(i,) for positions on axis 0, or i[None] for one point."
        )
    geometry = Indexing.of(shape, indices, axis)
    if updates == (wanted := geometry.shape):
        return
    pairs = zip(reversed(updates), reversed(wanted), strict=False)
    if len(updates) > len(wanted) or any(own not in (1, extent) for own, extent in pairs):
        leading = f"the destination's leading {geometry.leading}, " if geometry.leading else ""
        raise ValidationError(
            f"updates of shape {updates} do not broadcast to {wanted}: {leading}the "
            f"indices' {geometry.batch} and then the destination's remaining {geometry.row}."
        )


@functools.lru_cache(maxsize=64)
def of_call(call: Call) -> Indexing:
    assert call.out
    return Indexing.of(call.out.shape, call.inputs["indices"], call.attributes["axis"])
