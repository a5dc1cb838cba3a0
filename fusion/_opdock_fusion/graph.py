"""From a trace to nodes: no dead step, no step twice, and views at the inputs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from opdock._declare.elementwise import Elementwise
from opdock._declare.reduction import Reduction
from opdock._plans.engine import Engine
from .context import Context
from .refusals import Line
from .steps import Kind, Leaf, Recipe, Step, ViewOf, What, kind_for, view_of

# A step is computed again for each view of it. Past these, it is stored once instead.
_MAX_VIEWS = 32
_MAX_REPEATED_STEPS = 64
_MAX_VIEW_DEPTH = 8
_WHOLE = (None, None, None)

Views = tuple[ViewOf, ...]


@attrs.define(eq=False)
class Node:
    what: What
    operands: tuple[Node, ...]
    kind: Kind
    engine: Engine | None = None
    line: Line | None = None
    source: Any = None
    """Of a leaf: its place among the inputs, or the array itself if it is a kernel's constant."""

    @property
    def is_elementwise(self) -> bool:
        return bool(self.engine) and isinstance(self.engine and self.engine.operator, Elementwise)


def is_reduction(node: Node) -> bool:
    return bool(node.engine and isinstance(node.engine.operator, Reduction))


def needed(steps: Sequence[Step], results: Iterable[int]) -> list[int]:
    found, waiting = set(results), list(results)
    while waiting:
        fresh = set(steps[waiting.pop()][1:]) - found
        found |= fresh
        waiting += fresh
    return sorted(found)


class Graph:
    """Nodes are in an order in which they can be computed."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._known: dict[Any, Node] = {}

    def node(self, what: What, operands: tuple[Node, ...], line: Line | None) -> Node:
        if known := self._known.get((what, operands)):
            return known
        engine, kind = None, what.out
        if isinstance(what, Recipe):
            engine = self._context.engine(what, [each.kind for each in operands])
            assert engine.call.out
            kind = kind_for(engine.call.out)
        if engine and engine.kernel._composer:  # a fused kernel's own steps take its place
            inner = engine.settings
            leaves = {**inner.constants, **dict(enumerate(operands))}
            (node,) = self.read(inner.steps, [inner.result], leaves, lambda number: line)
        else:
            node = Node(what, operands, kind, engine, line)
        self._known[what, operands] = node
        return node

    def read(
        self, steps: Sequence[Step], results: Sequence[int], leaves: Mapping[int, Any], line_of: Any
    ) -> list[Node]:
        """The nodes of the results. `leaves` has a node or a source for each leaf, by step."""
        nodes: dict[int, Node] = {}
        for number in needed(steps, results):
            what, *operands = steps[number]
            if isinstance(what, Leaf):
                leaf = leaves[number]
                nodes[number] = (
                    leaf if isinstance(leaf, Node) else Node(what, (), what.out, source=leaf)
                )
            else:
                nodes[number] = self.node(
                    what, tuple(nodes[each] for each in operands), line_of(number)
                )
        return [nodes[each] for each in results]


def in_order(results: Iterable[Node], stop: Any = ()) -> list[Node]:
    """The results and what they need, depth first, up to the nodes in `stop`."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack = [(node, False) for node in reversed(list(results))]
    while stack:
        node, complete = stack.pop()
        if complete:
            order.append(node)
        elif node not in seen and node not in stop:
            seen.add(node)
            stack += [(node, True), *((each, False) for each in reversed(node.operands))]
    return order


def _moves(view: ViewOf) -> bool:
    return view.how in ("index", "transpose", "reshape")


def _adapted(views: Views, whole: Kind, own: Kind) -> Views | None:
    """The views of a step's result, for an operand that broadcasts to it and should stay small."""
    found: list[ViewOf] = []
    for view in views if own.shape else ():
        argument = view.argument
        if own.shape != whole.shape:
            if view.how == "reshape":
                return None
            if missing := len(whole.shape) - len(own.shape):
                found.append(view_of(own, "index", (None,) * missing + (_WHOLE,) * len(own.shape)))
                own = found[-1].out
            if view.how == "index":
                repeats = iter([a != b for a, b in zip(own.shape, whole.shape, strict=True)])
                argument = tuple(
                    item
                    if item is None or not next(repeats)
                    else _WHOLE
                    if type(item) is tuple
                    else 0
                    for item in argument
                )
        found.append(view_of(own, view.how, argument))
        whole, own = view.out, found[-1].out
    return tuple(found)


