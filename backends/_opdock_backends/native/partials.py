"""A reduction in pieces, whose states may travel between processes.

A state may be far larger than what it holds: an exact sum has room for every exponent, and its
data mostly spans a few. So states are made a block at a time, and kept packed.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from opdock._values import arrays
from opdock._values.dtypes import Array
from opdock._values.info import Shape
from opdock._values.window import Window, whole
from . import _runtime
from .abi import Fold

_LANES = 1024  # a multiple of OD_GROUP_LANES
_BLOCK_BYTES = 1 << 20  # which stays in the second-level cache


class _Packed(NamedTuple):
    """A matrix with a state's words in each row, less the columns that say nothing new."""

    first_row: Array
    varying: Array
    """The numbers of the columns that are not constant."""
    sources: Array
    """For each of those, its number among `columns`. Equal neighbours, as of a sign, share one."""
    columns: Array

    @classmethod
    def of(cls, words: Array) -> _Packed:
        varying = np.flatnonzero(np.bitwise_or.reduce(words) != np.bitwise_and.reduce(words))
        columns = words.T[varying]
        is_new = np.ones(len(varying), bool)
        is_new[1:] = (columns[1:] != columns[:-1]).any(axis=1)
        return cls(words[0].copy(), varying, is_new.cumsum() - 1, columns[is_new])

    def unpacked(self) -> Array:
        words = np.tile(self.first_row, (self.columns.shape[1], 1))
        words[:, self.varying] = self.columns[self.sources].T
        return words


@attrs.frozen
class States:
    """One for each output, in row-major order."""

    shape: Shape
    blocks: list[_Packed]

    def __sizeof__(self) -> int:
        """For a scheduler that places and spills data by its size."""
        return sum(block.columns.nbytes for block in self.blocks)


@attrs.frozen
class Partials:
    """States are the second fold's if there is one, since the pieces cannot be read again."""

    first: Fold
    params: bytes
    axes: tuple[int, ...]
    positions: bool
    runner: Callable[..., _runtime.Runner]

    @property
    def _fold(self) -> Fold:
        return Fold.from_address(self.first.second) if self.first.second else self.first

    def _blocks(self, kept: Shape) -> list[Window]:
        return whole(kept).split(math.prod(kept) * self._fold.state_size // _BLOCK_BYTES + 1)

    def fold(self, x: Array, first_position: int) -> States:
        kept = tuple(extent for axis, extent in enumerate(x.shape) if axis not in self.axes)
        size = self._fold.state_size
        reduction = sum(1 << axis for axis in self.axes), self.positions, first_position, True
        run = self.runner(entry=ctypes.addressof(self._fold), reduction=reduction)

        def fold_block(block: Window) -> _Packed:
            cuts = iter(block.slices)
            index = [slice(None) if axis in self.axes else next(cuts) for axis in range(x.ndim)]
            states = arrays.allocate(block.shape, np.dtype((np.void, size)))
            run(x[tuple(index)], states)
            return _Packed.of(states.reshape(-1, 1).view(f"u{math.gcd(size, 8)}"))

        return States(kept, list(map(fold_block, self._blocks(kept))))

    def _joined(self, blocks: Sequence[_Packed]) -> Array:
        joined, join = blocks[0].unpacked(), self._fold.join
        for other in map(_Packed.unpacked, blocks[1:]):
            join(joined.ctypes.data, other.ctypes.data, len(joined), self.params)
        return joined

    def join(self, pieces: Sequence[States]) -> States:
        alike = zip(*(piece.blocks for piece in pieces), strict=True)
        return States(pieces[0].shape, [_Packed.of(self._joined(blocks)) for blocks in alike])

    def finish(self, pieces: Sequence[States], dtype: np.dtype[np.generic]) -> Array:
        fold, out = self._fold, arrays.allocate(pieces[0].shape, dtype)
        sizes = [fold.state_size, dtype.itemsize, 1]
        groups, values, unsure = (np.empty(size * _LANES, np.uint8) for size in sizes)
        done = 0
        for joined in map(self._joined, zip(*(piece.blocks for piece in pieces), strict=True)):
            for states in np.split(joined, range(_LANES, len(joined), _LANES)):
                lanes = len(states)
                fold.start(groups.ctypes.data, lanes, self.params)
                fold.load(groups.ctypes.data, states.ctypes.data, lanes)
                fold.finish(
                    groups.ctypes.data, lanes, values.ctypes.data, unsure.ctypes.data, self.params
                )
                out.reshape(-1)[done : done + lanes] = values.view(dtype)[:lanes]
                done += lanes
        return out
