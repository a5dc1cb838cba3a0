"""Program: the stages that compute some values, as actions on a list of arrays."""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from opdock._declare.call import flatten
from opdock._values.backend import Session
from opdock._values.info import TensorInfo, known_info
from opdock._values.overlap import clashes
from . import grouping
from .graph import Graph, Node, in_order, push_views
from .grouping import PlannedPass, Stage
from .passes import engine_of, function_of
from .steps import NUMBER, Context, Join, Recipe, View, join_of

Action = tuple[Callable[..., Sequence[Any]], tuple[int, ...], tuple[int, ...], tuple[int, ...]]
"""A function, and the slots that it takes, that get its results, and that are then emptied."""


def _joins(node: Node) -> bool:
    return bool(node.engine and node.engine.executor.link)


def _base(node: Node) -> Node:
    """The node whose memory this one is a view of."""
    return _base(node.operands[0]) if node.is_a(View) else node


def _reads(stage: Stage) -> Sequence[Node]:
    return [*stage.inputs, *stage.scalars] if isinstance(stage, PlannedPass) else stage.operands


def writes(stage: Stage) -> Sequence[Node]:
    return [*stage.stored, *stage.tails] if isinstance(stage, PlannedPass) else [stage]


def _parts(node: Node, info: Callable[[Node], TensorInfo]) -> Iterator[tuple[Node, Any]]:
    """Of a join: each part, and its index in the whole."""
    start = 0
    for part in node.operands if node.operands[1:] else ():
        stop = start + info(part).shape[node.what.axis]
        yield part, (*[slice(None)] * node.what.axis, slice(start, stop), ...)
        start = stop
    yield from [] if node.operands[1:] else [(node.operands[0], ...)]


