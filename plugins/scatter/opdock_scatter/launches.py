"""The launches of the OpenCL strategies. Only a bad index's place ever crosses to the host."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opdock.plugin import Call, DeviceArray, IndexOutOfRangeError, Launcher, View

from .geometry import Geometry, of_call

# Updates go in batches, in order, which bounds the scratch memory and keeps places in 32 bits.
_BATCH = 1 << 25
_NO_FAULT = 2**32 - 1
_UINT = np.dtype("uint32")
# Atomics stop queueing once they spread over about this many words.
_UNCROWDED_WORDS = 1 << 17
_SPANS_PER_COMPUTE_UNIT = 8
_CHUNK_BYTES = 16
# As in the sources.
_DIGIT_BITS, _SHARE, _WINDOW, _LONG_RUN = 5, 16, 8, 256


def _slot_type(geometry: Geometry) -> np.dtype[Any]:
    return _UINT if geometry.slots < 2**32 else np.dtype("uint64")


def defines(call: Call) -> dict[str, int | str]:
    geometry = of_call(call)
    return {
        "SLOT_TYPE": "uint" if _slot_type(geometry) == _UINT else "ulong",
        "ROWS": geometry.width > 1,
    }


def _resolve(launcher: Launcher, axes: list[DeviceArray], start: int) -> DeviceArray:
    """The slots of the batch that starts at `start`. Raises for a bad index."""
    geometry, checked = of_call(launcher.call), launcher.call["out_of_range"] == "raise"
    slots = launcher.empty(min(_BATCH, geometry.count - start), _slot_type(geometry))
    fault = launcher.empty((), _UINT)
    if checked:
        launcher.fill(fault, _NO_FAULT)
    for axis, (index, size) in enumerate(zip(axes, geometry.addressed, strict=True)):
        code = index.dtype.itemsize * (-1 if index.dtype.kind == "i" else 1)
        arguments = (
            View(index),
            code,
            axis,
            size,
            start,
            slots.size,
            geometry.slots,
            launcher.params,
        )
        launcher.launch("resolve_axis", launcher.groups_for(slots.size), *arguments, slots, fault)
    if checked and (place := int(fault.numpy())) != _NO_FAULT:
        position = tuple(map(int, np.unravel_index(start + place, geometry.batch)))
        for axis, (index, size) in enumerate(zip(axes, geometry.addressed, strict=True)):
            if not -size <= (value := int(index[position].numpy())) < size:
                raise IndexOutOfRangeError("scatter", value, position, axis, size)
    return slots


def _batches(
    launcher: Launcher, src: DeviceArray | None, indices: Any, out: DeviceArray
) -> Iterator[tuple[int, DeviceArray]]:
    """Checks all indices, then fills `out` from `src`, then gives each batch's start and slots."""
    geometry = of_call(launcher.call)
    axes = [each.broadcast_to(geometry.batch) for each in geometry.per_axis(indices)]
    starts = range(0, geometry.count, _BATCH)
    first = _resolve(launcher, axes, 0) if starts else None
    for start in starts[1:] if launcher.call["out_of_range"] == "raise" else ():
        _resolve(launcher, axes, start)
    if src is None:
        launcher.fill(out, 0)
    else:
        launcher.copy(src, out)
    for start in starts if out.size else ():
        yield start, first if first and start == 0 else _resolve(launcher, axes, start)


def _spread(geometry: Geometry, updates: DeviceArray) -> View:
    return View(updates.broadcast_to(geometry.batch + geometry.row))


def by_atomics(
    launcher: Launcher,
    src: DeviceArray | None,
    indices: Any,
    updates: DeviceArray,
    out: DeviceArray,
) -> None:
    geometry = of_call(launcher.call)
    for start, slots in _batches(launcher, src, indices, out):
        batch = slots, start, slots.size, geometry.width, geometry.slots
        groups = launcher.groups_for(slots.size * geometry.width)
        launcher.launch(
            "apply_atomics", groups, *batch, _spread(geometry, updates), View(out), launcher.params
        )


def by_last_update(
    launcher: Launcher,
    src: DeviceArray | None,
    indices: Any,
    updates: DeviceArray,
    out: DeviceArray,
) -> None:
    geometry = of_call(launcher.call)
    for start, slots in _batches(launcher, src, indices, out):
        words = min(_UNCROWDED_WORDS, slots.size // 16) // out.size
        copies = 1 << max(min(words, 256).bit_length() - 1, 0)
        table = launcher.empty(copies * geometry.slots, _UINT)
        launcher.fill(table, 0)
        launcher.launch(
            "claim_slots",
            launcher.groups_for(slots.size),
            slots,
            slots.size,
            geometry.slots,
            copies,
            table,
        )
        claims = table, geometry.slots, copies, start, geometry.width
        launcher.launch(
            "apply_claims",
            launcher.groups_for(out.size),
            *claims,
            _spread(geometry, updates),
            View(out),
        )


def _sort(
    launcher: Launcher, slots: DeviceArray, payloads: DeviceArray, highest: int
) -> tuple[DeviceArray, DeviceArray]:
    count, tile = slots.size, _SHARE * launcher.group_size
    span = tile * -(-count // (tile * launcher.compute_units * _SPANS_PER_COMPUTE_UNIT))
    spans, digits = -(-count // span), 1 << _DIGIT_BITS
    tallies = launcher.empty(digits * (spans + 1), _UINT)
    for shift in range(0, highest.bit_length(), _DIGIT_BITS):
        targets = launcher.empty(count, slots.dtype), launcher.empty(count, payloads.dtype)
        launcher.launch("count_digits", spans, slots, count, span, shift, tallies)
        launcher.launch("accumulate_digits", digits, tallies, spans)
        launcher.launch("reorder", spans, slots, payloads, count, span, shift, tallies, *targets)
        slots, payloads = targets
    return slots, payloads


def by_sorting(
    launcher: Launcher,
    src: DeviceArray | None,
    indices: Any,
    updates: DeviceArray,
    out: DeviceArray,
) -> None:
    geometry, params = of_call(launcher.call), launcher.params
    width, dropped, spread = geometry.width, geometry.slots, _spread(geometry, updates)
    highest = dropped if launcher.call["out_of_range"] == "skip" else dropped - 1
    for start, slots in _batches(launcher, src, indices, out):
        count, payloads = slots.size, spread.array
        if width > 1 or start or not payloads.dense:
            payloads = launcher.empty(count, _UINT if width > 1 else out.dtype)
            launcher.launch(
                "load_payloads", launcher.groups_for(count), spread, start, count, payloads
            )
        runs = *_sort(launcher, slots, payloads, highest), count
        windows = -(-count // _WINDOW)
        if width > 1:
            chunk = _CHUNK_BYTES // out.dtype.itemsize
            lanes = 1 if width % chunk else chunk
            groups = launcher.groups_for(windows * (width // lanes))
            launcher.launch(
                "fold_rows", groups, *runs, start, width, lanes, dropped, spread, View(out), params
            )
        else:
            most = min(count // (_LONG_RUN + 1), geometry.slots)
            long_runs = launcher.empty(1 + most, _UINT)
            launcher.fill(long_runs, 0)
            launcher.launch(
                "fold_runs",
                launcher.groups_for(windows),
                *runs,
                dropped,
                View(out),
                params,
                long_runs,
            )
            launcher.launch("fold_long_runs", most, *runs, View(out), params, long_runs)
