"""Fitting the shapes that checks ask for to the ranks and extents that a kernel serves."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import attrs

from opdock._values.info import Shape

RANKS = range(1, 6)
_STRETCHED = 67


@attrs.frozen
class Form:
    """A small shape that is served, and the axes that may be longer: not a pixel's channels."""

    smallest: Shape
    free: tuple[int, ...]

    def stretched(self, axis: int, extent: int) -> Shape:
        return (*self.smallest[:axis], extent, *self.smallest[axis + 1 :])

    def holding(self, shape: Shape) -> Shape:
        """With the extents of `shape` on the last free axes. Its spare leading axes are merged."""
        spare = max(len(shape) - len(self.free), 0)
        wanted = (math.prod(shape[: spare + 1]), *shape[spare + 1 :])
        extents = dict(zip(self.free[::-1], wanted[::-1], strict=False))
        return tuple(extents.get(axis, extent) for axis, extent in enumerate(self.smallest))


def _candidates(rank: int) -> Iterator[Shape]:
    yield from ((extent,) * rank for extent in (3, 5, 4))
    for side in (9, 17) if rank > 1 else ():
        if rank < 4:
            yield (side,) * rank
        for channels in (3, 4, 1):
            yield (*[3] * (rank - 3), *[side] * min(rank - 1, 2), channels)
        if rank > 2:
            yield (*[3] * (rank - 2), side, side)


def form_of(rank: int, is_served: Callable[[Shape], bool]) -> Form | None:
    smallest = next(filter(is_served, _candidates(rank)), None)
    if smallest is None:
        return None
    fixed = Form(smallest, ())
    free = tuple(axis for axis in range(rank) if is_served(fixed.stretched(axis, _STRETCHED)))
    return Form(smallest, free) if free else None
