"""A reduction in pieces, whose states may travel between processes.

A state may be far larger than what it holds: an exact sum has room for every exponent, and its
data mostly spans a few. So states are made a block at a time, and kept packed.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Iterator, Sequence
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

    @property
    def is_large(self) -> bool:
        return bool(self._fold.large)

    def _kept(self, x: Array) -> Shape:
        return tuple(extent for axis, extent in enumerate(x.shape) if axis not in self.axes)

    def _blocks(self, pieces: Sequence[Array]) -> Iterator[tuple[Window, Array, int]]:
        """Each block of outputs, its elements of all pieces, and their reduced axes as bits."""
        kept, reduced = self._kept(pieces[0]), len(self.axes)
        moved = [np.moveaxis(each, self.axes, range(reduced)) for each in pieces]
        for block in whole(kept).split(math.prod(kept) * self._fold.state_size // _BLOCK_BYTES + 1):
            cuts = (slice(None),) * reduced + block.slices
            parts = [each[cuts] for each in moved]
            if len(parts) == 1:
                yield block, parts[0], (1 << reduced) - 1
            else:
                yield block, np.concatenate([x.reshape(-1, *block.shape) for x in parts]), 1

    def reduce(self, pieces: Sequence[Array], dtype: np.dtype[np.generic]) -> Array:
        """The result itself, if these pieces, in order along the reduced axes, are all."""
        out = arrays.allocate(self._kept(pieces[0]), dtype)
        for block, x, axes in self._blocks(pieces):
            part = out[block.slices] if out.ndim else out
            self.runner(reduction=(axes, self.positions, 0, False))(x, part)
        return out

    def fold(self, pieces: Sequence[Array], first_position: int) -> States:
        entry, size, blocks = ctypes.addressof(self._fold), self._fold.state_size, []
        for block, x, axes in self._blocks(pieces):
            states = arrays.allocate(block.shape, np.dtype((np.void, size)))
            run = self.runner(entry=entry, reduction=(axes, self.positions, first_position, True))
            run(x, states)
            blocks.append(_Packed.of(states.reshape(-1, 1).view(f"u{math.gcd(size, 8)}")))
        return States(self._kept(pieces[0]), blocks)

    def _joined(self, pieces: Sequence[States]) -> Iterator[Array]:
        """Each block's states, unpacked."""
        for first, *others in zip(*(piece.blocks for piece in pieces), strict=True):
            joined = first.unpacked()
            for other in map(_Packed.unpacked, others):
                self._fold.join(joined.ctypes.data, other.ctypes.data, len(joined), self.params)
            yield joined

    def join(self, pieces: Sequence[States]) -> States:
        return States(pieces[0].shape, list(map(_Packed.of, self._joined(pieces))))

    def finish(self, pieces: Sequence[States], dtype: np.dtype[np.generic]) -> Array:
        fold, out = self._fold, arrays.allocate(pieces[0].shape, dtype)
        sizes = [fold.state_size, dtype.itemsize, 1]
        groups, values, unsure = (np.empty(size * _LANES, np.uint8) for size in sizes)
        done = 0
        for joined in self._joined(pieces):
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
