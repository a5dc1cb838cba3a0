"""Steps on joined arrays, region by region, so that the joined arrays need not be made.

`np.roll(x, 1) + x` is `x[-1:] + x[:1]` and then `x[:-1] + x[1:]`. Each place where a joined array's
parts meet is a *cut*, and between the cuts every operand is a view of one part.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from opdock._declare.elementwise import Elementwise
from opdock._values.info import known_info
from ._tracer import LARGE
from .graph import Graph, Node, in_order
from .steps import TAILS, Context, Join, View, join_of

# Each region is a pass with its own views, which costs about as much as copying so many elements.
_ELEMENTS_PER_REGION = LARGE // 2
_MAX_REGIONS = 27
# A part's steps are computed again for each view of it, so a part with more stays in its join.
_MAX_PART_STEPS = 4

Box = tuple[range, ...]
Cuts = frozenset[tuple[int, int]]
"""Each is an axis and a position on it."""


def _whole(node: Node) -> Box:
    return tuple(map(range, node.info.shape))


def _window(node: Node) -> Box | None:
    """What a view takes of its operand, if it takes a run of each axis."""
    if not (node.is_a(View) and node.what.how == "index" and None not in node.what.argument):
        return None
    pairs = zip(_whole(node.operands[0]), node.what.key, strict=False)
    taken = (line[x] if type(x) is slice else range(line[x], line[x] + 1) for line, x in pairs)
    box = tuple(taken)
    return box if all(each.step == 1 for each in box) else None


def _kept_axes(view: Node) -> list[int]:
    return [axis for axis, item in enumerate(view.what.argument) if type(item) is tuple]


def _spans(join: Node) -> list[tuple[Node, range]]:
    ends = [0, *itertools.accumulate(x.info.shape[join.what.axis] for x in join.operands)]
    return [
        (x, range(*span)) for x, span in zip(join.operands, itertools.pairwise(ends), strict=True)
    ]


class _Splitter:
    def __init__(self, context: Context) -> None:
        self.graph, self.whole = Graph(context), dict[Node, Node]()
        self._cuts: dict[Node, Cuts] = {}
        """Of the nodes that are had from the parts of joins."""
        self._open: set[Node] = set()
        """Those, and the steps that are computed for each region."""
        self._weights: dict[Node, int] = {}
        self._pieces: dict[tuple[Node, Box], Node] = {}

    def _find_cuts(self, node: Node) -> Cuts | None:
        inner = [(x, self._cuts[x]) for x in node.operands if x in self._cuts]
        if node.is_a(Join) and node.info.size >= LARGE:
            if any(self._weights[x] > _MAX_PART_STEPS for x in node.operands):
                return None
            along, found = node.what.axis, set[tuple[int, int]]()
            for part, span in _spans(node):
                own = self._cuts.get(part, ())
                found |= {(a, n + span.start * (a == along)) for a, n in own} | {
                    (along, span.start)
                }
            return frozenset((a, n) for a, n in found if 0 < n < node.info.shape[a])
        if inner and (box := _window(node)):
            kept, own = _kept_axes(node), inner[0][1]
            return frozenset((kept.index(a), n - box[a].start) for a, n in own if n in box[a][1:])
        wide = [cuts for x, cuts in inner if x.info.shape == node.info.shape]
        return frozenset().union(*wide) if wide and node.is_a(Elementwise) else None

    def _piece(self, node: Node, box: Box, opens: bool = True) -> Node:
        """No cut runs through the box."""
        if not (opens and node in self._open):
            items = tuple((each.start, each.stop, None) for each in box)
            whole = self.whole[node]
            return (
                whole
                if box == _whole(node)
                else self.graph.view(whole, "index", items, tuple(map(len, box)))
            )
        if (node, box) not in self._pieces:
            self._pieces[node, box] = self._opened(node, box)
        return self._pieces[node, box]

    def _opened(self, node: Node, box: Box) -> Node:
        shape = tuple(map(len, box))
        if node.is_a(Join):
            line = box[axis := node.what.axis]
            part, span = next(pair for pair in _spans(node) if line.start in pair[1])
            own = range(line.start - span.start, line.stop - span.start)
            return self._piece(part, (*box[:axis], own, *box[axis + 1 :]))
        if window := _window(node):
            lines = dict(zip(_kept_axes(node), box, strict=True))
            inner = (
                x[lines[n].start : lines[n].stop] if n in lines else x for n, x in enumerate(window)
            )
            piece = self._piece(node.operands[0], tuple(inner))
            items = tuple((None,) * 3 if n in lines else 0 for n in range(len(window)))
            return self.graph.view(piece, "index", items, shape)

        def of_operand(x: Node) -> Node:
            pairs = zip(box[len(box) - x.info.ndim :], x.info.shape, strict=True)
            own = tuple(range(1) if n == 1 else line for line, n in pairs)
            return self._piece(x, own, x.info.shape == node.info.shape)

        info = known_info(shape, node.info.dtype, node.info.quant)
        return self.graph.node(node.what, tuple(map(of_operand, node.operands)), info, node.line)

    def _joined(self, node: Node, lines: list[list[range]], box: Box = ()) -> Node:
        if (axis := len(box)) == len(lines):
            return self._piece(node, box)
        parts = tuple(self._joined(node, lines, (*box, line)) for line in lines[axis])
        info = known_info(
            (*map(len, box), *node.info.shape[axis:]), node.info.dtype, node.info.quant
        )
        return self.graph.node(join_of(axis), parts, info, node.line) if parts[1:] else parts[0]

    def add(self, node: Node, is_stored: bool, is_result: bool) -> None:
        operands = tuple(self.whole[each] for each in node.operands)
        self.whole[node] = self.graph.with_operands(node, operands)
        below = sum(self._weights[each] for each in set(node.operands))
        self._weights[node] = 0
        if (cuts := self._find_cuts(node) if node.info.size else None) is None:
            self._weights[node] = min(below + 1, _MAX_PART_STEPS + 1) * node.is_a(Elementwise)
            is_light = self._weights[node] <= _MAX_PART_STEPS and not is_result
            if node.is_a(Elementwise) and node.info.shape and (is_light or not is_stored):
                self._open.add(node)
            return
        lines = [
            [
                range(*x)
                for x in itertools.pairwise([0, *sorted(n for a, n in cuts if a == axis), end])
            ]
            for axis, end in enumerate(node.info.shape)
        ]
        regions, size = math.prod(map(len, lines)), max(x.info.size for x in (node, *node.operands))
        if regions > max(1, min(_MAX_REGIONS, size // _ELEMENTS_PER_REGION)):
            return
        self._cuts[node] = cuts
        self._open.add(node)
        self._weights[node] = _MAX_PART_STEPS + 1 if node.is_a(Elementwise) else below
        is_narrow = node.is_a(View) and 4 * node.info.size <= node.operands[0].info.size
        if not cuts or is_narrow or (is_stored and node.is_a(Elementwise)):
            self.whole[node] = self._joined(node, lines)
        if is_stored and cuts and node.is_a(Elementwise):
            del self._cuts[node]  # whatever follows reads the result
            self._open.remove(node)
            self._weights[node] = 0


def split(context: Context, results: Sequence[Node]) -> list[Node]:
    """A reduction takes a whole array, so what only that reads is left as it is."""
    order, splitter = in_order(results), _Splitter(context)
    stored = {x for node in order if not node.is_a((Elementwise, *TAILS)) for x in node.operands}
    stored.update(results)
    for node in order:
        splitter.add(node, node in stored, node in results)
    return [splitter.whole[node] for node in results]
