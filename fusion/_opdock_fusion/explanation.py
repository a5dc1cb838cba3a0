"""What `explain` says of a fused function: its passes, where each ends and why."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

import attrs

from opdock._declare.kernel import Kernel
from opdock._select.explanation import printable
from opdock._values.device import Device
from opdock._values.info import Shape, TensorInfo
from .graph import Node, in_order, is_reduction
from .grouping import PlannedPass, Stage
from .passes import engine_of
from .program import Program
from .refusals import Line
from .steps import Join, Leaf, ViewOf


@attrs.frozen
class ExplainedStep:
    op: str
    dtype: str
    """The type of its operands, by which its kernel was chosen."""
    kernel: Kernel
    reason: str
    """Why that kernel."""
    out: TensorInfo
    line: Line | None


@attrs.frozen
class ExplainedPass:
    shape: Shape
    steps: tuple[ExplainedStep, ...]
    reason: str
    """Why it ends."""


@attrs.frozen(repr=False)
class FusedExplanation:
    """Prints as a table for each pass."""

    name: str
    device: Device
    passes: tuple[ExplainedPass, ...]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        count = f"{len(self.passes)} pass{'es' * (len(self.passes) != 1)}"
        tables = [list(map(_cells, each.steps)) for each in self.passes]
        widths = [max(map(len, column)) for column in zip(*itertools.chain(*tables), strict=True)]
        lines = [f"{self.name} on {self.device} ({self.device.model}): {count}"]
        for number, (each, rows) in enumerate(zip(self.passes, tables, strict=True), 1):
            lines.append(f"pass {number}, over {each.shape}")
            lines += [f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows]
            lines.append(f"  It ends because {each.reason}")
        return "\n".join(map(printable, "\n".join([*lines, *self.notes]).split("\n")))


def _cells(step: ExplainedStep) -> tuple[str, ...]:
    types = step.dtype if step.dtype == step.out.dtype else f"{step.dtype} -> {step.out.dtype}"
    return step.op, types, step.kernel.name, str(step.line or "")


def _step(node: Node) -> ExplainedStep:
    engine = engine_of(node)
    reason = next(each.reason for each in engine.selection.explain().verdicts if each.chosen)
    return ExplainedStep(
        engine.call.op, engine.call.dtype, engine.kernel, reason, node.kind.info, node.line
    )


def _op(node: Node) -> str:
    return engine_of(node).call.op


def _readers(node: Node, users: dict[Node, list[Node]]) -> Iterator[Node]:
    """The steps and joins that use it, or a view of it."""
    waiting = list(users[node])
    for user in waiting:
        if isinstance(user.what, ViewOf):
            waiting += users[user]
        else:
            yield user


def _obstacle(node: Node, user: Node, later_stages: Sequence[Stage]) -> str:
    if isinstance(user.what, Join):
        return f"the result of {_op(node)} goes into a joined array."
    later = engine_of(user)
    if not later.executor.link:
        return f"{later.call.op} takes whole arrays."
    if node not in user.operands:
        return f"the result of {_op(node)} is stored, for {later.call.op} to read a view of it."
    shape = (user.operands[0] if is_reduction(user) else user).kind.shape
    if shape != node.kind.shape:
        return f"{later.call.op} works over another shape, {shape}."
    needs = set(in_order([user]))
    between = itertools.takewhile(lambda x: user not in _nodes(x), later_stages)
    if awaited := [x for stage in between for x in _nodes(stage) if x.engine and x in needs]:
        return f"{later.call.op} also needs the result of {_op(awaited[-1])}, which comes later."
    if is_reduction(user):
        return f"{later.call.op} reduces other axes."
    return f"{later.call.op} also reads a view or a joined array that is made after this pass."


def _nodes(stage: Stage) -> list[Node]:
    return [*stage.steps, *stage.tails] if isinstance(stage, PlannedPass) else [stage]


def _reason(program: Program, stage: Stage, users: dict[Node, list[Node]]) -> str:
    if isinstance(stage, Node):
        return f"the kernel {engine_of(stage).kernel} runs its own loops, over whole arrays."
    if stage in program.faults:
        return program.faults[stage]
    if stage.is_cut:
        return "it has as many steps or arrays as one pass takes."
    if used := dict.fromkeys(_op(x) for x in stage.tails if any(_readers(x, users))):
        whose = "their results" if len(used) > 1 else "its result"
        return f"{' and '.join(used)} must see every element before {whose} can be used."
    inside, later = set(_nodes(stage)), program.stages[program.stages.index(stage) + 1 :]
    leaving = ((x, user) for x in stage.stored for user in _readers(x, users) if user not in inside)
    return next((_obstacle(*pair, later) for pair in leaving), "its results are returned.")


def _notes(nodes: Sequence[Node]) -> Iterator[str]:
    arrays = (x for x in nodes if isinstance(x.what, Leaf) and not x.what.is_number)
    wide = (x for x in nodes if x.engine and x.kind.shape and x.kind.info.dtype == "float64")
    if (first := next(wide, None)) and not any(
        x.kind.info.dtype == "float64" and x.kind.shape == first.kind.shape for x in arrays
    ):
        where = f" at {first.line}" if first.line else ""
        yield (
            f"Note: float64 starts{where}, though no input of that shape has it. NumPy gives it to "
            "integers that meet a float or /, and spreads it from np.float64 scalars and arrays. "
            "If float32 will do, cast with .astype(np.float32) first."
        )


def explain(name: str, program: Program, device: Device) -> FusedExplanation:
    users: dict[Node, list[Node]] = {node: [] for node in program.nodes}
    for node in program.nodes:
        for operand in node.operands:
            users[operand].append(node)
    passes = []
    for stage in program.stages:
        if isinstance(stage, PlannedPass):
            steps, shape = [*stage.steps, *stage.tails], stage.shape
        else:
            steps, shape = [stage] * bool(stage.engine), stage.kind.shape
        if steps:
            passes.append(
                ExplainedPass(shape, tuple(map(_step, steps)), _reason(program, stage, users))
            )
    return FusedExplanation(name, device, tuple(passes), tuple(_notes(program.nodes)))