class Program:
    """Each array has a slot, and the inputs come first. A slot that is filled before its stage
    runs is that stage's `out`."""

    def __init__(self, context: Context, steps: Any, roots: Any, lengths: Sequence[int]) -> None:
        self._context, self.lengths, self._on_host = context, lengths, context.device.is_host
        graph, inputs = Graph(context), sum(not operands for _, _, operands in steps)
        self.results: list[Node] = []
        nodes = push_views(context, graph.read(steps, roots, range(inputs)))
        for node, root in zip(nodes, roots, strict=True):
            # Each result has an array of its own. A Join of one part copies.
            is_own = isinstance(node.what, Recipe | Join) and node not in self.results
            self.results.append(
                node if is_own else Node(join_of(0), (node,), node.info, line=root.line)
            )
        grouping.skip_bit_views(self.results, _joins)
        self.stages = grouping.Scheduler(self.results, _joins, self.is_scalar).run()
        self.nodes, self.faults = in_order(self.results), dict[Stage, str | None]()
        self._passes: dict[Any, Any] = {}
        # Its key has the addresses of these, which must not be reused while it is in use.
        self._kept = [(what, value.quant) for value, what, _ in steps]
        self._has_inlined = graph.has_inlined
        self.transposes = any(x.is_a(View) and x.what.how == "transpose" for x in self.nodes)
        self.slots = {node: node.source for node in self.nodes if type(node.source) is int}
        others = (x for stage in self.stages for x in (*_reads(stage), *writes(stage)))
        fresh = dict.fromkeys(node for node in others if node not in self.slots)
        self.slots |= {node: slot for slot, node in enumerate(fresh, inputs)}
        self.constants = [node.source for node in fresh]
        self.result_slots = self._slots_of(self.results)
        self._last_read = {x: n for n, stage in enumerate(self.stages) for x in _reads(stage)}
        self._readers = collections.Counter(x for stage in self.stages for x in _reads(stage))
        self.placed: dict[Node, Node] = {}
        """The parts that are computed straight into their place, each with its join."""
        for join in (node for node in self.nodes if node.is_a(Join)):
            for part in filter(self._is_temporary, join.operands):
                self.placed |= {part: join} if join.operands.count(part) == 1 else {}
        self._hazards: dict[Node, Any] = {}
        self.late: set[Node] = set()
        """The results that have gone to their `out` by way of a copy."""

    def _slots_of(self, nodes: Sequence[Node]) -> tuple[int, ...]:
        return tuple([self.slots[node] for node in nodes])

    def _is_temporary(self, node: Node) -> bool:
        is_new = isinstance(node.what, Recipe | Join)
        return is_new and node not in self.results and node not in self.placed

    def is_scalar(self, node: Node) -> bool:
        return not node.info.shape if self._on_host else node.what is NUMBER

    @functools.cached_property
    def fits_all_lengths(self) -> bool:
        """If so, its actions can be made for other lengths in place of its own."""
        blind = (engine_of(x).fits_all_lengths for x in self.nodes if _joins(x))
        return self._on_host and not self._has_inlined and all(blind)

    def actions(self, session: Session, lengths: Sequence[int]) -> tuple[Action, ...]:
        """Builds the passes."""
        new = {a: b for a, b in zip(self.lengths, lengths, strict=True) if a != b}

        def info(node: Node) -> TensorInfo:
            shape = tuple([new.get(n, n) for n in node.info.shape])
            return known_info(shape, node.info.dtype, node.info.quant)

        found: list[Action] = []
        for number, stage in enumerate(self.stages):
            reads, targets = _reads(stage), writes(stage)
            for node in targets:
                found += self._allocations(node, session, info)
            if isinstance(stage, PlannedPass):
                if (stage, session) not in self._passes:
                    self._passes[stage, session], self.faults[stage] = function_of(stage, session)
                function = self._passes[stage, session]
            else:
                function = self._function_of(stage, session, info)
            for node in () if self._on_host else getattr(stage, "inputs", reads):
                if node.what is NUMBER:  # it goes to the device only where an array is needed
                    place = len(targets) + reads.index(node)
                    function = functools.partial(_with_array, function, session, place)
            dead = [x for x in reads if self._last_read[x] == number and x not in self.results]
            found.append((function, *map(self._slots_of, ([*targets, *reads], targets, dead))))  # type: ignore[arg-type]
        return tuple(found)

    def state_of(self, stage: Stage) -> tuple[bool, str | None]:
        """As the session says of a pass; `explain` builds a program for only one."""
        built = (each.state_of(f) for (own, each), f in self._passes.items() if own is stage)
        return (False, None) if self.faults.get(stage) else next(built, (False, None))

    def _allocations(self, node: Node, session: Session, info: Any) -> list[Action]:
        """For the array of a join, or of a part that is computed into one."""
        own, join, made = (self.slots[node],), self.placed.get(node), info(node)
        if join:
            index = dict(_parts(join, info))[node]
            cut: Action = (lambda whole: (whole[index],)), (self.slots[join],), own, ()
            return [*self._allocations(join, session, info), cut]

        def allocate(out: Any) -> tuple[Any]:
            return (session.empty(made.shape, made.storage) if out is None else out,)

        return [(allocate, own, own, ())] if node.is_a(Join) else []

    def _function_of(self, node: Node, session: Session, info: Any) -> Callable[..., Any]:
        """As a pass's: it takes `out` or None and then the operands, and returns one result."""
        if node.is_a(View):
            shape = info(node).shape
            return lambda out, array: (node.what.apply(array, shape),)
        if node.is_a(Join):
            places = [None if self.placed.get(x) is node else at for x, at in _parts(node, info)]

            def join(out: Any, *operands: Any) -> Any:
                for part, index in zip(operands, places, strict=True):
                    if index:
                        session.copy(part, out[index])
                return (out,)

            return join
        executor = self._context.engine(node.what, list(map(info, node.operands))).executor
        run = executor.run if self._on_host else executor.run_resident
        given = [each is not None for _, each in flatten(executor.call.inputs)]
        in_place = [may for may, present in zip(executor.may_be_out, given, strict=True) if present]
        spent = [
            place
            for place, x in enumerate(node.operands)
            if in_place[place] and self._is_temporary(x) and self._readers[x] == 1
            if x.info == node.info
        ]

        def call(out: Any, *operands: Any) -> Any:
            rest, out = iter(operands), operands[spent[0]] if out is None and spent else out
            return (run(*[next(rest) if present else None for present in given], out),)

        return call

    def may_write(self, result: Node, out: Any, slots: Sequence[Any]) -> bool:
        """Whether `result` may be computed straight into `out`, which inputs may overlap."""
        if result not in self._hazards:
            self._hazards[result] = self._find_hazards(result)
        hazards = self._hazards[result]
        return hazards is not None and not any(clashes(slots[x], out, may) for x, may in hazards)

    def _find_hazards(self, result: Node) -> set[tuple[int, bool]] | None:
        """The inputs that are read once `result` is written to, and whether each may be that very
        view. None if a stage may still refuse its data by then."""

        def lands(node: Node) -> bool:
            return node is result or (node in self.placed and lands(self.placed[node]))

        first = next(n for n, stage in enumerate(self.stages) if any(map(lands, writes(stage))))
        writer, *later = self.stages[first:]
        if any(isinstance(stage, Node) and stage.engine for stage in later):
            return None
        reads = [(x, False) for stage in later for x in _reads(stage)]
        if isinstance(writer, PlannedPass):
            # A reduction may read its elements again, and so may the steps that follow.
            in_place = not writer.tails and result in writer.steps
            after = writer.steps[writer.steps.index(result) + 1 :] if in_place else []
            reads += [
                (x, in_place and not any(x in step.operands for step in after))
                for x in _reads(writer)
            ]
        elif not writer.engine:  # an operator's own call looks after its overlaps
            reads += [(x, False) for x in writer.operands]
        return {
            (self.slots[_base(x)], may and not x.operands)
            for x, may in reads
            if not _base(x).operands
        }


def _with_array(function: Any, session: Session, place: int, *operands: Any) -> Any:
    number = operands[place]
    return function(*[session.constant(x) if x is number else x for x in operands])
