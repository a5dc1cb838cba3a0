"""From values to nodes: no step twice, no copy, and views at the inputs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from opdock._declare.elementwise import Elementwise
from opdock._declare.reduction import Reduction
from opdock._plans.engine import Engine
from opdock._values.info import Shape, TensorInfo, known_info
from .steps import COPY, WHOLE, Context, Recipe, View, info_of_value, pick_of, view_of

# A step is computed again for each view of it. Past these, it is stored once instead.
_MAX_VIEWS, _MAX_VIEW_DEPTH, _MAX_REPEATED_STEPS = 32, 8, 64

Views = tuple[tuple[View, Shape], ...]


@attrs.define(eq=False)
class Node:
    what: Any
    operands: tuple[Node, ...]
    info: TensorInfo
    engine: Engine | None = None
    line: Any = None
    source: Any = None
    """Of a leaf: its place among the inputs, or the array itself if it is a kernel's constant."""

    def is_a(self, kind: type | tuple[type, ...]) -> bool:
        return isinstance(self.what.operator if type(self.what) is Recipe else self.what, kind)


class Graph:
    def __init__(self, context: Context) -> None:
        self._context, self._known = context, dict[Any, Node]()
        self._inlined: dict[Any, list[Node]] = {}
        self.has_inlined = False

    def node(self, what: Any, operands: tuple[Node, ...], info: TensorInfo, line: Any) -> Node:
        is_same = isinstance(what, View) and info == operands[0].info
        if what is COPY or (is_same and (what.is_whole or what.how in ("broadcast", "reshape"))):
            return operands[0]
        if isinstance(what, Recipe):  # views may have given the operands other shapes
            engine = self._context.engine(what, [each.info for each in operands])
            node = Node(what, operands, engine.call.out or info, engine, line)
        else:
            node = Node(what, operands, info, getattr(what, "engine", None), line)
        if node.engine and node.engine.kernel._composer:  # its own steps take its place
            inner, self.has_inlined, key = node.engine.settings, True, (what.together, operands)
            if not (what.together and key in self._inlined):
                sources = [operands[x] if type(x) is int else x for x in inner.sources]
                self._inlined[key] = self.read(inner.steps, inner.results, sources, line)
            node = self._inlined[key][what.result or 0]
        elif isinstance(what, Recipe) and what.together and not node.is_a(Elementwise):
            call = self.node(what.together, operands, info, line)
            node = Node(pick_of(what.result), (call,), node.info, None, line)
        return self._known.setdefault((what, operands, node.info), node)

    def with_operands(self, node: Node, operands: tuple[Node, ...]) -> Node:
        if operands == node.operands:
            return node
        return self.node(node.what, operands, node.info, node.line)

    def view(self, node: Node, how: str, argument: Any, shape: Shape) -> Node:
        info = known_info(shape, node.info.dtype, node.info.quant)
        return self.node(view_of(how, argument), (node,), info, node.line)

    def read(self, steps: Any, roots: Any, sources: Iterable[Any], line: Any = None) -> list[Node]:
        """Of the steps that `flatten` gives, with a node or a source for each leaf."""
        nodes, rest = dict[Any, Node](), iter(sources)
        for value, what, operands in steps:
            info = info_of_value(value)
            if operands:
                inputs = tuple(map(nodes.__getitem__, operands))
                nodes[value] = self.node(what, inputs, info, line or value.line)
            else:
                leaf = next(rest)
                nodes[value] = leaf if type(leaf) is Node else Node(what, (), info, source=leaf)
        return [nodes[each] for each in roots]


def in_order(results: Iterable[Node], stop: Any = ()) -> list[Node]:
    """The results and what they need, depth first, up to the nodes in `stop`."""
    order, seen = list[Node](), set[Node]()
    stack = [(node, False) for node in reversed(list(results))]
    while stack:
        node, complete = stack.pop()
        if complete:
            order.append(node)
        elif node not in seen and node not in stop:
            seen.add(node)
            stack += [(node, True), *((each, False) for each in reversed(node.operands))]
    return order


