"""Layouts as the od_view structures that kernels take, and elementwise launches over them."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._values.device_array import DeviceArray
from ..._values.layout import Layout, layout_of
from .program_text import VIEW_AXES, item_lanes

_MAX_PERIOD, _TURNS, _WARP = 64, 8, 32


class View(NamedTuple):
    """Passes a strided array to a kernel, as two arguments: a pointer and an od_view."""

    array: DeviceArray


def fits_view(layout: Layout) -> bool:
    return len(layout.axes) <= VIEW_AXES


@functools.lru_cache(maxsize=1024)
def pack_view(layout: Layout) -> bytes:
    axes = (
        struct.pack("=QqQ", extent, stride, (2**64 - 1) // max(extent, 1))
        for extent, stride in reversed(layout.axes)
    )
    header = struct.pack("=qq", layout.offset, len(layout.axes))
    return header + b"".join(axes).ljust(24 * VIEW_AXES, b"\0")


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


def _work_items(layouts: Sequence[Layout], chunks: int) -> int:
    """Fewer than the chunks if short rows repeat, as channel means do. Each work-item then takes
    several, a whole number of those rows apart, and reads the rows once."""
    periods = [x.axes[1][0] for x in layouts if len(x.axes) == 2 and x.axes[0][1] == 0]
    if not periods or (period := math.lcm(*periods)) > _MAX_PERIOD:
        return chunks
    unit = math.lcm(period, _WARP)
    return unit * -(-chunks // (_TURNS * unit))


def _launches(layouts: Sequence[Layout], outputs: int) -> Iterator[tuple[str, int, bytes]]:
    out, packed = layouts[-1], b"".join(map(pack_view, layouts))
    lanes = item_lanes(each.dtype.itemsize for each in layouts)
    chunked = reads_in_runs(layouts, outputs)
    chunks = out.size // lanes if chunked else 0
    body = chunks * lanes
    if chunks:
        dense = all(each.axes == ((out.size, 1),) for each in layouts)
        items = chunks if dense else _work_items(layouts, chunks)
        yield "od_dense" if dense else "od_chunks", items, struct.pack("=QQ", items, body) + packed
    if body < out.size:
        yield "od_elements", out.size - body, struct.pack("=QQ", body, out.size) + packed
