"""What the OpenCL strategies share: checking the indices, and turning them into slots.

Each layer has its own slots and its own run of the updates, so to a strategy the leading axes are
just more addressed ones.
"""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from opdock.plugin import Call, DeviceArray, Indexing, IndexOutOfRangeError, Launcher, View
from .geometry import of_call

UINT = np.dtype("uint32")
TURNS = 4  # as in slots.cl

# Updates go in batches, in order, which bounds the scratch memory and keeps places in 32 bits.
_BATCH_SIZE = 1 << 25
_NO_FAULT = 2**32 - 1


class Batch(NamedTuple):
    geometry: Indexing
    slot_count: int
    """In all layers."""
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


def _slot_type(geometry: Indexing) -> np.dtype[Any]:
    return UINT if geometry.layers * geometry.slots < 2**32 else np.dtype("uint64")


def stages_runs(call: Call) -> bool:
    """A CPU gains nothing from local memory, and PoCL 5.0 crashes as it compiles that kernel."""
    return call.device.kind != "cpu"


def defines(call: Call) -> dict[str, int | str]:
    geometry = of_call(call)
    slot_type = "uint" if _slot_type(geometry) == UINT else "ulong"
    return {"SLOT_TYPE": slot_type, "ROWS": geometry.width > 1, "STAGES_RUNS": stages_runs(call)}


def _resolve(launcher: Launcher, axes: list[DeviceArray], start: int) -> Batch:
    geometry = of_call(launcher.call)
    count, slot_count = min(_BATCH_SIZE, axes[0].size - start), geometry.layers * geometry.slots
    job = struct.pack("=4q", start, count, geometry.width, slot_count) + launcher.params
    per_layer = geometry.count if geometry.layers > 1 else 0
    divisor = per_layer, struct.pack("=Q", (2**64 - 1) // geometry.count)
    slots, fault = launcher.empty(count, _slot_type(geometry)), launcher.empty((), UINT)
    if launcher.call["out_of_range"] == "raise":
        launcher.fill(fault, _NO_FAULT)
    for axis, (index, size) in enumerate(zip(axes, geometry.addressed, strict=True)):
        code = index.dtype.itemsize * (-1 if index.dtype.kind == "i" else 1)
        groups = launcher.groups_for(-(-count // TURNS))
        reading = View(index), code, axis, size, *divisor
        launcher.launch("resolve_axis", groups, job, *reading, slots, fault)
    return Batch(geometry, slot_count, start, job, slots, fault)


def _check(batch: Batch, axes: list[DeviceArray]) -> None:
    """Raises for a bad index. Its place is all that ever crosses to the host, and the first
    lies in the first layer."""
    geometry, start = batch.geometry, batch.start
    if (place := int(batch.fault.numpy())) != _NO_FAULT:
        position = tuple(map(int, np.unravel_index(start + place, geometry.batch)))
        in_first_layer = (0, *position) if geometry.layers > 1 else position
        pairs = zip(axes, geometry.addressed, strict=True)
        for axis, (index, size) in enumerate(pairs, geometry.axis):
            if not -size <= (value := int(index[in_first_layer].numpy())) < size:
                raise IndexOutOfRangeError("scatter", value, position, axis, size)


def check_from(first: int, launcher: Launcher, axes: list[DeviceArray]) -> None:
    """Raises for the first bad index in the batches from this update on."""
    for start in range(first, of_call(launcher.call).count, _BATCH_SIZE):
        _check(_resolve(launcher, axes, start), axes)


def start_from(launcher: Launcher, src: DeviceArray | None, out: DeviceArray) -> None:
    if src is None:
        launcher.fill(out, 0)
    else:
        launcher.copy(src, out)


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
    layered = (geometry.layers, *geometry.batch) if geometry.layers > 1 else geometry.batch
    axes = [each.broadcast_to(layered) for each in geometry.per_axis(indices)]
    starts = range(0, axes[0].size, _BATCH_SIZE)
    views = View(updates.broadcast_to(geometry.shape)), View(out)
    first = _resolve(launcher, axes, 0) if starts else None
    finish = strategy(launcher, first, *views) if first and out.size else None
    if first and launcher.call["out_of_range"] == "raise":
        _check(first, axes)
        check_from(_BATCH_SIZE, launcher, axes)
    start_from(launcher, src, out)
    if finish:
        finish()
        for start in starts[1:]:
            strategy(launcher, _resolve(launcher, axes, start), *views)()
