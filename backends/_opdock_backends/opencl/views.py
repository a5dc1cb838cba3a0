"""Layouts as the od_view structures that kernels take, and elementwise launches over them."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from opdock._values.backend import Session
from .device_array import DeviceArray
from .layout import Layout, layout_of
from .program_text import LINE_AXES, LINE_LANES, VIEW_AXES, item_lanes

_MAX_PERIOD, _TURNS, _WARP = 64, 8, 32
# From this width on, all lanes but the last lie within the row.
_MIN_LINE = 32


class View(NamedTuple):
    """Passes a strided array to a kernel, as two arguments: a pointer and an od_view."""

    array: DeviceArray


def fits_view(layout: Layout) -> bool:
    return len(layout.axes) <= VIEW_AXES


def fitting(session: Session, arrays: Sequence[DeviceArray]) -> list[DeviceArray]:
    """With a dense copy in place of each that has too many axes."""
    return [each if fits_view(each._layout) else session.clone(each) for each in arrays]


def pack_axes(offset: int, axes: Sequence[tuple[int, int]]) -> bytes:
    packed = (
        struct.pack("=QqQ", extent, stride, (2**64 - 1) // max(extent, 1))
        for extent, stride in reversed(axes)
    )
    return struct.pack("=qq", offset, len(axes)) + b"".join(packed).ljust(24 * VIEW_AXES, b"\0")


@functools.lru_cache(maxsize=1024)
def pack_view(layout: Layout) -> bytes:
    return pack_axes(layout.offset, layout.axes)


@functools.lru_cache(maxsize=1024)
def elementwise_launches(
    layouts: tuple[Layout, ...], outputs: int = 1
) -> list[tuple[str, int, bytes]]:
    """(kernel, work-items, od_launch without its params) for each launch. The outputs are last."""
    out = layouts[-1]
    if not out.size:
        return []
    # Neighbouring work-items should write neighbouring memory.
    order = sorted(range(len(out.shape)), key=lambda axis: -abs(out.strides[axis]))
    shape = tuple(out.shape[axis] for axis in order)
    permuted = [
        layout_of(each.dtype, shape, tuple(each.strides[axis] for axis in order), each.offset)
        for each in (layout.broadcast_to(out.shape) for layout in layouts)
    ]
    return [launch for piece in _pieces(permuted) for launch in _launches(piece, outputs)]


def _pieces(layouts: Sequence[Layout]) -> Iterator[Sequence[Layout]]:
    if all(map(fits_view, layouts)):
        yield layouts
        return
    shape = layouts[0].shape
    shortest = min(range(len(shape)), key=shape.__getitem__)
    for index in range(shape[shortest]):
        key = (*(slice(None),) * shortest, index)
        yield from _pieces([layout.sliced(key) for layout in layouts])


def reads_in_runs(layouts: Sequence[Layout], outputs: int) -> bool:
    """Whether work-items can take several elements each."""
    lanes = item_lanes(each.dtype.itemsize for each in layouts)
    return all(
        len(each.axes) == 1
        or each.axes[-1][0] % lanes == 0
        or (len(each.axes) == 2 and place < len(layouts) - outputs)
        for place, each in enumerate(layouts)
    )


def _period(layout: Layout) -> int:
    """After how many elements it repeats. 0 unless it is one element or one row, broadcast."""
    (_, stride), *row = layout.axes
    return 0 if stride or len(row) > 1 else row[0][0] if row else 1


def _kernel_for(layouts: Sequence[Layout], chunks: int) -> tuple[str, int]:
    """And the number of its work-items."""
    size = layouts[-1].size
    periods = [_period(each) for each in layouts if each.axes != ((size, 1),)]
    if not periods:
        return "od_dense", chunks
    if not 0 < (period := math.lcm(*periods)) <= _MAX_PERIOD or size >= 2**32:
        return "od_chunks", chunks
    unit, turns = math.lcm(period, _WARP), _TURNS if period > 1 else 1
    return "od_repeating", unit * -(-chunks // (turns * unit))


def _joint_axes(layouts: Sequence[Layout]) -> list[tuple[int, tuple[int, ...]]]:
    """As few as suit all layouts, each with every one's stride."""
    axes: list[tuple[int, tuple[int, ...]]] = []
    for extent, *strides in zip(layouts[0].shape, *(x.strides for x in layouts), strict=True):
        if axes and axes[-1][1] == tuple(extent * each for each in strides):
            extent *= axes.pop()[0]
        axes += [(extent, tuple(strides))] if extent > 1 else []
    return axes


def _in_lines(layouts: Sequence[Layout], outputs: int) -> tuple[str, int, bytes] | None:
    """Their kernels count in 32 bits."""
    axes, lanes = _joint_axes(layouts), item_lanes(each.dtype.itemsize for each in layouts)
    if not (0 < len(axes) <= LINE_AXES and (width := axes[-1][0]) >= _MIN_LINE):
        return None
    if max(layouts[0].size, *(n * abs(each) for n, strides in axes for each in strides)) >= 2**31:
        return None
    own = [[(extent, strides[place]) for extent, strides in axes] for place in range(len(layouts))]
    has_runs = width % lanes == 0 and all(
        (step == 0 and place < len(layouts) - outputs)
        or (step == 1 and math.gcd(lanes, layout.offset, *(x for _, x in outer)) == lanes)
        for place, (layout, (*outer, (_, step))) in enumerate(zip(layouts, own, strict=True))
    )
    span = width // lanes if has_runs else -(-width // LINE_LANES)
    items = layouts[0].size // width * span
    packed = b"".join(map(pack_axes, (each.offset for each in layouts), own))
    return (
        "od_runs_of_lines" if has_runs else "od_lines",
        items,
        struct.pack("=QQ", span, items) + packed,
    )


def _launches(layouts: Sequence[Layout], outputs: int) -> Iterator[tuple[str, int, bytes]]:
    out, packed = layouts[-1], b"".join(map(pack_view, layouts))
    lanes = item_lanes(each.dtype.itemsize for each in layouts)
    chunked = reads_in_runs(layouts, outputs)
    chunks = out.size // lanes if chunked else 0
    body = chunks * lanes
    kernel, items = _kernel_for(layouts, chunks)
    repeats_rows = kernel == "od_repeating" and any(len(each.axes) > 1 for each in layouts)
    if not (kernel == "od_dense" or (repeats_rows and chunked)) and (
        launch := _in_lines(layouts, outputs)
    ):
        yield launch
        return
    if chunks:
        yield kernel, items, struct.pack("=QQ", items, body) + packed
    if body < out.size:
        yield "od_elements", out.size - body, struct.pack("=QQ", body, out.size) + packed
