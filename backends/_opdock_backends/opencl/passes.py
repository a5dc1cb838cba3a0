"""A Chain as the launches of one program. An operator by itself is the shortest chain."""

from __future__ import annotations

import struct
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from opdock._base.memo import Memo
from opdock._declare.signature import Signature
from opdock._values.backend import Session
from opdock._values.chain import Chain, ChainStep
from opdock._values.info import TensorInfo
from .. import sources
from ..joining import Part
from . import folding, views
from .chain_text import Ending, OpenCLLink, chain_text, form_of
from .device_array import DeviceArray
from .layout import Layout
from .program_text import DEFAULT_GROUP_SIZE, VIEW_AXES, core_source

if TYPE_CHECKING:
    from .program import Program

_GUARANTEED_ARGUMENT_BYTES = 1024
_VIEW_BYTES = 16 + 24 * VIEW_AXES


class Queue(Session, Protocol):
    """As in session.py, which builds passes in turn."""

    compute_units: int

    def allocate(self, nbytes: int) -> Any: ...
    def buffer_of(self, data: bytes) -> Any: ...
    def program(self, text: str, group_size: int, label: str) -> Program: ...
    def launch(
        self, program: Program, name: str, groups: int, arguments: Sequence[Any]
    ) -> None: ...


class _Fold(NamedTuple):
    program: Program
    state_size: int
    grid: folding.Grid


class _Plan(NamedTuple):
    order: folding.Order
    layouts: list[Layout]
    launch: bytes | None
    """None if a layout has too many axes."""
    kernels: list[tuple[Program, str, int, bytes]]
    scratch: int


_facts: weakref.WeakKeyDictionary[Program, list[int]] = weakref.WeakKeyDictionary()


def _describe(session: Queue, program: Program) -> list[int]:
    if program not in _facts:
        facts = session.empty((3,), np.dtype("int64"))
        session.launch(program, "od_describe", 1, [facts._buffer])
        _facts[program] = facts.numpy().tolist()
    return _facts[program]


def scalar_argument(number: Any) -> Any:
    """Its bytes, or the buffer of a dense table."""
    if type(number) is DeviceArray:
        return number._buffer
    return (number if number.dtype.isnative else number.byteswap()).tobytes().ljust(8, b"\0")


