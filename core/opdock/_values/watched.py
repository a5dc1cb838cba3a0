"""Arrays whose owner must learn of every write, as PyTorch's autograd must.

Such an array is *locked*: marked read-only, which keeps a remembered route from writing to it, at
no cost to other calls. Writers go through `for_writing`.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .dtypes import Array


class _Memory:
    """The base of an array over the elements of `array`. It is locked if it has `on_write`."""

    def __init__(self, array: Array, on_write: Callable[[], object] | None = None) -> None:
        self.array, self.on_write = array, on_write
        self.__array_interface__ = {
            "version": 3,
            "data": (array.__array_interface__["data"][0], on_write is not None),
            "typestr": f"|V{array.itemsize}",
            "shape": array.shape,
            "strides": array.strides,
        }

    def view(self) -> Array:
        return np.asarray(self).view(self.array.dtype)


def lock(array: Array, on_write: Callable[[], object]) -> Array:
    return _Memory(array, on_write).view()


def _watcher(array: Any) -> Callable[[], object] | None:
    while isinstance(array, np.ndarray):
        array = array.base
    return array.on_write if type(array) is _Memory else None


def unlocked(array: Any) -> Any:
    """A writable view of a locked array or of a view of one; anything else as it is."""
    return array if _watcher(array) is None else _Memory(array).view()


def for_writing(array: Any) -> Any:
    """As `unlocked`, for an array that is about to be written."""
    if (on_write := _watcher(array)) is None:
        return array
    on_write()
    return _Memory(array).view()
