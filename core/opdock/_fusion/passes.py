"""A Pass as a function of arrays, on either back end. See Chain for how it is called."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._backends.chain import Chain, Step
from .._base.errors import DeviceError, OutOfMemoryError, warn_once
from .._declare.reduction import Reduction, reduced_axes
from .._plans.engine import Engine
from .._values.device_array import Session
from .graph import Node
from .grouping import Pass
from .native import native_pass


def engine_of(node: Node) -> Engine:
    assert node.engine
    return node.engine


def chain_of(stage: Pass) -> Chain:
    numbers = {node: n for n, node in enumerate([*stage.inputs, *stage.scalars, *stage.steps])}

    def step(node: Node) -> Step:
        operands = tuple(numbers[each] for each in node.operands)
        return Step(engine_of(node).executor.link, operands, node.kind.info)

    operators = [engine_of(tail).operator for tail in stage.tails]
    return Chain(
        stage.shape,
        inputs=tuple(node.kind.info for node in stage.inputs),
        scalars=tuple(node.kind.info for node in stage.scalars),
        steps=tuple(map(step, stage.steps)),
        stored=tuple(numbers[node] for node in stage.stored),
        tails=tuple(map(step, stage.tails)),
        axes=reduced_axes(engine_of(stage.tails[0]).call) if stage.tails else (),
        positions=any(isinstance(each, Reduction) and each.positions for each in operators),
    )


class _OneByOne:
    """Each step as a call of its own."""

    def __init__(self, stage: Pass, session: Any) -> None:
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


def _as_call(stage: Pass, node: Node) -> Any:
    """The operator's own program serves, which may be built already."""
    executor, places = engine_of(node).executor, [stage.inputs.index(x) for x in node.operands]
    executor.prepare()
    return lambda out, *inputs: (executor.runner(*[inputs[n] for n in places], out),)


def function_of(stage: Pass, session: Session | None) -> tuple[Any, str | None]:
    """The function, and the reason if it is not one pass after all."""
    chain = chain_of(stage)
    if session is None:
        return native_pass(chain), None
    if len(nodes := [*stage.steps, *stage.tails]) == 1 and not stage.scalars:
        return _as_call(stage, nodes[0]), None
    from .._backends.opencl.passes import OpenCLPass
    from .isolation import isolated

    def apart(steps: tuple[Step, ...]) -> tuple[Step, ...]:
        return tuple(x._replace(link=x.link._replace(part=isolated(x.link.part))) for x in steps)

    chain = chain._replace(steps=apart(chain.steps), tails=apart(chain.tails))
    group_size = min(step.link.group_size for step in (*chain.steps, *chain.tails))
    try:
        return OpenCLPass(chain, session, group_size), None  # type: ignore[arg-type]
    except OutOfMemoryError:
        raise
    except DeviceError as error:
        for node in nodes:  # a source that fails by itself is the fault
            engine_of(node).executor.prepare()
        reason = "its sources do not build together, so its steps run one by one"
        warn_once(f"a fused pass is slow: {reason}. {error}")
        return _OneByOne(stage, session), f"{reason}."
