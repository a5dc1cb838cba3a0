"""Passes over the same rows as one: a sweep takes a few rows through all of them in the cache."""

from __future__ import annotations

import math
from collections.abc import Sequence

import attrs

from opdock._values.chain import MAX_ARRAYS
from opdock._values.info import Shape
from ._tracer import LARGE
from .graph import Node
from .grouping import MAX_ROW, MAX_SCALARS, MAX_STEPS, PlannedPass
from .steps import WHOLE, LookingUp, View

# Rows that are so many times as long as they are many would leave most of a device idle.
_MAX_ROW_PER_GROUP = 64


@attrs.define(eq=False)
class PlannedSweep:
    rows: Shape
    passes: list[PlannedPass]
    made: dict[Node, Node]
    """What its passes store, and views of that, each with the stored node."""
    stored: list[Node] = attrs.field(factory=list)

    @property
    def shape(self) -> Shape:
        return max((each.shape for each in self.passes), key=math.prod)

    @property
    def inputs(self) -> list[tuple[Node, int | None]]:
        """Each with how many axes it lacks, or None as a scalar."""
        found = (x for each in self.passes for x in operands_of(each) if x[0] not in self.made)
        return list(dict.fromkeys(found))


Stage = PlannedSweep | PlannedPass | Node


def operands_of(stage: PlannedPass) -> list[tuple[Node, int | None]]:
    arrays = ((x, len(stage.shape) - x.info.ndim) for x in stage.inputs)
    return [*arrays, *((x, None) for x in stage.scalars)]


def reads(stage: Stage) -> Sequence[Node]:
    if isinstance(stage, PlannedSweep):
        return [node for node, _ in stage.inputs]
    return [*stage.inputs, *stage.scalars] if isinstance(stage, PlannedPass) else stage.operands


def writes(stage: Stage) -> Sequence[Node]:
    if isinstance(stage, PlannedSweep):
        return stage.stored
    return [*stage.stored, *stage.tails] if isinstance(stage, PlannedPass) else [stage]


def passes_of(stage: Stage) -> list[PlannedPass]:
    if isinstance(stage, PlannedSweep):
        return stage.passes
    return [stage] if isinstance(stage, PlannedPass) else []


def nodes_of(stage: Stage) -> list[Node]:
    if isinstance(stage, Node):
        return [stage]
    return list(dict.fromkeys(x for each in passes_of(stage) for x in (*each.steps, *each.tails)))


def _common(*shapes: Shape) -> Shape:
    count = next((n for n, x in enumerate(zip(*shapes, strict=False)) if len({*x}) > 1), None)
    return min(shapes, key=len)[:count]


def _moves_only_unit_axes(node: Node) -> bool:
    if not (node.is_a(View) and node.what.how == "index"):
        return False
    is_plain = all(type(x) is not tuple or x == WHOLE for x in node.what.argument)
    return is_plain and node.info.size == node.operands[0].info.size


def _is_one_program(rows: Shape, passes: list[PlannedPass], made: dict[Node, Node]) -> bool:
    """On a device a work-group takes a row through all passes, so they must agree on its shape."""
    wide = [each for each in passes if math.prod(each.shape) > math.prod(rows)]
    along = {
        x.axes == tuple(range(len(rows), len(x.shape))) and x in wide for x in passes if x.tails
    }
    operands = PlannedSweep(rows, passes, made).inputs
    scalars = sum(lacking is None for _, lacking in operands)
    return (
        len({each.shape for each in wide}) == 1
        and along == {True}
        and math.prod(wide[0].shape) <= _MAX_ROW_PER_GROUP * math.prod(rows) ** 2
        and not any(x.is_a(LookingUp) for each in passes for x in each.steps)
        and len(operands) - scalars + sum(len(writes(each)) for each in passes) <= MAX_ARRAYS
        and scalars <= MAX_SCALARS
        and sum(len(each.steps) for each in passes) <= MAX_STEPS
    )


def _extended(sweep: PlannedSweep, stage: PlannedPass, on_host: bool) -> Shape | None:
    """The rows, if the pass can join."""
    if not sweep.made.keys().isdisjoint(stage.scalars):
        return None
    seen = (
        (1,) * (len(stage.shape) - x.info.ndim) + x.info.shape
        for x in stage.inputs
        if x in sweep.made
    )
    rows, passes = _common(sweep.rows, stage.rows, *seen), [*sweep.passes, stage]
    count = math.prod(rows)
    fits = count > 1 and max(math.prod(each.shape) for each in passes) <= count * MAX_ROW
    return rows if fits and (on_host or _is_one_program(rows, passes, sweep.made)) else None


def _is_worth_it(sweep: PlannedSweep) -> bool:
    size = math.prod(sweep.shape)
    return size >= LARGE and sum(8 * math.prod(x.shape) >= size for x in sweep.passes) > 1


def swept(
    stages: Sequence[PlannedPass | Node], results: Sequence[Node], on_host: bool
) -> list[Stage]:
    """A stage that needs nothing of the sweep at hand, and does not join it, runs before it."""
    found: list[Stage] = []
    sweep, held = PlannedSweep((), [], {}), list[Stage]()

    def close() -> None:
        later = {x for stage in stages if stage not in held for x in reads(stage)} | {*results}
        views = [x for x in held if isinstance(x, Node)]
        for view in reversed(views):
            later.update(view.operands if view in later else ())
        sweep.stored = [x for each in sweep.passes for x in writes(each) if x in later]
        found.extend(
            [sweep, *(x for x in views if x in later)] if held and _is_worth_it(sweep) else held
        )

    for stage in stages:
        depends = not sweep.made.keys().isdisjoint(reads(stage))
        if isinstance(stage, Node):
            if depends and _moves_only_unit_axes(stage):
                sweep.made[stage] = sweep.made[stage.operands[0]]
                held.append(stage)
                continue
            if depends:
                close()
                sweep, held = PlannedSweep((), [], {}), []
            found.append(stage)
            continue
        rows = _extended(sweep, stage, on_host) if held and (depends or stage.tails) else None
        if not rows and held and not depends and math.prod(stage.shape) < math.prod(sweep.shape):
            found.append(stage)
            continue
        if not rows:
            close()
            sweep, held = PlannedSweep((), [], {}), []
        sweep.rows = rows or stage.rows
        sweep.passes.append(stage)
        sweep.made |= {node: node for node in writes(stage)}
        held.append(stage)
    close()
    return found
