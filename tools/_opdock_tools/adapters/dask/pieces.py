"""Any slice of a chunked array, as an argument of a task that needs only the chunks under it."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from dask.core import flatten
from dask.task_spec import List, Task, TaskRef

from opdock._base.errors import ValidationError
from opdock._declare.laws import Index, ranges
from opdock._values import arrays, literals
from opdock._values.info import Shape


@attrs.frozen
class _Cut:
    """Where a chunk of this `shape` meets a piece: its `source` is the piece's `target`."""

    shape: Shape
    source: Index
    target: Index


@attrs.frozen
class _Assembly:
    """Makes a piece from chunks. An object, since Dask searches tuples for keys and tasks."""

    dtype: np.dtype[Any]
    shape: Shape
    steps: Index
    cuts: Sequence[_Cut]

    def _view(self, chunk: Any, cut: _Cut) -> Any:
        array: Any = np.asarray(chunk) if literals.is_literal(chunk) else arrays.host_array(chunk)
        # Dask takes a caller's word for types and shapes, and a native kernel takes ours.
        if array.shape != cut.shape or array.dtype.newbyteorder("=") != self.dtype:
            raise ValidationError(
                f"a Dask array declares a chunk as {self.dtype} {cut.shape}, but it is "
                f"{array.dtype} {array.shape}. Correct the dtype= or chunks= that it was made with."
            )
        return array[(*cut.source, ...)]

    def __call__(self, chunks: Sequence[Any]) -> Any:
        views = list(map(self._view, chunks, self.cuts))
        if len(views) == 1:
            box = views[0]
        else:
            box = arrays.allocate(self.shape, self.dtype)
            for view, cut in zip(views, self.cuts, strict=True):
                box[cut.target] = view
        piece = box[(*self.steps, ...)]
        piece.flags.writeable = False
        return piece


class Pieces:
    def __init__(self, array: Any) -> None:
        self.array = array
        # With query planning, the chunks' keys do not start with the array's own name.
        self._name = next(flatten(array.__dask_keys__()))[0]
        self.edges = [list(itertools.accumulate(sizes, initial=0)) for sizes in array.chunks]

    def _overlaps(self, axis: int, low: int, high: int) -> list[tuple[int, int, slice, slice]]:
        """(number, extent, source, target) for each chunk with positions from `low` to `high`."""
        edges, found = self.edges[axis], []
        for number in range(bisect.bisect_right(edges, low) - 1, bisect.bisect_left(edges, high)):
            first, last = edges[number], edges[number + 1]
            start, stop = max(low, first), min(high, last)
            if start < stop:
                source, target = slice(start - first, stop - first), slice(start - low, stop - low)
                found.append((number, last - first, source, target))
        return found

    def take(self, index: Index) -> Any:
        taken = ranges(self.array.shape, index)
        bounds = [(min(r[0], r[-1]), max(r[0], r[-1]) + 1) if r else (0, 0) for r in taken]
        keys, cuts = [], []
        for axes in itertools.product(*(self._overlaps(n, *each) for n, each in enumerate(bounds))):
            numbers, shape, source, target = zip(*axes, strict=True) if axes else [()] * 4
            keys.append(TaskRef((self._name, *numbers)))
            cuts.append(_Cut(shape, source, target))
        assembly = _Assembly(
            self.array.dtype.newbyteorder("="),
            tuple(high - low for low, high in bounds),
            tuple(slice(None, None, each.step) for each in taken),
            cuts,
        )
        return Task(None, assembly, List(*keys))
