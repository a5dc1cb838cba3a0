"""Program: the stages that compute some values, as actions on a list of arrays."""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from opdock._declare.call import flatten
from opdock._declare.elementwise import MAX_INPUTS
from opdock._values.backend import Session
from opdock._values.info import TensorInfo, known_info
from opdock._values.overlap import clashes
from . import grouping, regions
from ._tracer import LARGE
from .graph import Graph, Node, in_order, push_views
from .grouping import PlannedPass
from .passes import engine_of, function_of, sweep_function, sweep_of
from .shaping import shaped
from .steps import NUMBER, TAILS, Context, InPass, Join, Pick, Recipe, View, join_of
from .sweeping import PlannedSweep, Stage, nodes_of, reads, swept, writes

Slots = tuple[int, ...]
Action = tuple[Callable[..., Sequence[Any]], Slots, Slots, Slots, Sequence[Any]]
"""A function; the slots that it takes, that get its results, and that are then emptied; and its
steps, for od.record."""
_NEW_ARRAYS = Recipe, InPass, Join, Pick


def _joins(node: Node) -> bool:
    return node.is_a(InPass) or bool(node.engine and node.engine.executor.link)


def _base(node: Node) -> Node:
    """The node whose memory this one is a view of."""
    return _base(node.operands[0]) if node.is_a(View) else node


def _parts(node: Node, info: Callable[[Node], TensorInfo]) -> Iterator[tuple[Node, Any]]:
    """Of a join: each part, and its index in the whole."""
    start = 0
    for part in node.operands if node.operands[1:] else ():
        stop = start + info(part).shape[node.what.axis]
        yield part, (*[slice(None)] * node.what.axis, slice(start, stop), ...)
        start = stop
    yield from [] if node.operands[1:] else [(node.operands[0], ...)]


def _each_its_own(nodes: Sequence[Node], roots: Any) -> list[Node]:
    """Each result needs an array of its own. A Join of one part copies."""
    results: list[Node] = []
    for node, root in zip(nodes, roots, strict=True):
        is_own = isinstance(node.what, _NEW_ARRAYS) and node not in results
        results.append(node if is_own else Node(join_of(0), (node,), node.info, line=root.line))
    return results


def _lengths_that_matter(
    nodes: Sequence[Node], lengths: Sequence[int], has_joins: bool
) -> set[int]:
    """Those that the stages of a large program were chosen for. The number of rows is not one."""
    if has_joins:
        return set(lengths)
    if not any(x.is_a((InPass, *TAILS)) and x.info.size > 1 for x in nodes):
        return set()
    inner = {n for x in nodes for n in x.info.shape[1:]}
    return {n for n in lengths if n in inner or n <= MAX_INPUTS}


