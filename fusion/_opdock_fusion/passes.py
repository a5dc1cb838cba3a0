"""A planned pass as a function of arrays. See Chain for how it is called."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opdock._base.errors import DeviceError, OutOfMemoryError, warn_once
from opdock._declare.call import flatten
from opdock._declare.reduction import reduced_axes
from opdock._plans.engine import Engine
from opdock._values.backend import Session
from opdock._values.chain import Chain, ChainStep, Sweep
from .graph import Node
from .grouping import PlannedPass
from .steps import Counting, InPass, Unrolled
from .sweeping import PlannedSweep, operands_of, writes


def engine_of(node: Node) -> Engine:
    assert node.engine
    return node.engine


def _chain_of(stage: PlannedPass) -> Chain:
    numbers = {node: n for n, node in enumerate([*stage.inputs, *stage.scalars, *stage.steps])}

    def step(node: Node) -> ChainStep:
        link = getattr(node.what, "role", None) or engine_of(node).executor.link
        return ChainStep(link, tuple(numbers[each] for each in node.operands), node.info)

    return Chain(
        stage.shape,
        inputs=tuple(node.info for node in stage.inputs),
        scalars=tuple(node.info for node in stage.scalars),
        steps=tuple(map(step, stage.steps)),
        stored=tuple(numbers[node] for node in stage.stored),
        tails=tuple(map(step, stage.tails)),
        axes=stage.axes,
        positions=any(getattr(engine_of(x).operator, "positions", False) for x in stage.tails),
    )


def sweep_of(stage: PlannedSweep) -> Sweep:
    values = [*stage.inputs, *(node for each in stage.passes for node in writes(each))]
    numbers = {value: number for number, value in enumerate(values)}
    operands = (
        tuple(numbers[stage.made.get(x[0], x)] for x in operands_of(each)) for each in stage.passes
    )
    chains, stored = map(_chain_of, stage.passes), (numbers[node] for node in stage.stored)
    return Sweep(len(stage.rows), len(stage.inputs), tuple(chains), tuple(operands), tuple(stored))


def _as_its_operator_takes(node: Node, operands: list[Any], session: Session) -> list[Any]:
    infos = [info for _, info in flatten(engine_of(node).call.inputs) if info]
    if node.is_a(Unrolled):
        whole = session.empty(infos[0].shape, infos[0].storage)
        axis = next(n for n in reduced_axes(engine_of(node).call) if whole.shape[n] > 1)
        for place, plane in enumerate(operands):
            target = whole[(*[slice(None)] * axis, slice(place, place + 1))]
            session.copy(session.clone(plane).view(whole.dtype).reshape(target.shape), target)
        return [whole]
    if node.is_a(Counting):
        operands[0] = session.clone(operands[0]).reshape(infos[0].shape)
    rest = (x.view(info.storage) for x, info in zip(operands, infos, strict=True))
    return [info and next(rest) for _, info in flatten(engine_of(node).call.inputs)]


class _OneByOne:
    """Each step as a call of its own."""

    def __init__(self, stage: PlannedPass, session: Any) -> None:
        self._stage, self._session = stage, session

    def __call__(self, *operands: Any) -> Sequence[Any]:
        stage, session = self._stage, self._session
        results = [*stage.stored, *stage.tails]
        values = dict(zip([*stage.inputs, *stage.scalars], operands[len(results) :], strict=True))
        values |= {x: session.constant(values[x]) for x in stage.scalars if not x.info.shape}
        for node in [*stage.steps, *stage.tails]:
            inputs = _as_its_operator_takes(node, [values[x] for x in node.operands], session)
            values[node] = engine_of(node).executor.run_resident(*inputs, None)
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


def sweep_function(stage: PlannedSweep, session: Session) -> Any:
    """None if its passes only build apart."""
    try:
        return session.build_pass(sweep_of(stage))
    except OutOfMemoryError:
        raise
    except DeviceError:
        return None


def function_of(stage: PlannedPass, session: Session) -> tuple[Any, str | None]:
    """The function, and the reason if it is not one pass after all."""
    nodes = [*stage.steps, *stage.tails]
    if len(nodes) == 1 and not (stage.scalars or session.device.is_host or nodes[0].is_a(InPass)):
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
