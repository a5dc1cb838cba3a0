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
    fault: DeviceArray
    """The place of the first bad index, unless those are skipped."""


Finish = Callable[[], None]
Strategy = Callable[[Launcher, Batch, View, View], Finish]
"""Given all the updates, broadcast, and the output, it queues the work on a batch that leaves the
output alone, and returns the rest."""


def _slot_type(geometry: Geometry) -> np.dtype[Any]:
    return UINT if geometry.slots < 2**32 else np.dtype("uint64")


def stages_runs(call: Call) -> bool:
    """A CPU gains nothing from local memory, and PoCL 5.0 crashes as it compiles that kernel."""
    return call.device.kind != "cpu"


def defines(call: Call) -> dict[str, int | str]:
    geometry = of_call(call)
    slot_type = "uint" if _slot_type(geometry) == UINT else "ulong"
    return {"SLOT_TYPE": slot_type, "ROWS": geometry.width > 1, "STAGES_RUNS": stages_runs(call)}


def _resolve(launcher: Launcher, axes: list[DeviceArray], start: int) -> Batch:
    geometry = of_call(launcher.call)
    count = min(_BATCH_SIZE, geometry.count - start)
    job = struct.pack("=4q", start, count, geometry.width, geometry.slots) + launcher.params
    slots, fault = launcher.empty(count, _slot_type(geometry)), launcher.empty((), UINT)
    if launcher.call["out_of_range"] == "raise":
        launcher.fill(fault, _NO_FAULT)
    for axis, (index, size) in enumerate(zip(axes, geometry.addressed, strict=True)):
        code = index.dtype.itemsize * (-1 if index.dtype.kind == "i" else 1)
        groups = launcher.groups_for(-(-count // TURNS))
        launcher.launch("resolve_axis", groups, job, View(index), code, axis, size, slots, fault)
    return Batch(geometry, start, job, slots, fault)


def _check(batch: Batch, axes: list[DeviceArray]) -> None:
    """Raises for a bad index. Its place is all that ever crosses to the host."""
    geometry, start = batch.geometry, batch.start
    if (place := int(batch.fault.numpy())) != _NO_FAULT:
        position = tuple(map(int, np.unravel_index(start + place, geometry.batch)))
        for axis, (index, size) in enumerate(zip(axes, geometry.addressed, strict=True)):
            if not -size <= (value := int(index[position].numpy())) < size:
                raise IndexOutOfRangeError("scatter", value, position, axis, size)


def run(
    strategy: Strategy,
    launcher: Launcher,
    src: DeviceArray | None,
    indices: Any,
    updates: DeviceArray,
    out: DeviceArray,
) -> None:
    """Checks every index before it touches `out`. The check waits for the device, so all the
    work that can be is queued before it."""
    geometry = of_call(launcher.call)
    axes = [each.broadcast_to(geometry.batch) for each in geometry.per_axis(indices)]
    starts = range(0, geometry.count, _BATCH_SIZE)
    views = View(updates.broadcast_to(geometry.batch + geometry.row)), View(out)
    first = _resolve(launcher, axes, 0) if starts else None
    finish = strategy(launcher, first, *views) if first and out.size else None
    if first and launcher.call["out_of_range"] == "raise":
        _check(first, axes)
        for start in starts[1:]:
            _check(_resolve(launcher, axes, start), axes)
    if src is None:
        launcher.fill(out, 0)
    else:
        launcher.copy(src, out)
    if finish:
        finish()
        for start in starts[1:]:
            strategy(launcher, _resolve(launcher, axes, start), *views)()