def _adapted(views: Views, whole: Shape, own: Shape) -> Views | None:
    """The views of a step's result, for an operand that broadcasts to it and should stay small."""
    found: list[tuple[View, Shape]] = []
    for view, after in views if own else ():
        shape = after
        if own != whole:
            if view.how == "reshape":
                return None
            if missing := len(whole) - len(own):
                widening = view_of("index", (None,) * missing + (WHOLE,) * len(own))
                found.append((widening, own := (1,) * missing + own))
            if view.how == "index":
                repeats = iter([a != b for a, b in zip(own, whole, strict=True)])
                items = (
                    x if x is None or not next(repeats) else WHOLE if type(x) is tuple else 0
                    for x in view.argument
                )
                view = view_of("index", tuple(items))
            shape = view.apply(np.broadcast_to(0, own), ()).shape
        found.append((view, shape))
        whole, own = after, shape
    return tuple(found)


def _views_of_stored_arrays(order: Sequence[Node], results: Sequence[Node]) -> set[Node]:
    """The views to take of a stored array: they need one anyway and keep all of its elements, and
    their steps would leave a pass that runs at the old shape."""
    steps = {node for node in order if node.is_a(Elementwise)}
    others = [node for node in order if node not in steps and not node.is_a(View)]
    # What is computed at its own shape in any case, and then the steps that could share its pass.
    anchors = {*results, *(each for node in others for each in node.operands)} & steps
    for node in reversed(order):
        if node in anchors and node in steps:
            anchors.update(node.operands)
    for node in order:
        kin = (x for x in node.operands if x.info.shape == node.info.shape)
        if node in steps and not anchors.isdisjoint(kin):
            anchors.add(node)
    found = set()
    for end in (each for node in others if not node.is_a(Reduction) for each in node.operands):
        views = [end]
        while views[-1].is_a(View):
            views.append(views[-1].operands[0])
        if views[-1] in anchors and len({x.info.size for x in views}) == 1:
            found.update(views[:-1])
    return found


def push_views(context: Context, results: Sequence[Node]) -> list[Node]:
    """A view of an elementwise step becomes that step on views, so that no array is stored for it.

    Going backwards finds the views that are wanted of each node; going forwards makes them.
    """
    order = in_order(results)
    if not any(node.is_a(View) and node.operands[0].is_a(Elementwise) for node in order):
        return list(results)
    weights: dict[Node, int] = {}
    for node in order:
        below = sum(weights[each] for each in set(node.operands))
        weights[node] = min(1 + below, _MAX_REPEATED_STEPS + 1) if node.is_a(Elementwise) else 0

    wanted: dict[Node, dict[Views, Any]] = {x: {(): None} if x in results else {} for x in order}
    stored, staying = set(results), _views_of_stored_arrays(order, results)
    for node in reversed(order):
        own, shape, handed = wanted[node], node.info.shape, dict[Views, Any]()
        if len(own) > _MAX_VIEWS or node in staying:
            pass
        elif node.is_a(View) and node.what.how in ("index", "transpose", "reshape"):
            if max(map(len, own)) < _MAX_VIEW_DEPTH:
                handed = {views: [((node.what, shape), *views)] for views in own}
        elif shape and node not in stored and weights[node] > 0:
            found = {x: [_adapted(x, shape, y.info.shape) for y in node.operands] for x in own}
            is_cheap = (len(own) - 1) * weights[node] <= _MAX_REPEATED_STEPS
            handed = found if is_cheap and all(None not in x for x in found.values()) else {}
        if not (handed or node.is_a(Elementwise)):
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
            what = COPY if below and node.is_a(View) else node.what
            new = graph.node(what, operands, node.info, node.line) if operands else node
            for view, shape in () if below else views:
                info = known_info(shape, new.info.dtype, new.info.quant)
                new = graph.node(view, (new,), info, node.line)
            made[node, views] = new
    return [made[node, ()] for node in results]
