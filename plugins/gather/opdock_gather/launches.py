"""The launches of gather.cl."""

import struct
from typing import Any

import numpy as np

from opdock.plugin import DeviceArray, Indexing, Launcher, View
from .operators import indexing_of

_TURNS = 4  # as in the source
_IGNORES, _OBEYS, _SETS = range(3)  # likewise
_FLAG, _SLOT = np.dtype("uint32"), np.dtype("int64")


def _axis(indices: DeviceArray, size: int, wraps: bool) -> tuple[bytes, View]:
    """The arguments by which a kernel reads the indices of one axis."""
    signed = indices.dtype.kind == "i"
    code = indices.dtype.itemsize * (-1 if signed else 1)
    return struct.pack("=3q", code, size, size if wraps and signed else 0), View(indices)


def _box(indexing: Indexing, pieces: int) -> bytes:
    divisors = (n for extent in (indexing.count, pieces) for n in (extent, (2**64 - 1) // extent))
    return struct.pack("=5Q", indexing.layers, *divisors)


def _groups(launcher: Launcher, items: int) -> int:
    return launcher.groups_for(-(-items // _TURNS))


def run(launcher: Launcher, src: DeviceArray, indices: Any, out: DeviceArray) -> None:
    """A bad index sets a flag. The copy itself does that if `out` is new; otherwise an earlier
    pass does, and the copy then leaves `out` alone. So all the work is queued before the host
    waits for the flag, and with "skip" it never waits."""
    indexing, raises = indexing_of(launcher.call), launcher.call["out_of_range"] == "raise"
    given = indexing.per_axis(indices)
    axes = [
        _axis(each.broadcast_to(indexing.batch), size, raises)
        for each, size in zip(given, indexing.addressed, strict=True)
    ]
    count, several = indexing.count, len(axes) > 1
    fault, slots = launcher.empty((), _FLAG), launcher.empty(count * several, _SLOT)
    if raises:
        launcher.fill(fault, 0)
    own_pass = several or (raises and not (launcher.out_is_new and out.size))
    duty = _IGNORES if not raises else _OBEYS if own_pass else _SETS
    for number, axis in enumerate(axes if own_pass else [], int(several)):
        groups = _groups(launcher, count)
        launcher.launch("resolve_axis", groups, *axis, count, number, slots, raises, fault)
    if out.size:
        whole = indexing.width if src.dense and out.dense else (1, *indexing.row)[-1]
        lanes = 1 if whole % launcher.chunk_lanes else launcher.chunk_lanes
        launcher.launch(
            "copy_chunks" if lanes > 1 else "copy_elements",
            _groups(launcher, out.size // lanes),
            _box(indexing, indexing.width // lanes),
            *(_axis(slots, indexing.slots, False) if several else axes[0]),
            *(duty, fault, View(src), View(out)),
        )
    if raises and fault.numpy():
        # The host finds which index it was, and raises.
        many = isinstance(indices, tuple)
        copies = tuple(each.numpy() for each in indices) if many else indices.numpy()
        indexing.resolve("gather", copies, skip=False)