def _views_of_stored_arrays(order: Sequence[Node], results: Sequence[Node]) -> set[Node]:
    """The views to take of a stored array: they need one anyway and keep all of its elements, and
    their steps would leave a pass that runs at the old shape.
    """
    steps = {node for node in order if node.is_elementwise}
    others = [node for node in order if node not in steps and not isinstance(node.what, ViewOf)]
    # What is computed at its own shape in any case, and then the steps that could share its pass.
    anchors = {*results, *(each for node in others for each in node.operands)} & steps
    for node in reversed(order):
        if node in anchors and node in steps:
            anchors.update(node.operands)
    for node in order:
        kin = (x for x in node.operands if x.kind.shape == node.kind.shape)
        if node in steps and not anchors.isdisjoint(kin):
            anchors.add(node)
    whole = (each for node in others if not is_reduction(node) for each in node.operands)
    found = set()
    for end in {*results, *whole}:
        views = [end]
        while isinstance(views[-1].what, ViewOf):
            views.append(views[-1].operands[0])
        if views[-1] in anchors and len({math.prod(x.kind.shape) for x in views}) == 1:
            found.update(views[:-1])
    return found


def push_views(context: Context, results: Sequence[Node]) -> list[Node]:
    """A view of an elementwise step becomes that step on views, so that no array is stored for it.

    Going backwards finds the views that are wanted of each node; going forwards makes them.
    """
    order = in_order(results)
    if not any(isinstance(node.what, ViewOf) and node.operands[0].is_elementwise for node in order):
        return list(results)
    weights: dict[Node, int] = {}
    for node in order:
        below = sum(weights[each] for each in set(node.operands))
        weights[node] = min(1 + below, _MAX_REPEATED_STEPS + 1) if node.is_elementwise else 0

    wanted: dict[Node, dict[Views, Any]] = {node: {} for node in order}
    stored, staying = set(results), _views_of_stored_arrays(order, results)
    for node in results:
        wanted[node][()] = None
    for node in reversed(order):
        own = wanted[node]
        if isinstance(node.what, ViewOf) and _moves(node.what) and node not in staying:
            passes = len(own) <= _MAX_VIEWS and max(map(len, own)) < _MAX_VIEW_DEPTH
            handed = {views: [(node.what, *views)] for views in own} if passes else {}
        elif node.is_elementwise and node.kind.shape and node not in stored:
            cheap = len(own) <= _MAX_VIEWS and (len(own) - 1) * weights[node] <= _MAX_REPEATED_STEPS
            adapted = (
                {
                    views: [_adapted(views, node.kind, x.kind) for x in node.operands]
                    for views in own
                }
                if cheap
                else {}
            )
            fits = all(None not in each for each in adapted.values())
            handed = adapted if fits else {}  # type: ignore[assignment]
        else:
            handed = {}
        if not (handed or node.is_elementwise):
            stored.update(node.operands)
        # With nothing handed on, the node is made as it is and the views are taken of that.
        wanted[node] = {views: handed.get(views) for views in own}
        for each in handed.values() or [[()] * len(node.operands)]:
            for operand, views in zip(node.operands, each, strict=True):
                wanted[operand][views] = None

    graph, made = Graph(context), dict[tuple[Node, Views], Node]()
    for node in order:
        for views, below in wanted[node].items():
            pairs = zip(node.operands, below or [()] * len(node.operands), strict=True)
            operands = tuple(made[pair] for pair in pairs)
            if below and isinstance(node.what, ViewOf):
                new = operands[0]
            else:
                new = graph.node(node.what, operands, node.line) if operands else node
                for view in () if below else views:
                    new = graph.node(view, (new,), node.line)
            made[node, views] = new
    return [made[node, ()] for node in results]
