"""A planned pass as a function of arrays. See Chain for how it is called."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opdock._base.errors import DeviceError, OutOfMemoryError, warn_once
from opdock._declare.reduction import Reduction, reduced_axes
from opdock._plans.engine import Engine
from opdock._values.backend import Session
from opdock._values.chain import Chain, ChainStep
from .graph import Node
from .grouping import PlannedPass


def engine_of(node: Node) -> Engine:
    assert node.engine
    return node.engine


def _chain_of(stage: PlannedPass) -> Chain:
    numbers = {node: n for n, node in enumerate([*stage.inputs, *stage.scalars, *stage.steps])}

    def step(node: Node) -> ChainStep:
        operands = tuple(numbers[each] for each in node.operands)
        return ChainStep(engine_of(node).executor.link, operands, node.info)

    operators = [engine_of(tail).operator for tail in stage.tails]
    return Chain(
        stage.shape,
        inputs=tuple(node.info for node in stage.inputs),
        scalars=tuple(node.info for node in stage.scalars),
        steps=tuple(map(step, stage.steps)),
        stored=tuple(numbers[node] for node in stage.stored),
        tails=tuple(map(step, stage.tails)),
        axes=reduced_axes(engine_of(stage.tails[0]).call) if stage.tails else (),
        positions=any(isinstance(each, Reduction) and each.positions for each in operators),
    )


class _OneByOne:
    """Each step as a call of its own."""

    def __init__(self, stage: PlannedPass, session: Any) -> None:
        self._stage, self._session = stage, session

    def __call__(self, *operands: Any) -> Sequence[Any]:
        stage, session = self._stage, self._session
        results = [*stage.stored, *stage.tails]
        values = dict(zip([*stage.inputs, *stage.scalars], operands[len(results) :], strict=True))
        values |= {node: session.constant(values[node]) for node in stage.scalars}
        for node in [*stage.steps, *stage.tails]:
            engine = engine_of(node)
            infos = engine.call.inputs.values()
            inputs = (
                values[x].view(info.storage) for x, info in zip(node.operands, infos, strict=True)
            )
            values[node] = engine.executor.run_resident(*inputs, None)
        for node, out in zip(results, operands, strict=False):
            if out is not None:
                session.copy(values[node], out)
                values[node] = out
        return [values[node] for node in results]


def _as_call(stage: PlannedPass, node: Node) -> Any:
    """The operator's own program serves, which may be built already."""
    executor, places = engine_of(node).executor, [stage.inputs.index(x) for x in node.operands]
    executor.prepare()
    return lambda out, *inputs: (executor.runner(*[inputs[n] for n in places], out),)


def function_of(stage: PlannedPass, session: Session) -> tuple[Any, str | None]:
    """The function, and the reason if it is not one pass after all."""
    nodes = [*stage.steps, *stage.tails]
    if len(nodes) == 1 and not (stage.scalars or session.device.is_host):
        return _as_call(stage, nodes[0]), None
    try:
        return session.build_pass(_chain_of(stage)), None
    except OutOfMemoryError:
        raise
    except DeviceError as error:
        for node in nodes:  # a source that fails by itself is the fault
            engine_of(node).executor.prepare()
        reason = "its sources do not build together, so its steps run one by one"
        warn_once(f"a fused pass is slow: {reason}. {error}")
        return _OneByOne(stage, session), f"{reason}."
