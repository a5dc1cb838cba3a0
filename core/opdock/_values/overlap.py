"""Which arrays share memory, and which can be written to."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import watched
from .backend import Resident
from .dtypes import Array

# Exact overlap is NP-complete. Views that need more work than this count as overlapping.
_MAX_OVERLAP_WORK = 100_000


def overlap(a: Array, b: Array) -> bool:
    try:
        return bool(np.shares_memory(a, b, max_work=_MAX_OVERLAP_WORK))  # type: ignore[arg-type]
    except (np.exceptions.TooHardError, OverflowError):
        return True


def same_view(a: Array, b: Array) -> bool:
    return (
        a.__array_interface__["data"][0] == b.__array_interface__["data"][0]
        and (a.shape, a.dtype) == (b.shape, b.dtype)
        and all(n == 1 or s == t for n, s, t in zip(a.shape, a.strides, b.strides, strict=True))
    )


def _overlaps_itself(array: Array) -> bool:
    """Two elements that coincide first differ on some axis; by translation, from index 0 on it."""
    if array.flags.c_contiguous or array.flags.f_contiguous:
        return False
    rests = (array[(0,) * axis] for axis in range(array.ndim))
    return any(overlap(rest[:1], rest[1:]) for rest in rests)


def clashes(array: Any, out: Any, may_be_out: bool) -> bool:
    """Whether writing `out` could change `array` before it is read."""
    if isinstance(array, Resident) and isinstance(out, Resident):
        return array._clashes(out, may_be_out)
    on_host = isinstance(array, np.ndarray) and isinstance(out, np.ndarray)
    if not (on_host and np.may_share_memory(array, out)):
        return False
    return not (may_be_out and same_view(array, out)) and overlap(array, out)


def why_unwritable(array: Array | Resident) -> str | None:
    if isinstance(array, Resident):
        writable, array = array._writable, array._addresses()
    else:
        writable = array.flags.writeable or watched.unlocked(array) is not array
    if not writable:
        return "is read-only"
    return "overlaps itself, as a broadcast view does" if _overlaps_itself(array) else None
