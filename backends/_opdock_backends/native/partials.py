"""A reduction in pieces, whose states may travel between processes."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from opdock._values import arrays
from opdock._values.dtypes import Array

from . import _runtime
from .abi import Fold

_LANES = 1024  # a multiple of OD_GROUP_LANES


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

    def fold(self, x: Array, first_position: int) -> Array:
        """A state for each output, in the shape of the kept axes."""
        kept = tuple(extent for axis, extent in enumerate(x.shape) if axis not in self.axes)
        states = arrays.allocate(kept, np.dtype((np.void, self._fold.state_size)))
        reduction = sum(1 << axis for axis in self.axes), self.positions, first_position, True
        self.runner(entry=ctypes.addressof(self._fold), reduction=reduction)(x, states)
        return states

    def join(self, pieces: Sequence[Array]) -> Array:
        joined, *others = (np.array(each, order="C") for each in pieces)  # copies are aligned
        for other in others:
            self._fold.join(joined.ctypes.data, other.ctypes.data, joined.size, self.params)
        return joined

    def finish(self, pieces: Sequence[Array], dtype: np.dtype[np.generic]) -> Array:
        fold, states = self._fold, self.join(pieces)
        out = arrays.allocate(states.shape, dtype)
        sizes = [fold.state_size, dtype.itemsize, 1]
        groups, values, unsure = (np.empty(size * _LANES, np.uint8) for size in sizes)
        for first in range(0, states.size, _LANES):
            lanes = min(states.size - first, _LANES)
            fold.start(groups.ctypes.data, lanes, self.params)
            fold.load(groups.ctypes.data, states.ctypes.data + first * fold.state_size, lanes)
            fold.finish(
                groups.ctypes.data, lanes, values.ctypes.data, unsure.ctypes.data, self.params
            )
            out.reshape(-1)[first : first + lanes] = values.view(dtype)[:lanes]
        return out
