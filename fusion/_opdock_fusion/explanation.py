"""What `explain` says of a fused function: its passes, where each ends and why."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from opdock._declare.kernel import Kernel
from opdock._select.explanation import printable
from opdock._values.device import Device
from opdock._values.info import Shape, TensorInfo
from .graph import Node, in_order
from .handover import HandOver
from .passes import engine_of
from .program import Program
from .refusals import Line
from .steps import TAILS, InPass, Join, View
from .sweeping import Stage, nodes_of, passes_of, writes

RETURNED = "its results are returned"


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
    compiled: bool = False
    """Whether it runs as one compiled loop."""
    _remark: str | None = None


@attrs.frozen(repr=False)
class FusedExplanation:
    """Prints as a table for each pass."""

    name: str
    device: Device
    passes: tuple[ExplainedPass, ...]
    handed_over: tuple[HandOver, ...]
    notes: tuple[str, ...]
    _events: tuple[ExplainedPass | str, ...]

    def __repr__(self) -> str:
        count = f"{len(self.passes)} pass{'es' * (len(self.passes) != 1)}"
        count += f", {len(self.handed_over)} handed over" * bool(self.handed_over)
        cells = (_cells(step) for each in self.passes for step in each.steps)
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines, numbers = (
            [f"{self.name} on {self.device} ({self.device.model}): {count}"],
            itertools.count(1),
        )
        for each in self._events:
            if isinstance(each, str):
                lines.append(each)
                continue
            lines.append(f"pass {next(numbers)}, over {each.shape}")
            lines += [
                f"  {'  '.join(map(str.ljust, _cells(x), widths))}".rstrip() for x in each.steps
            ]
            lines.append(f"  It ends because {each.reason}")
            lines += [f"  {each._remark}"] if each._remark else []
        return "\n".join(map(printable, "\n".join([*lines, *self.notes]).split("\n")))


def _cells(step: ExplainedStep) -> tuple[str, ...]:
    types = step.dtype if step.dtype == step.out.dtype else f"{step.dtype} -> {step.out.dtype}"
    return step.op, types, step.kernel.name, str(step.line or "")


def _step(node: Node) -> ExplainedStep:
    engine = engine_of(node)
    reason = next(each.reason for each in engine.selection.explain().verdicts if each.chosen)
    return ExplainedStep(
        engine.call.op, engine.call.dtype, engine.kernel, reason, node.info, node.line
    )


def _op(node: Node) -> str:
    return engine_of(node).call.op


def _readers(node: Node, users: dict[Node, list[Node]]) -> Iterator[Node]:
    """The steps and joins that use it, or a view of it."""
    waiting = list(users[node])
    for user in waiting:
        if user.is_a(View):
            waiting += users[user]
        else:
            yield user


def _obstacle(node: Node, user: Node, later_stages: Sequence[Stage]) -> str:
    if user.is_a(Join):
        return f"the result of {_op(node)} goes into a joined array."
    later = engine_of(user)
    if not (later.executor.link or user.is_a(InPass)):
        return f"{later.call.op} takes whole arrays."
    if node not in user.operands:
        return f"the result of {_op(node)} is stored, for {later.call.op} to read a view of it."
    shape = (user.operands[0] if user.is_a(TAILS) else user).info.shape
    if shape != node.info.shape:
        return f"{later.call.op} works over another shape, {shape}."
    needs = set(in_order([user]))
    between = itertools.takewhile(lambda x: user not in nodes_of(x), later_stages)
    if awaited := [x for stage in between for x in nodes_of(stage) if x.engine and x in needs]:
        return f"{later.call.op} also needs the result of {_op(awaited[-1])}, which comes later."
    if user.is_a(TAILS):
        return f"{later.call.op} reduces other axes."
    return f"{later.call.op} also reads a view or a joined array that is made after this pass."


def _reason(program: Program, stage: Stage, users: dict[Node, list[Node]], why: str) -> str:
    if isinstance(stage, Node):
        return f"the kernel {engine_of(stage).kernel} runs its own loops, over whole arrays."
    if fault := program.faults.get(stage):
        return fault
    inside, later = set(nodes_of(stage)), program.stages[program.stages.index(stage) + 1 :]
    leaving = [
        (x, user) for x in writes(stage) for user in _readers(x, users) if user not in inside
    ]
    if passes_of(stage)[-1].is_cut:
        return "it has as many steps or arrays as one pass takes."
    if used := dict.fromkeys(_op(x) for x, _ in leaving if x.is_a(TAILS)):
        whose = "their results" if len(used) > 1 else "its result"
        return f"{' and '.join(used)} must see every element before {whose} can be used."
    return next((_obstacle(*pair, later) for pair in leaving), f"{why}.")


def _at(node: Node) -> str:
    return f" at {node.line}" if node.line else ""


def _notes(nodes: Sequence[Node]) -> Iterator[str]:
    wide = [x for x in nodes if x.info.shape and x.info.dtype == "float64"]
    largest = max((x.info.size for x in wide if not x.operands), default=0)
    casts = (x for x in wide if x.engine and x.info.size > largest and _op(x) == "cast")
    if first := next(casts, None):
        yield (
            f"Note: float64 starts{_at(first)}, though no input that large has it. NumPy gives "
            "it to integers that meet a float or /, and spreads it from np.float64 scalars and "
            "arrays. If float32 will do, cast with .astype(np.float32) first."
        )


def _events(program: Program, why: str, outs: int) -> Iterator[ExplainedPass | str]:
    users: dict[Node, list[Node]] = {node: [] for node in program.nodes}
    for node in program.nodes:
        for operand in node.operands:
            users[operand].append(node)
    final = program.results if why == RETURNED else program.results[:outs]
    for stage in program.stages:
        shape = stage.info.shape if isinstance(stage, Node) else stage.shape
        if steps := [x for x in nodes_of(stage) if x.engine]:
            reason = _reason(program, stage, users, why)
            yield ExplainedPass(shape, tuple(map(_step, steps)), reason, *program.state_of(stage))
        elif isinstance(stage, Node) and stage.is_a(Join):
            for part in (x for x in stage.operands if program.placed.get(x) is not stage):
                is_fill = part.is_a(View) and not part.operands[0].info.shape
                yield f"{'fill' if is_fill else 'copy'} of {part.info}{_at(stage)}"
        for node in (x for x in writes(stage) if not (x.engine and x.engine.call.outs)):
            if node.info.size > 1 and not (
                node.is_a(View) or node in final or node in program.placed
            ):
                yield f"  It stores a temporary of {node.info}."
    yield from (f"copy of {x.info}, since its place overlaps an input" for x in program.late)


def explain(name: str, log: Sequence[Any], device: Device) -> FusedExplanation:
    """`log` has the hand-overs, remarks, and the programs that ran, each with why and whereto."""
    events: list[ExplainedPass | str] = []
    for each in log:
        if type(each) is HandOver:
            events.append(f"{each.what} is handed over at {each.line}")
        else:
            events += [each] if isinstance(each, str) else _events(*each)
    nodes = [node for each in log if type(each) is tuple for node in each[0].nodes]
    passes = tuple(each for each in events if isinstance(each, ExplainedPass))
    handed_over = tuple(each for each in log if type(each) is HandOver)
    return FusedExplanation(name, device, passes, handed_over, tuple(_notes(nodes)), tuple(events))
