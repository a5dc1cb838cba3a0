"""How the work of a reduction is cut for the kernels of reduce.cl."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

from opdock._values.info import Shape
from .layout import Layout, layout_of
from .program_text import item_lanes
from .views import reads_in_runs

# Work-items for each compute unit: enough loads in flight, and few states to join afterwards.
_ALONG_ITEMS = 2048
_ACROSS_ITEMS = 768
_LARGE_ITEMS = 256
# A worker takes at least this many turns, so that joining is the smaller part.
_MIN_TURNS = 4
# Where outputs are many a team is small, but its loads still fill whole lines of the cache.
_MIN_TEAM = 8


class Order(NamedTuple):
    """The axes, as the outer, the reduced and the inner ones."""

    axes: tuple[int, ...]
    kept: tuple[int, ...]
    outer: int
    reduced: int
    inner: int


class Grid(NamedTuple):
    """What the cuts depend on, of a program and its device."""

    group_size: int
    compute_units: int
    large: bool
    second: bool


class Launches(NamedTuple):
    kernels: list[tuple[str, int, bytes]]
    """(name, groups, od_cuts)"""
    partials: int


def order_of(leader: Layout, shape: Shape, reduced: Sequence[int], positions: bool) -> Order:
    """As in native/extension/reduce_source.c, by the order in memory of the largest input."""
    strides = leader.broadcast_to(shape).strides
    wide = (axis for axis, extent in enumerate(shape) if extent != 1)
    by_memory = sorted(wide, key=lambda axis: -abs(strides[axis]) or -math.inf)
    split = max((place + 1 for place, axis in enumerate(by_memory) if axis in reduced), default=0)
    outer = [axis for axis in by_memory[:split] if axis not in reduced]
    folded, inner = [axis for axis in by_memory if axis in reduced], by_memory[split:]
    groups = outer, sorted(folded) if positions else folded, inner
    extents = (math.prod(shape[axis] for axis in group) for group in groups)
    return Order((*outer, *groups[1], *inner), (*outer, *inner), *extents)


def permuted(layout: Layout, axes: Sequence[int]) -> Layout:
    """Without the other axes, which have one element."""
    shape, strides = (tuple(each[axis] for axis in axes) for each in (layout.shape, layout.strides))
    return layout_of(layout.dtype, shape, strides, layout.offset)


def _power_of_two(at_most: int) -> int:
    return 1 << (max(at_most, 1).bit_length() - 1)


def launches(order: Order, layouts: tuple[Layout, ...], outputs: int, grid: Grid) -> Launches:
    """`layouts` are the inputs and then the elementwise outputs, in this order of axes."""
    _, _, outer, reduced, inner = order
    lanes, units = item_lanes(each.dtype.itemsize for each in layouts), outer * inner
    dense = all(x.axes == ((x.size, 1),) and x.offset % lanes == 0 for x in layouts)
    runs = reads_in_runs(layouts, outputs) * (1 + dense)
    plain, team = not (grid.large or grid.second), 1
    if plain and inner == 1 and reduced >= 2 * _MIN_TURNS:
        runs *= outer == 1 or reduced % lanes == 0
        kernel, wanted = "od_fold_along_dense" if runs == 2 else "od_fold_along", _ALONG_ITEMS
        turns = reduced // (lanes if runs else 1)
        needed = max(_MIN_TEAM, 2 * wanted * grid.compute_units // units)
        team = min(grid.group_size, _power_of_two(min(turns // _MIN_TURNS, needed)))
        items, turns = units * team, turns // team
    elif plain and runs and inner % lanes == 0:
        kernel, wanted, items, turns = "od_fold_across", _ACROSS_ITEMS, units // lanes, reduced
    else:
        kernel, wanted = "od_fold_alone", _ACROSS_ITEMS if plain else _LARGE_ITEMS
        items, turns = units, reduced
    slices = max(1, min(wanted * grid.compute_units // items, turns // _MIN_TURNS))

    is_linear = reduced > 1 and len(order.axes) == len(order.kept) + 1

    def launch(name: str, work_items: int, members: int) -> tuple[str, int, bytes]:
        reciprocals = (2**64 - 1) // inner, (2**64 - 1) // slices
        cuts = struct.pack(
            "=9Q", outer, reduced, inner, slices, members, *reciprocals, runs, is_linear
        )
        return name, -(-work_items // grid.group_size), cuts

    if kernel == "od_fold_alone":  # it loops, and a second fold mostly finds nothing to do
        items = min(items, 4 * _ALONG_ITEMS * grid.compute_units)
    found = [launch(kernel, items * slices, team)]
    if slices > 1:
        joiners = min(grid.group_size, _power_of_two(slices // _MIN_TURNS))
        found.append(launch("od_join_slices", units * joiners, joiners))
    return Launches(found, units * slices if slices > 1 else 0)