class OpenCLPass:
    """Built for a session, which `run` takes before the arguments that Chain describes."""

    def __init__(self, chain: Chain, session: Queue, ending: Ending | None = None) -> None:
        ending = ending or Ending("reduce.cl" if chain.tails else "elementwise.cl")
        self._chain = chain
        self._results = [(info.shape, info.storage) for info in chain.results]
        steps = (*chain.steps, *chain.tails)
        group_size = min((step.link.group_size for step in steps), default=DEFAULT_GROUP_SIZE)
        group_size = min(group_size, ending.max_group_size or group_size)
        self._params = b"".join(step.link.params for step in steps)
        arrays = len(chain.inputs) + len(self._results)
        arguments = 8 * (arrays + len(chain.scalars)) + 96 + _VIEW_BYTES * arrays
        self._in_buffer = arguments + len(self._params) > _GUARANTEED_ARGUMENT_BYTES
        self._uploaded: Memo[Any] = Memo(8)
        self._plans: Memo[_Plan] = Memo(8)
        form, macros = form_of(chain, ending), "#define OD_LAUNCH_IN_BUFFER\n" * self._in_buffer
        label = " and ".join(dict.fromkeys(step.link.label for step in steps))
        self._folds: list[_Fold] = []
        for second in (False, True):
            text = chain_text(form, macros, second)
            program = session.program(text, group_size, label)
            size, large, may_ask = _describe(session, program) if chain.tails else (0, 0, 0)
            grid = folding.Grid(program.group_size, session.compute_units, bool(large), second)
            self._folds.append(_Fold(program, size, grid))
            if not may_ask:
                break
        self.group_size = self._folds[0].program.group_size
        self._asks_again = len(self._folds) > 1

    def _outs(self, session: Queue, operands: Sequence[Any]) -> list[DeviceArray]:
        return [
            operands[place] or session.empty(shape, storage)
            for place, (shape, storage) in enumerate(self._results)
        ]

    def run(self, session: Queue, *operands: Any) -> Sequence[DeviceArray]:
        count, results = len(self._results), self._outs(session, operands)
        inputs = operands[count : count + len(self._chain.inputs)]
        scalars = list(map(scalar_argument, operands[count + len(inputs) :]))
        (self._reduce if self._chain.tails else self.map)(session, [*inputs, *results], scalars)
        return results

    def _argument(self, session: Queue, launch: bytes) -> Any:
        if not self._in_buffer:
            return launch + self._params
        return self._uploaded.get(launch, lambda: session.buffer_of(launch + self._params))

    def map(
        self, session: Queue, arrays: Sequence[DeviceArray], scalars: Sequence[Any] = ()
    ) -> None:
        """Without tails, on the inputs and then the results. They may have any one shape."""
        program, layouts = self._folds[0].program, tuple([each._layout for each in arrays])
        buffers = [each._buffer for each in arrays]
        for name, items, launch in views.elementwise_launches(layouts, len(self._results)):
            arguments = [*buffers, *scalars, self._argument(session, launch)]
            session.launch(program, name, -(-items // program.group_size), arguments)

    def _ordered(self, layouts: tuple[Layout, ...]) -> tuple[folding.Order, list[Layout]]:
        chain = self._chain
        leader = max(layouts[: len(chain.inputs)], key=lambda each: each.size)
        order = folding.order_of(leader, chain.shape, chain.axes, chain.positions)
        kept = [axis for axis in range(len(chain.shape)) if axis not in chain.axes]
        found = [
            folding.permuted(each.broadcast_to(chain.shape), order.axes)
            for each in layouts[: -len(chain.tails)]
        ]
        for each in layouts[-len(chain.tails) :]:
            dropped = len(each.shape) < len(chain.shape)
            found.append(
                folding.permuted(each, [kept.index(n) if dropped else n for n in order.kept])
            )
        return order, found

    def _plan(self, layouts: tuple[Layout, ...]) -> _Plan:
        return self._cut(*self._ordered(layouts))

    def _cut(self, order: folding.Order, layouts: list[Layout]) -> _Plan:
        if not order.outer * order.inner or not all(map(views.fits_view, layouts)):
            return _Plan(order, layouts, None, [], 0)
        operands, stored = tuple(layouts[: -len(self._chain.tails)]), len(self._chain.stored)
        kernels, scratch = [], 0
        for program, state_size, grid in self._folds:
            found, states = folding.launches(order, operands, stored, grid)
            kernels += [(program, *each) for each in found]
            scratch = max(scratch, states * state_size)
        launch = struct.pack("=QQ", 0, 0) + b"".join(map(views.pack_view, layouts))
        return _Plan(order, layouts, launch, kernels, scratch)

    def _reduce(self, session: Queue, arrays: list[DeviceArray], scalars: list[Any]) -> None:
        chain = self._chain
        given = tuple([each._layout for each in arrays])
        plan = self._plans.find(given) or self._plans.get(given, lambda: self._plan(given))
        outputs = plan.order.outer * plan.order.inner
        if not outputs:
            return
        staged: list[tuple[DeviceArray, DeviceArray]] = []
        if not plan.launch:  # too many axes: those arrays go through dense copies in the new order
            arrays = [each._with(layout) for each, layout in zip(arrays, plan.layouts, strict=True)]
            for place, array in enumerate(arrays):
                if not views.fits_view(array._layout):
                    arrays[place] = session.clone(array)
                    staged += [(arrays[place], array)] * (place >= len(chain.inputs))
            plan = self._cut(plan.order, [each._layout for each in arrays])

        buffers, tails = [each._buffer for each in arrays], len(chain.tails)
        partials = session.allocate(plan.scratch) if plan.scratch else None
        unsure = session.allocate(outputs) if self._asks_again else None
        shared = [
            *buffers[:-tails],
            *scalars,
            self._argument(session, plan.launch or b""),
            *buffers[-tails:],
        ]
        for program, name, groups, cuts in plan.kernels:
            session.launch(program, name, groups, [*shared, cuts, partials, unsure])
        for source, target in staged:
            session.copy(source, target)


def copier(session: Queue, item_size: int) -> OpenCLPass:
    """Its `map` copies elements of this size between layouts."""
    info = TensorInfo((), f"uint{item_size * 8}")
    part = Part(core_source("copy.cl"), Signature(info.dtype, info.dtype), "", (), 1)
    link = OpenCLLink(part, bytes(sources.PARAM.size), "copy.cl", DEFAULT_GROUP_SIZE)
    return OpenCLPass(
        Chain((), (info,), steps=(ChainStep(link, (0,), info),), stored=(1,)), session
    )
