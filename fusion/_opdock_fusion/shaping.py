"""Calls in the forms that let more of them share a pass. It is worth planning for large arrays."""

from __future__ import annotations

import collections
import math
from collections.abc import Container, Sequence
from typing import Any

import attrs

from opdock._declare.elementwise import MAX_INPUTS, Elementwise
from opdock._declare.reduction import Reduction, reduced_axes
from opdock._values.chain import Count, Lookup
from ._tracer import LARGE
from .graph import Graph, Node, in_order
from .roles import may_fail, role_of
from .steps import NUMBER, STEPS, WHOLE, Context, Counting, LookingUp, Unrolled, View


def _unrolled(graph: Graph, node: Node) -> Node | None:
    """Three channels or four coordinates: there is nothing to gain from lanes along those."""
    assert node.engine
    (x,), axes = node.operands, reduced_axes(node.engine.call)
    length = math.prod(x.info.shape[axis] for axis in axes)
    if not 1 < length <= MAX_INPUTS or length not in (x.info.shape[axis] for axis in axes):
        return None

    def plane(place: int) -> Node:
        starts = (
            min(place, n - 1) if axis in axes else None for axis, n in enumerate(x.info.shape)
        )
        keeps = node.info.ndim == x.info.ndim
        items = (WHOLE if n is None else (n, n + 1, None) if keeps else n for n in starts)
        return graph.view(x, "index", tuple(items), node.info.shape)

    return graph.node(Unrolled(node.engine), tuple(map(plane, range(length))), node.info, node.line)


def _nested(graph: Graph, node: Node) -> Node | None:
    """A maximum of what rows give is that of the rows' own, which their pass can take."""
    (x,) = node.operands
    if not (
        node.engine and node.what.operator.nests and 0 in (axes := reduced_axes(node.engine.call))
    ):
        return None
    for each in reversed(in_order([x])):
        if each.engine and each.is_a(Reduction) and each.operands[0].info.shape == x.info.shape:
            inner = reduced_axes(each.engine.call)
            if inner and inner[0] > 0 and {*inner} <= {*axes}:
                options = {**node.what.options, "axis": inner, "keepdims": True}
                rows = graph.node(attrs.evolve(node.what, options=options), (x,), x.info, node.line)
                return graph.node(node.what, (rows,), node.info, node.line)
    return None


def _in_any_order(node: Node) -> Node:
    while node.is_a(View) and node.what.how in ("reshape", "transpose"):
        node = node.operands[0]
    return node


def _with_role(graph: Graph, node: Node, has_followers: bool, is_checked: bool) -> Node | None:
    """A call that would have its pass to itself stays with its kernel."""
    assert node.engine
    skips = not may_fail(node.engine)
    role = role_of(node.engine) if skips or is_checked else None
    role = role and role._replace(skips=skips)
    if type(role) is Lookup:
        table, indices = node.operands
        if indices.info.size >= LARGE and (has_followers or indices.is_a(STEPS)):
            operands = graph.view(table, "table", None, table.info.shape), indices
            return graph.node(LookingUp(node.engine, role), operands, node.info, node.line)
    if type(role) is Count:
        indices, number = _in_any_order(node.operands[0]), node.operands[1]
        if indices.info.size >= LARGE and indices.is_a(STEPS) and number.what is NUMBER:
            return graph.node(Counting(node.engine, role), (indices, number), node.info, node.line)
    return None


def _shares_passes(node: Node) -> bool:
    return bool(node.engine and (node.is_a((Elementwise, Reduction)) or role_of(node.engine)))


def shaped(context: Context, results: Sequence[Node], checked: Container[Any]) -> list[Node]:
    """`checked` has the recipes whose bad indices the caller can track down."""
    graph, order, made = Graph(context), in_order(results), dict[Node, Node]()
    followers = collections.Counter(
        _in_any_order(x) for node in order if _shares_passes(node) for x in node.operands
    )
    for old in order:
        operands = tuple(made[each] for each in old.operands)
        node = graph.with_operands(old, operands)
        if not node.engine:
            made[old] = node
        elif not node.is_a(Reduction):
            made[old] = _with_role(graph, node, old in followers, old.what in checked) or node
        elif operands[0].info.size >= LARGE and node.engine.executor.link:
            made[old] = _unrolled(graph, node) or _nested(graph, node) or node
        else:
            made[old] = node
    return [made[node] for node in results]
