"""From nodes to stages: passes of elementwise steps with their reductions, and single nodes."""

from __future__ import annotations

import collections
import heapq
import math
from collections.abc import Callable, Iterable, Sequence

import attrs

from opdock._declare.reduction import Reduction, reduced_axes
from opdock._values.chain import MAX_ARRAYS, MAX_TAILS
from opdock._values.info import Shape
from .graph import Node, in_order
from .steps import STEPS, TAILS, View

# With these, a launch has under 1,024 bytes of arguments, and a program builds in about a second.
MAX_SCALARS = 64
MAX_STEPS = 96
# So few steps are computed again in a later pass, which is cheaper than an array in between.
_MAX_RECOMPUTED = 4
# A longer row would not stay in a cache from one pass to the next.
MAX_ROW = 1 << 17


@attrs.define(eq=False)
class PlannedPass:
    shape: Shape
    steps: list[Node] = attrs.field(factory=list)
    tails: list[Node] = attrs.field(factory=list)
    inputs: list[Node] = attrs.field(factory=list)
    scalars: list[Node] = attrs.field(factory=list)
    stored: list[Node] = attrs.field(factory=list)
    is_cut: bool = False

    @property
    def axes(self) -> tuple[int, ...]:
        return _axes_of(self.tails[0]) if self.tails else ()

    @property
    def rows(self) -> Shape:
        """The first axes, as far as it treats their positions apart."""
        return self.shape[: min(self.axes, default=None)]


def _axes_of(tail: Node) -> tuple[int, ...]:
    assert tail.engine
    every = tuple(range(tail.operands[0].info.ndim))
    return reduced_axes(tail.engine.call) if tail.is_a(Reduction) else every


def _bits_of(node: Node) -> Node:
    """Within a pass, a view of the same bits as another type is the same value."""
    while (
        node.is_a(View)
        and node.what.how == "bits"
        and node.info.shape == node.operands[0].info.shape
        and node.info.storage.itemsize == node.operands[0].info.storage.itemsize
    ):
        node = node.operands[0]
    return node


