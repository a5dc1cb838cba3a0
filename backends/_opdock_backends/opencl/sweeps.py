"""A Sweep as one program, in which a team of work-items takes a row through all of its chains."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from opdock._base.errors import DeviceError
from opdock._base.memo import Memo
from opdock._values.chain import Chain, ChainStep, Sweep
from opdock._values.info import Shape, TensorInfo
from opdock._values.views import squashed
from .. import sources
from ..joining import each_macro
from . import views
from .chain_text import Ending, with_sources_apart
from .device_array import DeviceArray
from .layout import Layout, layout_of
from .passes import OpenCLPass, Queue, scalar_argument
from .program_text import VIEW_AXES, item_lanes

# A member of a team takes at least so many chunks, so that joining is the smaller part.
_MIN_TURNS = 4
# On an H200, groups of twice this take a tenth longer: they wait for one another at the barriers.
_MAX_GROUP_SIZE = 128


def _merged(sweep: Sweep, shape: Shape) -> tuple[Chain, list[int], list[int], dict[int, Shape]]:
    """As one chain, whose last scalars stand for its tails' results. Then the sweep's numbers of
    that chain's inputs and of its other scalars, and for each input the shape that it stands in."""
    infos, frames, is_scalar = dict[int, TensorInfo](), dict[int, Shape](), dict[int, bool]()
    for chain, operands in zip(sweep.chains, sweep.operands, strict=True):
        for place, (number, info) in enumerate(zip(operands, chain.values, strict=False)):
            if number < sweep.inputs:
                infos[number], frames[number] = info, chain.shape
                is_scalar[number] = place >= len(chain.inputs)
    arrays, scalars = ([n for n in sorted(infos) if is_scalar[n] == kind] for kind in (False, True))
    carried = [TensorInfo((), tail.out.dtype) for chain in sweep.chains for tail in chain.tails]
    given = len(arrays) + len(scalars)
    values = [[*arrays, *scalars].index(number) for number in range(sweep.inputs)]
    steps, tails = list[ChainStep](), list[ChainStep]()
    for chain, operands in zip(sweep.chains, sweep.operands, strict=True):
        own = [values[each] for each in operands]
        for step in chain.steps:
            own.append(given + len(carried) + len(steps))
            steps.append(step._replace(operands=tuple(own[each] for each in step.operands)))
        values += [own[each] for each in chain.stored]
        for tail in chain.tails:
            values.append(given + len(tails))
            tails.append(tail._replace(operands=(own[tail.operands[0]],)))
    merged = Chain(
        shape,
        tuple(infos[each] for each in arrays),
        (*(infos[each] for each in scalars), *carried),
        tuple(steps),
        tuple(values[each] for each in sweep.stored),
        tuple(tails),
    )
    return merged, arrays, scalars, frames


def _bits(flags: Iterable[bool]) -> int:
    return sum(flag << place for place, flag in enumerate(flags))


def _phases(sweep: Sweep, singles: int) -> Iterator[tuple[int, int]]:
    """As rows.cl has them. A chain that folds and writes nothing needs none."""
    tails, first = 0, sweep.inputs
    for chain in sweep.chains:
        own = range(first, first + len(chain.results))
        written = _bits(value in own for value in sweep.stored) & ~singles
        if written or chain.tails:
            yield (1 << len(chain.tails)) - 1 << tails, written
        tails, first = tails + len(chain.tails), own.stop


@functools.lru_cache(maxsize=256)
def _spread(layout: Layout, frame: Shape, shape: Shape, rank: int) -> Layout:
    """Over the whole `shape`. It is one of a chain that has the shape `frame`."""
    own = layout.broadcast_to(frame)
    strides = own.strides if frame == shape else own.strides[:rank] + (0,) * (len(shape) - rank)
    return layout_of(own.dtype, shape, strides, own.offset)


