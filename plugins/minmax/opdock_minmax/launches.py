"""The launches of the OpenCL kernels. Only results cross to the host."""

import struct

import numpy as np

from opdock.plugin import Call, DeviceArray, Launcher, View
from .operators import Extremes, Locations

# Enough groups to fill a device several times over, and few enough for one group to join them.
_SPANS_PER_COMPUTE_UNIT = 16
# Room for this many locations of each extreme comes back with the counts, which saves a round trip.
_FIRST_ROOM = 128
_HEADER = 4  # LOCATIONS in the source
_LONG = np.dtype("int64")


def limits(call: Call) -> tuple[int, int]:
    low, high = call.attributes.get("limit") or (None, None)
    return call["x"].size if low is None else low, call["x"].size if high is None else high


def _find_ranges(launcher: Launcher, x: DeviceArray) -> tuple[int, int, DeviceArray]:
    """The length of a span, their number, and each one's range with room for the whole's."""
    step, size = launcher.group_size * launcher.chunk_lanes, x.size
    span = step * -(-size // (step * launcher.compute_units * _SPANS_PER_COMPUTE_UNIT))
    spans = -(-size // span)
    ranges = launcher.empty(2 * (spans + 1), x.dtype)
    launcher.launch("scan_spans", spans, View(x), size, span, launcher.params, ranges)
    return span, spans, ranges


def extremes(launcher: Launcher, x: DeviceArray) -> Extremes:
    _, spans, ranges = _find_ranges(launcher, x)
    result = launcher.empty(2, x.dtype)
    launcher.launch("join_spans", 1, ranges, spans, result)
    values = result.numpy()
    return Extremes(values[0], values[1])


def locations(launcher: Launcher, x: DeviceArray) -> Locations:
    span, spans, ranges = _find_ranges(launcher, x)
    tallies, rank = launcher.empty(2 * (spans + 1), _LONG), x.ndim
    search = View(x), x.size, span, ranges, tallies
    shape = struct.pack("=33q", rank, *x.shape, *[0] * (32 - rank))
    min_limit, max_limit = limits(launcher.call)
    min_room, max_room = min(min_limit, _FIRST_ROOM), min(max_limit, _FIRST_ROOM)
    result = launcher.empty(_HEADER + (min_room + max_room) * rank, _LONG)
    launcher.launch("join_spans", 1, ranges, spans, result)
    launcher.launch("count_spans", 2 * spans, *search)
    launcher.launch("accumulate", 2, tallies, spans, result)
    launcher.launch("locate", 2 * spans, *search, min_room, max_room, shape, result)
    words = result.numpy()

    values, (min_count, max_count) = words.view(x.dtype), words[2:_HEADER].tolist()
    min_kept, max_kept = min(min_limit, min_count), min(max_limit, max_count)
    if min_kept > min_room or max_kept > max_room:
        min_room, max_room = min_kept, max_kept
        result = launcher.empty(_HEADER + (min_room + max_room) * rank, _LONG)
        launcher.launch("locate", 2 * spans, *search, min_room, max_room, shape, result)
        words = result.numpy()
    rows = words[_HEADER:].reshape(min_room + max_room, rank)
    minima, maxima = rows[:min_kept], rows[min_room : min_room + max_kept]
    return Locations(values[0], values[1], min_count, max_count, minima, maxima)