class Scheduler:
    """Steps that share arrays or values and have one shape form a family. A family waits until all
    of it can run. If none can, the one with the earliest ready root runs what it has.

    A root is a step whose result is needed outside its pass. `joins` says which nodes can be in a
    pass, and `is_scalar` which inputs need no array. With `expects_sweeps`, a pass that reduces
    short rows stores whatever a later one needs, which within a sweep is cheap.
    `stored_for_sweeps` has what it would otherwise have left to be computed again.
    """

    def __init__(
        self,
        results: Sequence[Node],
        joins: Callable[[Node], bool],
        is_scalar: Callable[[Node], bool],
        expects_sweeps: bool = False,
    ) -> None:
        self._is_scalar, self._expects_sweeps = is_scalar, expects_sweeps
        self.stored_for_sweeps: set[Node] = set()
        self._order = in_order(results)
        self._joining = {node for node in self._order if joins(node)}
        self._users: dict[Node, list[Node]] = {node: [] for node in self._order}
        for node in self._order:
            for operand in dict.fromkeys(node.operands):
                self._users[operand].append(node)
        self._roots = set(results) | {
            node
            for node in self._order
            if not all(self._chains(node, x) for x in self._users[node])
        }
        self._place = {node: place for place, node in enumerate(self._order)}
        self._family = self._find_families()
        self._unready = collections.Counter(self._family.values())
        self._waiting = {node: len(set(node.operands)) for node in self._order}
        self._ready: dict[Node, list[Node]] = collections.defaultdict(list)
        self._earliest: list[int] = []
        self._runnable: collections.deque[Node] = collections.deque()
        self._done: set[Node] = set()
        self._finished: set[Node] = set()
        self.stages: list[PlannedPass | Node] = []

    def _shape(self, node: Node) -> Shape:
        return (node.operands[0] if node.is_a(TAILS) else node).info.shape

    def _chains(self, node: Node, user: Node) -> bool:
        """Whether `user` can take each element of `node` as it is computed."""
        both = node in self._joining and user in self._joining
        return both and node.is_a(STEPS) and node.info.shape == self._shape(user)

    def _find_families(self) -> dict[Node, Node]:
        parents = {node: node for node in self._order}

        def find(node: Node) -> Node:
            while parents[node] is not node:
                parents[node] = node = parents[parents[node]]
            return node

        for node in self._order:
            shape = node.info.shape
            kin = [x for x in self._users[node] if x in self._joining and self._shape(x) == shape]
            kin += [node] if kin and self._chains(node, kin[0]) else []
            for other in kin[1:]:
                parents[find(other)] = find(kin[0])
        return {node: find(node) for node in self._order}

    def _release(self, users: Iterable[Node]) -> None:
        """Each of these waits for one operand less."""
        stack = list(users)
        while stack:
            node = stack.pop()
            self._waiting[node] -= 1
            if self._waiting[node] > 0:
                continue
            stack += [user for user in self._users[node] if self._chains(node, user)]
            family = self._family[node]
            if node in self._roots:
                self._ready[family].append(node)
                heapq.heappush(self._earliest, self._place[node])
            self._unready[family] -= 1
            if not self._unready[family]:
                self._runnable.append(family)

    def run(self) -> list[PlannedPass | Node]:
        self._release(node for node in reversed(self._order) if not node.operands)
        while self._runnable or self._earliest:
            if self._runnable:
                family = self._runnable.popleft()
            elif (node := self._order[heapq.heappop(self._earliest)]) not in self._finished:
                family = self._family[node]
            else:
                continue
            roots = sorted(self._ready.pop(family, []), key=self._place.__getitem__)
            self._emit(roots)
            self._finished.update(roots)
            self._release(
                x
                for node in reversed(roots)
                for x in self._users[node]
                if not self._chains(node, x)
            )
        return self.stages

    def _emit(self, roots: list[Node]) -> None:
        if roots and roots[0] not in self._joining:
            self._done.update(roots)
            self.stages += [node for node in roots if node.operands]
            return
        by_axes: dict[object, list[Node]] = {}
        for tail in (x for x in roots if x.is_a(TAILS)):
            by_axes.setdefault(_axes_of(tail) if tail.is_a(Reduction) else tail, []).append(tail)
        first, *others = [*by_axes.values()] or [[]]
        for group in [[*(x for x in roots if not x.is_a(TAILS)), *first], *others]:
            if cone := in_order(group, self._done):
                self._cut(cone, self._kept(cone))

    def _kept(self, cone: list[Node]) -> set[Node]:
        """The roots, and the steps that a later pass needs and should not compute again."""
        inside, kept, weights = set(cone), set(), dict[Node, int]()
        shape, axes = self._shape(cone[-1]), _axes_of(cone[-1]) if cone[-1].is_a(TAILS) else ()
        may_be_swept = (
            self._expects_sweeps and axes and axes[0] > 0 and math.prod(shape[axes[0] :]) <= MAX_ROW
        )
        for node in cone:
            weight = 1 + sum(weights.get(each, 0) for each in set(node.operands))
            later = any(x not in inside and x not in self._done for x in self._users[node])
            if node in self._roots or (later and weight > _MAX_RECOMPUTED):
                kept.add(node)
                weight = 0
            elif later and may_be_swept:
                kept.add(node)
                self.stored_for_sweeps.add(node)
            weights[node] = min(weight, _MAX_RECOMPUTED + 1)
        return kept

    def _cut(self, cone: list[Node], kept: set[Node]) -> None:
        """Into as few passes as the limits allow. What a later one reads is stored."""
        uses = collections.Counter(each for node in cone for each in node.operands)
        current, live, inside = PlannedPass(self._shape(cone[-1])), dict[Node, None](), set[Node]()

        def close() -> None:
            current.stored = list(live)
            self._done.update([*live, *current.tails])
            self.stages.append(current)

        for node in cone:
            folded = len(current.tails) + node.is_a(TAILS)
            # At worst, every operand is one more input, and the result one more output.
            arrays = len(current.inputs) + len(live) + folded + len(node.operands) + 1
            if (
                arrays > MAX_ARRAYS
                or folded > MAX_TAILS
                or len(current.scalars) + len(node.operands) > MAX_SCALARS
                or len(current.steps) == MAX_STEPS
            ):
                current.is_cut = True
                close()
                current, live, inside = PlannedPass(current.shape), {}, set()
            for operand in node.operands:
                uses[operand] -= 1
                if operand not in inside:
                    inside.add(operand)
                    as_scalar = current.shape and self._is_scalar(operand)
                    (current.scalars if as_scalar else current.inputs).append(operand)
                elif not uses[operand] and operand not in kept:
                    live.pop(operand, None)
            inside.add(node)
            (current.tails if node.is_a(TAILS) else current.steps).append(node)
            if not node.is_a(TAILS):
                live[node] = None
        close()


def skip_bit_views(results: Sequence[Node], joins: Callable[[Node], bool]) -> None:
    for node in filter(joins, in_order(results)):
        node.operands = tuple(map(_bits_of, node.operands))