class SweepPass(OpenCLPass):
    """Its chains have one shape, whose tails reduce all axes after the rows', or else one element
    for each row."""

    def __init__(self, sweep: Sweep, session: Queue) -> None:
        shape = max((chain.shape for chain in sweep.chains), key=math.prod)
        chain, self._arrays, self._scalars, self._frames = _merged(sweep, shape)
        self._rank, self._rows = sweep.rank, math.prod(shape[: sweep.rank])
        results = [info for each in sweep.chains for info in each.results]
        stored = [results[each - sweep.inputs] for each in sweep.stored]
        singles = _bits(info.size == self._rows for info in stored)
        # An input's last axes are those that its chain has after the rows'.
        inner = (len(self._frames[each]) - sweep.rank for each in self._arrays)
        lines = (x.shape[max(x.ndim - n, 0) :] for x, n in zip(chain.inputs, inner, strict=True))
        repeated = _bits(math.prod(each) == 1 for each in lines)
        macros = each_macro("PHASE", _phases(sweep, singles))
        macros += sources.define_lines({"OD_ROW_INPUTS": repeated, "OD_ROW_OUTPUTS": singles})
        ending = Ending("rows.cl", macros, stores_tails=False, max_group_size=_MAX_GROUP_SIZE)
        super().__init__(with_sources_apart(chain), session, ending)
        if self._folds[0].grid.large:
            raise DeviceError("a team cannot join such large states.")
        self._results = [(info.shape, info.storage) for info in stored]
        self._launches: Memo[tuple[str, int, bytes]] = Memo(8)

    def _launch_for(self, layouts: tuple[Layout, ...]) -> tuple[str, int, bytes]:
        rank, length = self._rank, layouts[0].size // self._rows
        lines = [
            (squashed(x.shape[:rank], x.strides[:rank]), squashed(x.shape[rank:], x.strides[rank:]))
            for x in layouts
        ]
        in_lines = all(len(rows) < VIEW_AXES and len(line) == 1 for rows, line in lines)
        axes = [[*rows, *line] for rows, line in lines] if in_lines else [x.axes for x in layouts]
        packed = b"".join(map(views.pack_axes, (x.offset for x in layouts), axes))
        turns = length // (item_lanes(x.dtype.itemsize for x in layouts) if in_lines else 1)
        team = min(self.group_size, 1 << max(turns // _MIN_TURNS, 1).bit_length() - 1)
        return "od_sweep_lines" if in_lines else "od_sweep_any", team, bytes(16) + packed

    def run(self, session: Queue, *operands: Any) -> Sequence[DeviceArray]:
        results, given = self._outs(session, operands), operands[len(self._results) :]
        whole = self._chain.shape, self._rank
        inputs = (_spread(given[n]._layout, self._frames[n], *whole) for n in self._arrays)
        spread = [given[n]._with(layout) for n, layout in zip(self._arrays, inputs, strict=True)]
        spread += [each._with(_spread(each._layout, each.shape, *whole)) for each in results]
        arrays = views.fitting(session, spread)
        layouts = tuple([each._layout for each in arrays])
        name, team, launch = self._launches.get(layouts, lambda: self._launch_for(layouts))
        shared = [
            *(each._buffer for each in arrays),
            *(scalar_argument(given[n]) for n in self._scalars),
            *[bytes(8)] * len(self._chain.tails),
            self._argument(session, launch),
        ]
        unsure, length = session.allocate(self._rows), layouts[0].size // self._rows
        kernels = (name, team), ("od_sweep_any", 1)
        for fold, (name, team) in zip(self._folds, kernels, strict=False):
            cuts = struct.pack("=Q3I4x", self._rows, length, team, math.isqrt(team))
            groups = -(-self._rows * team // fold.program.group_size)
            session.launch(fold.program, name, groups, [*shared, cuts, unsure])
        for place, result in enumerate(results, len(self._arrays)):
            if arrays[place] is not spread[place]:  # it had too many axes
                rows = arrays[place].reshape((self._rows, length))[:, : result.size // self._rows]
                session.copy(rows.reshape(result.shape), result)
        return results
