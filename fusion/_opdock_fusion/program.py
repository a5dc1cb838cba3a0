"""Program: stages as actions on a list of arrays, built once for each distinct trace."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from opdock._base import limits
from opdock._base.errors import OutOfMemoryError
from opdock._declare.call import flatten
from opdock._values import arrays
from opdock._values.backend import Session
from opdock._values.device import Device
from opdock._values.overlap import clashes
from . import grouping
from .graph import Node, in_order
from .grouping import PlannedPass, Stage
from .passes import engine_of, function_of
from .steps import Join, Leaf, Recipe, ViewOf

Action = Callable[[list[Any]], None]


def _joins(node: Node) -> bool:
    return bool(node.engine and node.engine.executor.link)


def _base(node: Node) -> Node:
    """The node whose memory this one is a view of."""
    while isinstance(node.what, ViewOf):
        node = node.operands[0]
    return node


def _reads(stage: Stage) -> Sequence[Node]:
    return [*stage.inputs, *stage.scalars] if isinstance(stage, PlannedPass) else stage.operands


def _arrays(stage: Stage) -> Sequence[Node]:
    return stage.inputs if isinstance(stage, PlannedPass) else stage.operands


def _writes(stage: Stage) -> Sequence[Node]:
    return [*stage.stored, *stage.tails] if isinstance(stage, PlannedPass) else [stage]


def _is_new(node: Node) -> bool:
    return isinstance(node.what, Recipe | Join)


def _parts(node: Node) -> Iterator[tuple[Node, tuple[Any, ...]]]:
    """Of a join: each part, and its index in the whole."""
    if isinstance(node.what, Join) and len(node.operands) == 1:
        yield node.operands[0], (...,)
    elif isinstance(node.what, Join):
        axis, start = node.what.axis, 0
        for part in node.operands:
            stop = start + part.kind.shape[axis]
            yield part, (*[slice(None)] * axis, slice(start, stop), ...)
            start = stop


def _may_overwrite(stage: PlannedPass, result: Node, source: Node) -> bool:
    """Whether all of the pass has read an element of `source` by the time it writes `result`'s.

    A reduction may read its elements again, so nothing is written over them.
    """
    if stage.tails or result not in stage.steps:
        return False
    return not any(source in step.operands for step in stage.steps[stage.steps.index(result) + 1 :])


class Program:
    """Each array has a slot. A slot that is filled before its stage runs is that stage's `out`."""

    def __init__(self, results: Sequence[Node], inputs: int, device: Device) -> None:
        self.results = self._own_arrays(results)
        self.kinds = [node.kind for node in self.results]
        self._on_host = device.is_host
        grouping.skip_bit_views(self.results, _joins)
        self.stages = grouping.schedule(self.results, _joins, self._is_scalar)
        self.nodes = in_order(self.results)
        self.leaves = [node for node in self.nodes if isinstance(node.what, Leaf)]
        self.faults: dict[Stage, str] = {}
        self._given_back = set(self.results)
        self._slots = {node: node.source for node in self.leaves if type(node.source) is int}
        others = (x for stage in self.stages for x in (*_reads(stage), *_writes(stage)))
        fresh = dict.fromkeys(node for node in others if node not in self._slots)
        self._slots |= {node: slot for slot, node in enumerate(fresh, inputs)}
        self._constants = [node.source for node in fresh]
        self._result_slots = [self._slots[node] for node in self.results]
        self._last_read = {x: n for n, stage in enumerate(self.stages) for x in _reads(stage)}
        self._readers = collections.Counter(x for stage in self.stages for x in _reads(stage))
        self._places_in_joins = self._find_places_in_joins()
        written = (x for stage in self.stages for x in _writes(stage) if _is_new(x))
        self._too_large = [x for x in written if x.kind.info.nbytes > limits.usable_memory()]
        self._hazards: dict[int, list[tuple[int, bool]] | None] = {}
        self._bound: tuple[Any, list[Action], list[int]] | None = None

    @staticmethod
    def _own_arrays(results: Sequence[Node]) -> list[Node]:
        """A result shares no memory with an input or another result. A Join of one part copies."""
        found, taken = [], set()
        for node in results:
            base, views = _base(node), in_order([node], {_base(node)})
            repeats = any(isinstance(x.what, ViewOf) and x.what.how == "broadcast" for x in views)
            if base in taken or repeats or not _is_new(base):
                node = base = Node(Join(0, node.kind), (node,), node.kind, line=node.line)
            taken.add(base)
            found.append(node)
        return found

    def _is_scalar(self, node: Node) -> bool:
        if self._on_host:
            return not node.kind.shape
        return isinstance(node.what, Leaf) and node.what.is_number

    def _find_places_in_joins(self) -> dict[Node, tuple[Node, tuple[Any, ...]]]:
        """The parts of joins that are computed straight into their place."""
        places: dict[Node, tuple[Node, tuple[Any, ...]]] = {}
        for join in self.nodes:
            for part, index in _parts(join):
                if _is_new(part) and part not in self._given_back:
                    places.setdefault(part, (join, index))
        return places

    def prepare(self, session: Session) -> tuple[Any, list[Action], list[int]]:
        """Builds the passes. Also finds the inputs that must be on the device."""
        bound = self._bound
        if bound is None or bound[0] is not session:
            actions = [
                each
                for n, stage in enumerate(self.stages)
                for each in self._actions(n, stage, session)
            ]
            carried = [self._slots[x] for x in self.leaves if not self._is_scalar(x)]
            bound = self._bound = session, actions, carried
        return bound

    def run(self, inputs: Sequence[Any], outs: Sequence[Any] | None, session: Session) -> list[Any]:
        """`outs` are arrays or None, and lie where the program runs. So do the results."""
        bound = self._bound
        _, actions, carried = bound if bound and bound[0] is session else self.prepare(session)
        slots = [*inputs, *self._constants]
        if not self._on_host:
            for slot in carried:
                if isinstance(slots[slot], np.ndarray):
                    slots[slot] = session.constant(slots[slot])
        late = self._place_outs(slots, outs) if outs else ()
        for node in self._too_large if self._on_host else ():
            if slots[self._slots[node]] is None:
                arrays.require_memory(node.kind.info.nbytes)
        try:
            for action in actions:
                action(slots)
        except MemoryError as error:
            if isinstance(error, OutOfMemoryError):
                raise
            raise OutOfMemoryError(
                "out of memory on the host. Work on slices, or pass out=."
            ) from None
        for slot, out in late:
            session.copy(slots[slot], out)
            slots[slot] = out
        return [slots[slot] for slot in self._result_slots]

    def _place_outs(self, slots: list[Any], outs: Sequence[Any]) -> list[tuple[int, Any]]:
        """Returns those that must wait until the end, since writing them could spoil something."""
        late = []
        for place, (slot, out) in enumerate(zip(self._result_slots, outs, strict=True)):
            if out is None:
                continue
            if place not in self._hazards:
                self._hazards[place] = self._find_hazards(self.results[place])
            hazards = self._hazards[place]
            if hazards is None or any(clashes(slots[x], out, may) for x, may in hazards):
                late.append((slot, out))
            else:
                slots[slot] = out
        return late

    def _find_hazards(self, result: Node) -> list[tuple[int, bool]] | None:
        """The inputs that are read once `result` is written to, and whether each may be that very
        view. None if a stage may still refuse its data by then, or `result` is a view."""

        def lands(node: Node) -> bool:
            return node is result or (
                node in self._places_in_joins and lands(self._places_in_joins[node][0])
            )

        if not _is_new(result):
            return None
        first = next(n for n, stage in enumerate(self.stages) if any(map(lands, _writes(stage))))
        writer, *later = self.stages[first:]
        if any(isinstance(stage, Node) and stage.engine for stage in later):
            return None
        reads = [(x, False) for stage in later for x in _reads(stage)]
        if isinstance(writer, PlannedPass):
            reads += [(x, _may_overwrite(writer, result, x)) for x in _reads(writer)]
        elif not writer.engine:  # an operator's own call looks after its overlaps
            reads += [(x, False) for x in writer.operands]
        found = ((_base(x), may and _base(x) is x) for x, may in reads)
        return list({(self._slots[x], may): 0 for x, may in found if isinstance(x.what, Leaf)})

    def _allocate_joined_result(self, node: Node, session: Session, slots: list[Any]) -> Any:
        """The array of a join, or of a part that is computed into one."""
        slot = self._slots[node]
        if slots[slot] is None and node in self._places_in_joins:
            join, index = self._places_in_joins[node]
            slots[slot] = self._allocate_joined_result(join, session, slots)[index]
        elif slots[slot] is None:
            slots[slot] = session.empty(node.kind.shape, node.kind.dtype)
        return slots[slot]

    def _actions(self, number: int, stage: Stage, session: Session) -> list[Action]:
        writes, reads = _writes(stage), _reads(stage)
        joined = (
            node for node in writes if node in self._places_in_joins or isinstance(node.what, Join)
        )
        actions: list[Action] = [
            functools.partial(self._allocate_joined_result, node, session) for node in joined
        ]
        if isinstance(stage, PlannedPass):
            function, fault = function_of(stage, session)
            self.faults |= {stage: fault} if fault else {}
        else:
            function = self._function_of(stage, session)
        targets = [self._slots[node] for node in writes]
        places = targets + [self._slots[node] for node in reads]
        dead = [
            self._slots[x]
            for x in reads
            if self._last_read[x] == number and x not in self._given_back
        ]
        numbers = [n for n, x in enumerate(_arrays(stage), len(targets)) if self._is_scalar(x)]
        if numbers and not self._on_host:
            function = _with_numbers(function, session, numbers)

        def act(slots: list[Any]) -> None:
            for target, array in zip(targets, function(*[slots[x] for x in places]), strict=False):
                slots[target] = array
            for slot in dead:
                slots[slot] = None

        return [*actions, act]

    def _function_of(self, node: Node, session: Session) -> Callable[..., Any]:
        """As a pass's: it takes `out` or None and then the operands, and returns one result."""
        if isinstance(what := node.what, ViewOf):
            return lambda out, array: (what.apply(array),)
        if isinstance(what, Join):
            parts = enumerate(_parts(node))
            copies = [
                (n, index)
                for n, (part, index) in parts
                if self._places_in_joins.get(part) != (node, index)
            ]

            def join(out: Any, *operands: Any) -> Any:
                for place, index in copies:
                    session.copy(operands[place], out[index])
                return (out,)

            return join
        executor = engine_of(node).executor
        run = executor.run if self._on_host else executor.run_resident
        given = [info is not None for _, info in flatten(executor.call.inputs)]
        in_place = [may for may, present in zip(executor.may_be_out, given, strict=True) if present]
        spent = (n for n, x in enumerate(node.operands) if in_place[n] and self._is_spent(x, node))
        reused = next(spent, None)

        def call(out: Any, *operands: Any) -> Any:
            rest = iter(operands)
            out = operands[reused] if out is None and reused is not None else out
            return (run(*[next(rest) if present else None for present in given], out),)

        return call

    def _is_spent(self, operand: Node, user: Node) -> bool:
        """Whether only `user` needs this array, which could then hold its result."""
        private = (
            _is_new(operand)
            and operand not in self._given_back
            and operand not in self._places_in_joins
        )
        return private and operand.kind.info == user.kind.info and self._readers[operand] == 1


def _with_numbers(
    function: Callable[..., Any], session: Session, places: Sequence[int]
) -> Callable[..., Any]:
    """A number stays on the host, and goes to the device only for a stage that needs an array."""

    def carry(*operands: Any) -> Any:
        return function(
            *[session.constant(x) if n in places else x for n, x in enumerate(operands)]
        )

    return carry
