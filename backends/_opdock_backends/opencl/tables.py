"""Passes that read tables or count into one."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from opdock._declare.signature import Signature
from opdock._values.chain import MAX_COUNTERS, Chain, ChainStep, Count, Lookup
from opdock._values.info import TensorInfo
from .. import sources
from ..joining import Part
from . import views
from .chain_text import Ending, OpenCLLink
from .device_array import DeviceArray
from .passes import OpenCLPass, Queue, scalar_argument
from .program_text import DEFAULT_GROUP_SIZE, core_source, item_lanes

_FLAG = TensorInfo((1,), "uint8")
# Fewer leave room for more groups on a compute unit.
_FEW_COUNTERS = 1024
_ITEMS_PER_UNIT = 2048
# No group takes more, so that its counters need only 32 bits.
_MAX_PER_GROUP = 1 << 31


def has_tables(chain: Chain) -> bool:
    return any(type(x.link) in (Lookup, Count) for x in (*chain.steps, *chain.tails))


def _with_flag(chain: Chain) -> Chain:
    """With one more scalar, which a bad index sets; and each Lookup as a step from lookup.cl."""
    flag, values = len(chain.inputs) + len(chain.scalars), chain.values

    def moved(numbers: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(each + (each >= flag) for each in numbers)

    def step(old: ChainStep) -> ChainStep:
        if type(old.link) is not Lookup:
            return old._replace(operands=moved(old.operands))
        table, indices = (values[each] for each in old.operands)
        macros = {
            "TABLE_FORMAT": sources.format_of(table.dtype),
            "INDEX_FORMAT": sources.format_of(indices.dtype),
            "SKIPS": old.link.skips,
        }
        words = Signature("uint64", "uint64")
        part = Part(core_source("lookup.cl"), words, sources.define_lines(macros), ("size",), 3)
        link = OpenCLLink(
            part, sources.PARAM.pack(table.size, 0, 0), "lookup.cl", DEFAULT_GROUP_SIZE
        )
        return ChainStep(link, (*moved(old.operands), flag), old.out)

    steps, tails = (tuple(map(step, each)) for each in (chain.steps, chain.tails))
    return chain._replace(
        scalars=(*chain.scalars, _FLAG), steps=steps, tails=tails, stored=moved(chain.stored)
    )


class _CountingPass(OpenCLPass):
    def __init__(self, chain: Chain, session: Queue) -> None:
        ((role, (indices, number), self._counts),) = chain.tails
        macros = {
            "OD_COUNTERS": _FEW_COUNTERS if self._counts.size <= _FEW_COUNTERS else MAX_COUNTERS,
            "OD_INDEX_FORMAT": sources.format_of(chain.values[indices].dtype),
            "OD_COUNT_SIZE": self._counts.storage.itemsize,
            "OD_SKIPS": role.skips,
        }
        self._number = number - len(chain.inputs)
        ending = Ending("count.cl", sources.define_lines(macros), (indices,))
        super().__init__(chain._replace(tails=()), session, ending)

    def run(self, session: Queue, *operands: Any) -> Sequence[DeviceArray]:
        chain, count, size = self._chain, len(self._results), self._counts.size
        results = self._outs(session, operands)
        counts = operands[count] or session.empty((size,), self._counts.storage)
        inputs = operands[count + 1 : count + 1 + len(chain.inputs)]
        scalars = list(map(scalar_argument, operands[count + 1 + len(inputs) :]))
        arrays = views.fitting(session, [x.broadcast_to(chain.shape) for x in (*inputs, *results)])
        layouts, elements = [each._layout for each in arrays], math.prod(chain.shape)
        lanes = item_lanes(each.dtype.itemsize for each in layouts)
        body = (elements - elements % lanes) * views.reads_in_runs(layouts, count)
        launch = struct.pack("=QQ", body, elements) + b"".join(map(views.pack_view, layouts))
        session.fill(totals := session.empty((size + 1,), np.dtype("uint64")), 0)
        program, table = self._folds[0].program, [struct.pack("=I", size), totals._buffer]
        items = min(elements // lanes, _ITEMS_PER_UNIT * session.compute_units)
        groups = max(items // self.group_size, elements // _MAX_PER_GROUP + 1)
        name = "od_count_dense" if all(x.axes == ((elements, 1),) for x in layouts) else "od_count"
        buffers = (each._buffer for each in arrays)
        session.launch(
            program, name, groups, [*buffers, *scalars, self._argument(session, launch), *table]
        )
        delivery = (
            counts._buffer,
            views.pack_view(counts._layout),
            scalars[self._number],
            *table,
            scalars[-1],
        )
        session.launch(program, "od_deliver_counts", size // self.group_size + 1, delivery)
        for staged, result in zip(arrays[len(inputs) :], results, strict=True):
            session.copy(staged, result)
        return [*results, counts]


class TablePass:
    """As an OpenCLPass. If an index can be bad, it waits to know."""

    def __init__(self, chain: Chain, session: Queue) -> None:
        roles = [x.link for x in (*chain.steps, *chain.tails) if type(x.link) in (Lookup, Count)]
        self._may_fail = not all(each.skips for each in roles)
        self._scalars = len(chain.scalars)
        kind = _CountingPass if type(roles[-1]) is Count else OpenCLPass
        self._pass = kind(_with_flag(chain), session)

    def run(self, session: Queue, *operands: Any) -> Sequence[DeviceArray]:
        arrays, scalars = operands[: -self._scalars], operands[-self._scalars :]
        dense = (x if type(x) is not DeviceArray or x.dense else session.clone(x) for x in scalars)
        failed = session.empty(_FLAG.shape, _FLAG.storage)
        if self._may_fail:
            session.fill(failed, 0)
        results = self._pass.run(session, *arrays, *dense, failed)
        if self._may_fail and failed.numpy()[0]:
            raise IndexError("an index is out of range")
        return results
