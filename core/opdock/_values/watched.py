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
    """The base of an array over the elements of `array`."""

    def __init__(
        self, array: Array, owner: Any, on_write: Callable[[Any], object], is_locked: bool
    ) -> None:
        self.array, self.owner, self.on_write, self.is_locked = array, owner, on_write, is_locked
        self.__array_interface__ = {
            "version": 3,
            "data": (array.__array_interface__["data"][0], is_locked),
            "typestr": f"|V{array.itemsize}",
            "shape": array.shape,
            "strides": array.strides,
        }

    def view(self) -> Array:
        return np.asarray(self).view(self.array.dtype)


def lock(array: Array, owner: Any, on_write: Callable[[Any], object]) -> Array:
    return _Memory(array, owner, on_write, True).view()


def base_of(array: Any, kind: type) -> Any:
    """The object of that class which lends a NumPy array its memory, or None."""
    found: Any = array.base if isinstance(array, np.ndarray) else None
    while found is not None and type(found) is not kind:
        found = found.obj if type(found) is memoryview else getattr(found, "base", None)
    return found


def owner_of(array: Any) -> Any:
    """Of a watched array, locked or not, or of a view of one. None for anything else."""
    return (memory := base_of(array, _Memory)) and memory.owner


def unlocked(array: Any) -> Any:
    """A writable view of a locked array or of a view of one; anything else as it is."""
    if (memory := base_of(array, _Memory)) and memory.is_locked:
        return _Memory(array, memory.owner, memory.on_write, False).view()
    return array


def for_writing(array: Any) -> Any:
    """As `unlocked`, for an array that is about to be written."""
    if memory := base_of(array, _Memory):
        memory.on_write(memory.owner)
    return unlocked(array)
