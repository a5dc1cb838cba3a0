"""What the OpenCL strategies share: checking the indices, and turning them into slots."""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from opdock.plugin import Call, DeviceArray, IndexOutOfRangeError, Launcher, View

from .geometry import Geometry, of_call

UINT = np.dtype("uint32")
TURNS = 4  # as in slots.cl

# Updates go in batches, in order, which bounds the scratch memory and keeps places in 32 bits.
_BATCH_SIZE = 1 << 25
_NO_FAULT = 2**32 - 1


class Batch(NamedTuple):
    geometry: Geometry
    start: int
    job: bytes
    """The `batch` structure of slots.cl."""
    slots: DeviceArray


Strategy = Callable[[Launcher, Batch, View, View], None]
"""Applies a batch, given all the updates, broadcast, and the output."""


def _slot_type(geometry: Geometry) -> np.dtype[Any]:
    return UINT if geometry.slots < 2**32 else np.dtype("uint64")


def defines(call: Call) -> dict[str, int | str]:
    geometry = of_call(call)
    slot_type = "uint" if _slot_type(geometry) == UINT else "ulong"
    return {"SLOT_TYPE": slot_type, "ROWS": geometry.width > 1}


def _resolve(launcher: Launcher, axes: list[DeviceArray], start: int) -> Batch:
    """Raises for a bad index. Its place is all that ever crosses to the host."""
    geometry, checked = of_call(launcher.call), launcher.call["out_of_range"] == "raise"
    count = min(_BATCH_SIZE, geometry.count - start)
    job = struct.pack("=4q", start, count, geometry.width, geometry.slots) + launcher.params
    slots, fault = launcher.empty(count, _slot_type(geometry)), launcher.empty((), UINT)
    if checked:
        launcher.fill(fault, _NO_FAULT)
    for axis, (index, size) in enumerate(zip(axes, geometry.addressed, strict=True)):
        code = index.dtype.itemsize * (-1 if index.dtype.kind == "i" else 1)
        groups = launcher.groups_for(-(-count // TURNS))
        launcher.launch("resolve_axis", groups, job, View(index), code, axis, size, slots, fault)
    if checked and (place := int(fault.numpy())) != _NO_FAULT:
        position = tuple(map(int, np.unravel_index(start + place, geometry.batch)))
        for axis, (index, size) in enumerate(zip(axes, geometry.addressed, strict=True)):
            if not -size <= (value := int(index[position].numpy())) < size:
                raise IndexOutOfRangeError("scatter", value, position, axis, size)
    return Batch(geometry, start, job, slots)


def run(
    strategy: Strategy,
    launcher: Launcher,
    src: DeviceArray | None,
    indices: Any,
    updates: DeviceArray,
    out: DeviceArray,
) -> None:
    """Checks every index before it touches `out`."""
    geometry = of_call(launcher.call)
    axes = [each.broadcast_to(geometry.batch) for each in geometry.per_axis(indices)]
    starts = range(0, geometry.count, _BATCH_SIZE)
    first = _resolve(launcher, axes, 0) if starts else None
    for start in starts[1:] if launcher.call["out_of_range"] == "raise" else ():
        _resolve(launcher, axes, start)
    if src is None:
        launcher.fill(out, 0)
    else:
        launcher.copy(src, out)
    spread = View(updates.broadcast_to(geometry.batch + geometry.row))
    for start in starts if out.size else ():
        batch = first if first and start == 0 else _resolve(launcher, axes, start)
        strategy(launcher, batch, spread, View(out))