class Program:
    """Each array has a slot, and the inputs come first. A slot that is filled before its stage
    runs is that stage's `out`."""

    def __init__(
        self,
        context: Context,
        steps: Any,
        roots: Any,
        lengths: Sequence[int],
        session: Session,
        is_checked: bool = True,
    ) -> None:
        """`is_checked` says that it runs under checks.py, which tracks a bad index down."""
        self._context, self.lengths, self._on_host = context, lengths, context.device.is_host
        graph, inputs = Graph(context), sum(not operands for _, _, operands in steps)
        nodes = graph.read(steps, roots, range(inputs))
        if large := [value for value, _, _ in steps if math.prod(value.shape) >= LARGE]:
            nodes = shaped(context, nodes, {what for _, what, _ in steps if is_checked})
        nodes = push_views(context, nodes)
        if has_joins := bool(large) and any(x.is_a(Join) for x in in_order(nodes)):
            nodes = regions.split(context, nodes)
        self.results = _each_its_own(nodes, roots)
        grouping.skip_bit_views(self.results, _joins)
        self.nodes, self.faults = in_order(self.results), dict[Stage, str | None]()
        self.transposes = any(x.is_a(View) and x.what.how == "transpose" for x in self.nodes)
        # Rows that lie across the memory are no gain in a cache.
        has_rows = bool(large) and not (self.transposes or any(value.order for value in large))
        self._passes: dict[Any, Any] = {}
        self.stages = self._scheduled(has_rows, session)
        self._fixed_lengths = (
            _lengths_that_matter(self.nodes, lengths, has_joins) if large else set()
        )
        self.may_fail = any(
            x.is_a(InPass) and x.what.role and not x.what.role.skips for x in self.nodes
        )
        # Its key has the addresses of these, which must not be reused while it is in use.
        self._kept = [(what, value.quant) for value, what, _ in steps]
        self._has_inlined = graph.has_inlined
        self.slots = {node: node.source for node in self.nodes if type(node.source) is int}
        others = (x for stage in self.stages for x in (*reads(stage), *writes(stage)))
        fresh = dict.fromkeys(node for node in others if node not in self.slots)
        self.slots |= {node: slot for slot, node in enumerate(fresh, inputs)}
        self.constants = [node.source for node in fresh]
        self.array_slots = [
            n for x, n in self.slots.items() if not x.operands and x.what is not NUMBER
        ]
        self.result_slots = self._slots_of(self.results)
        self._last_read = {x: n for n, stage in enumerate(self.stages) for x in reads(stage)}
        self._readers = collections.Counter(x for stage in self.stages for x in reads(stage))
        self.placed: dict[Node, Node] = {}
        """The parts that are computed straight into their place, each with its join."""
        for join in (node for node in self.nodes if node.is_a(Join)):
            for part in filter(self._is_temporary, join.operands):
                self.placed |= {part: join} if join.operands.count(part) == 1 else {}
        self._hazards: dict[Node, Any] = {}
        self.late: set[Node] = set()
        """The results that have gone to their `out` by way of a copy."""

    def _scheduled(
        self, has_rows: bool, session: Session, expects_sweeps: bool = True
    ) -> Sequence[Stage]:
        """If something is stored for a sweep that does not form, it is planned again."""
        expects_sweeps &= has_rows and self._on_host
        scheduler = grouping.Scheduler(self.results, _joins, self.is_scalar, expects_sweeps)
        passes = scheduler.run()
        stages = swept(passes, self.results, self._on_host) if has_rows else passes
        if any(x in scheduler.stored_for_sweeps for stage in stages for x in writes(stage)):
            return self._scheduled(has_rows, session, expects_sweeps=False)
        for sweep in (each for each in stages if isinstance(each, PlannedSweep)):
            if not (function := sweep_function(sweep, session)):
                return passes
            self._passes[sweep, session] = function
        return stages

    def _slots_of(self, nodes: Sequence[Node]) -> tuple[int, ...]:
        return tuple([self.slots[node] for node in nodes])

    def _is_temporary(self, node: Node) -> bool:
        is_new = isinstance(node.what, _NEW_ARRAYS)
        return is_new and node not in self.results and node not in self.placed

    def is_scalar(self, node: Node) -> bool:
        if node.is_a(View) and node.what.how == "table":
            return True
        return not node.info.shape if self._on_host else node.what is NUMBER

    @functools.cached_property
    def _kernels_ignore_lengths(self) -> bool:
        blind = (engine_of(x).fits_all_lengths for x in self.nodes if _joins(x))
        return self._on_host and not self._has_inlined and all(blind)

    def suits(self, lengths: Sequence[int]) -> bool:
        """If so, its actions can be made for these lengths in place of its own."""
        changed = {a for a, b in zip(self.lengths, lengths, strict=True) if a != b}
        return not changed or (
            self._kernels_ignore_lengths and changed.isdisjoint(self._fixed_lengths)
        )

    @property
    def fits_all_lengths(self) -> bool:
        """If so, the very same actions serve them."""
        has_only_passes = not any(isinstance(each, Node) for each in self.stages)
        return has_only_passes and not self._fixed_lengths and self._kernels_ignore_lengths

    def actions(self, session: Session, lengths: Sequence[int]) -> tuple[Action, ...]:
        """Builds the passes."""
        new = {a: b for a, b in zip(self.lengths, lengths, strict=True) if a != b}

        def info(node: Node) -> TensorInfo:
            shape = tuple([new.get(n, n) for n in node.info.shape])
            return known_info(shape, node.info.dtype, node.info.quant)

        found: list[Action] = []
        for number, stage in enumerate(self.stages):
            sources, targets = reads(stage), writes(stage)
            for node in targets:
                found += self._allocations(node, session, info)
            if isinstance(stage, Node):
                function = self._function_of(stage, session, info)
            else:
                function = self._built(stage, session)
            for place in () if self._on_host else _taken_as_arrays(stage):
                if sources[place].what is NUMBER:  # it goes to the device only where it must
                    function = functools.partial(
                        _with_array, function, session, len(targets) + place
                    )
            dead = [x for x in sources if self._last_read[x] == number and x not in self.results]
            taken, made, spent = map(self._slots_of, ([*targets, *sources], targets, dead))
            steps = [(x.engine, x.line) for x in nodes_of(stage) if x.engine]
            found.append((function, taken, made, spent, steps))
        return tuple(found)

    def _built(self, stage: PlannedPass | PlannedSweep, session: Session) -> Any:
        if (stage, session) not in self._passes:
            if isinstance(stage, PlannedSweep):
                self._passes[stage, session] = session.build_pass(sweep_of(stage))
            else:
                self._passes[stage, session], self.faults[stage] = function_of(stage, session)
        return self._passes[stage, session]

    def state_of(self, stage: Stage) -> tuple[bool, str | None]:
        """As the session says of a pass; `explain` builds a program for only one."""
        built = (each.state_of(f) for (own, each), f in self._passes.items() if own is stage)
        return (False, None) if self.faults.get(stage) else next(built, (False, None))

    def _allocations(self, node: Node, session: Session, info: Any) -> list[Action]:
        """For the array of a join, or of a part that is computed into one."""
        own, join, made = (self.slots[node],), self.placed.get(node), info(node)
        if join:
            index = dict(_parts(join, info))[node]
            cut: Action = (lambda whole: (whole[index],)), (self.slots[join],), own, (), ()
            return [*self._allocations(join, session, info), cut]

        def allocate(out: Any) -> tuple[Any]:
            return (session.empty(made.shape, made.storage) if out is None else out,)

        return [(allocate, own, own, (), ())] if node.is_a(Join) else []

    def _function_of(self, node: Node, session: Session, info: Any) -> Callable[..., Any]:
        """As a pass's: it takes `out` or None and then the operands, and returns one result."""
        if node.is_a(View):
            shape, key = info(node).shape, node.what.how == "index" and node.what.key
            if key:
                return lambda out, array: (array[key],)
            return lambda out, array: (node.what.apply(array, shape),)
        if node.is_a(Join):
            places = [None if self.placed.get(x) is node else at for x, at in _parts(node, info)]

            def join(out: Any, *operands: Any) -> Any:
                for part, index in zip(operands, places, strict=True):
                    if index:
                        session.copy(part, out[index])
                return (out,)

            return join
        if node.is_a(Pick):

            def pick(out: Any, results: Any) -> Any:
                if out is not None:
                    session.copy(results[node.what.result], out)
                return (results[node.what.result] if out is None else out,)

            return pick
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
        later = [None] * len(executor.call.outs[1:])

        def call(out: Any, *operands: Any) -> Any:
            rest, out = iter(operands), operands[spent[0]] if out is None and spent else out
            return (run(*[next(rest) if present else None for present in given], out, *later),)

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
        if self.may_fail or any(isinstance(stage, Node) and stage.engine for stage in later):
            return None
        read = [(x, False) for stage in later for x in reads(stage)]
        if isinstance(writer, PlannedPass):
            # A reduction may read its elements again, and so may the steps that follow.
            in_place = not writer.tails and result in writer.steps
            after = writer.steps[writer.steps.index(result) + 1 :] if in_place else []
            read += [
                (x, in_place and not any(x in step.operands for step in after))
                for x in reads(writer)
            ]
        elif not getattr(writer, "engine", None):  # an operator's own call sees to its overlaps
            read += [(x, False) for x in reads(writer)]
        return {
            (self.slots[_base(x)], may and not x.operands)
            for x, may in read
            if not _base(x).operands
        }


def _taken_as_arrays(stage: Stage) -> Sequence[int]:
    """Places among what it reads."""
    if isinstance(stage, PlannedSweep):
        return [place for place, (_, lacking) in enumerate(stage.inputs) if lacking is not None]
    return range(len(stage.inputs if isinstance(stage, PlannedPass) else stage.operands))


def _with_array(function: Any, session: Session, place: int, *operands: Any) -> Any:
    return function(*operands[:place], session.constant(operands[place]), *operands[place + 1 :])
