"""The launches of histogram.cl: the atomic strategy for single elements along one axis."""

import struct
from typing import Any

import numpy as np

from opdock.plugin import Call, DeviceArray, Launcher, View
from . import batches, launches
from .geometry import of_call

_LOCAL_BYTES = 1 << 14
_CACHED_COUNTERS = 2048
# A slot has at most as many counters as local memory has banks.
_MAX_SPREAD = 5
_LOADS = 4
_GROUPS_PER_COMPUTE_UNIT = 8
# A work-item takes at least this many updates, so that its counters are the smaller part.
_MIN_TURNS = 16
# From this many updates for each slot, a table costs less than reading the indices twice.
_UPDATES_PER_TABLE_SLOT = 4


def _serves(call: Call) -> bool:
    geometry = of_call(call)
    single = len(geometry.addressed) == geometry.layers == geometry.width == 1
    return single and geometry.count > 0 and 0 < geometry.slots < 2**31


def _counts(call: Call) -> bool:
    return call["reduce"] in ("add", "sub") and call["updates"].size == 1


def _counters(call: Call) -> int:
    """How many fit in local memory."""
    return _LOCAL_BYTES // (4 if _counts(call) else np.dtype(call.dtype).itemsize)


def defines(call: Call) -> dict[str, int | str]:
    if not _serves(call):
        return batches.defines(call)
    indices = call["indices"]
    index = (indices[0] if isinstance(indices, tuple) else indices).storage
    name = {1: "char", 2: "short", 4: "int", 8: "long"}[index.itemsize]
    caches = of_call(call).slots > _counters(call)
    return {
        **batches.defines(call),
        "INDEX_TYPE": "u" * (index.kind == "u") + name,
        "INDEX_BYTES": index.itemsize,
        "COUNTS": _counts(call),
        "CACHES": caches,
        "COUNTERS": _CACHED_COUNTERS if caches else _counters(call),
        "LOADS": _LOADS,
    }


def run(
    launcher: Launcher,
    src: DeviceArray | None,
    indices: Any,
    updates: DeviceArray,
    out: DeviceArray,
) -> None:
    """A bad index sets a flag, and what would then touch a caller's `out` obeys it on the device.
    So in place or into a new `out`, the host waits only at the end, and never if none can raise."""
    call = launcher.call
    if not _serves(call):
        batches.run(launches.by_atomics, launcher, src, indices, updates, out)
        return
    geometry = of_call(call)
    (index,) = geometry.per_axis(indices)
    count, size = index.size, out.size
    # No byte is out of range of 256 slots, for one.
    may_be_bad = size < 1 << 8 * index.dtype.itemsize - (index.dtype.kind == "i")
    raises = may_be_bad and call["out_of_range"] == "raise"
    spread = min(max((_counters(call) // size).bit_length() - 1, 0), _MAX_SPREAD)
    job = struct.pack("=3q", count, size, spread) + launcher.params
    most = max(launcher.compute_units * _GROUPS_PER_COMPUTE_UNIT, count >> 30)
    groups = min(launcher.groups_for(-(-count // _MIN_TURNS)), most)
    reading = job, View(index), View(updates.broadcast_to(geometry.shape))
    fault = launcher.empty((), batches.UINT)
    if raises:
        launcher.fill(fault, 0)

    def check() -> None:
        if raises and fault.numpy():
            batches.check_from(0, launcher, [index])

    guarded, table = raises and not launcher.out_is_new, None
    if guarded and size * _UPDATES_PER_TABLE_SLOT <= count:
        table = launcher.empty(size, out.dtype)
        launcher.fill(table, launches.neutral(call["reduce"], out.dtype))
        launcher.launch("accumulate", groups, *reading, False, fault, View(table))
    elif guarded:
        launcher.launch("check_indices", groups, job, View(index), fault)
    if src is not out:
        if guarded:
            check()
        batches.start_from(launcher, src, out)
    if table is None:
        launcher.launch("accumulate", groups, *reading, guarded, fault, View(out))
    else:
        launcher.launch("merge_table", launcher.groups_for(size), job, table, fault, View(out))
    if src is out or not guarded:
        check()
