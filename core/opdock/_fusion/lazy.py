"""A trace over Dask arrays. Each pass becomes one task for each chunk, which runs it as a chain."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from .._base.errors import ValidationError
from .._select.catalog import Catalog
from .._values import arrays
from .._values.device import DeviceLike
from .._values.info import TensorInfo
from .._values.tensor import unwrap, wrap
from . import arguments, eager, grouping, running
from .context import Context, arguments_of, context_for
from .graph import Node, in_order
from .grouping import Pass
from .steps import Join, Leaf, Recipe, View, kind_of
from .trace import Trace, Value


@attrs.frozen
class ChunkChain:
    """A pass by names, which any process can run on its chunks."""

    inputs: tuple[TensorInfo, ...]
    is_number: tuple[bool, ...]
    steps: tuple[tuple[str, str | None, dict[str, Any], tuple[int, ...]], ...]
    """The operator, the plugin that has it, the options, and the numbers of the operands."""
    stored: tuple[int, ...]

    def run(self, catalog: Catalog, device: DeviceLike | None, chunks: Sequence[Any]) -> list[Any]:
        place = arguments.placement([], device)
        trace = Trace(
            context_for(catalog, place.device), Value, eager.refuser("a task has no Python")
        )
        values = []
        for chunk, info, is_number in zip(chunks, self.inputs, self.is_number, strict=True):
            array = np.asarray(chunk) if np.isscalar(chunk) else arrays.host_array(chunk)
            kind = kind_of(array.shape, array.dtype, info.quant)
            if kind.info.dtype != info.dtype:
                raise ValidationError(
                    f"a Dask array declares {info.storage} chunks, but one is {array.dtype}. "
                    "Correct the dtype= that it was made with."
                )
            values.append(trace.lift(array[()]) if is_number else trace.leaf(kind, array))
        for op, plugin, options, operands in self.steps:
            values.append(
                trace.as_plugin(plugin, trace.call, op, [values[x] for x in operands], options)
            )
        program = running.remembered_program(
            trace.context, trace.steps, [values[x]._number for x in self.stored]
        )
        return list(map(unwrap, running.run(program, list(trace.data.values()), None, place, True)))


def _chain_of(stage: Pass) -> ChunkChain:
    numbers = {node: number for number, node in enumerate([*stage.inputs, *stage.steps])}
    steps = []
    for node in stage.steps:
        assert isinstance(node.what, Recipe)
        operands = tuple(numbers[each] for each in node.operands)
        steps.append((node.what.op, node.what.home, dict(node.what.options), operands))
    return ChunkChain(
        tuple(node.kind.info for node in stage.inputs),
        tuple(isinstance(x.what, Leaf) and x.what.is_number for x in stage.inputs),
        tuple(steps),
        tuple(numbers[node] for node in stage.stored),
    )


def _call(context: Context, adapter: Any, node: Node, operands: list[Any], device: Any) -> Any:
    recipe, engine = node.what, node.engine
    assert isinstance(recipe, Recipe) and engine
    tensors = (wrap(x.kind.quant, array) for x, array in zip(node.operands, operands, strict=True))
    bound = {**arguments_of(engine.operator, recipe, tensors), "device": device}
    if any(map(arrays.is_dask, operands)):
        return unwrap(adapter.run(lambda bound: engine, bound))
    return unwrap(engine.run(engine.accept(bound), bound))


def run_lazily(
    context: Context, adapter: Any, results: Sequence[Node], data: Sequence[Any], device: Any
) -> list[Any]:
    """Reductions and other operators go by their own window laws. What needs no chunk runs now."""
    values = {
        node: adapter.operand(
            unwrap(data[node.source]) if type(node.source) is int else node.source
        )
        for node in in_order(results)
        if isinstance(node.what, Leaf)
    }
    for stage in grouping.schedule(results, lambda node: node.is_elementwise, lambda node: False):
        if isinstance(stage, Pass):
            chain, inputs = _chain_of(stage), [values[node] for node in stage.inputs]
            if any(map(arrays.is_dask, inputs)):
                infos = [node.kind.info for node in stage.stored]
                stored = adapter.map_chunks(chain, context.catalog, device, inputs, infos)
            else:
                stored = chain.run(context.catalog, device, inputs)
            values.update(zip(stage.stored, stored, strict=True))
            continue
        what, operands = stage.what, [values[node] for node in stage.operands]
        if (
            isinstance(what, View)
            and what.how in ("reshape", "bits")
            and arrays.is_dask(operands[0])
        ):
            values[stage] = (adapter.reshape if what.how == "reshape" else adapter.view)(
                operands[0], what.argument
            )
        elif isinstance(what, View):
            values[stage] = what.apply(operands[0])
        elif isinstance(what, Join):
            lazy = any(map(arrays.is_dask, operands))
            values[stage] = np.concatenate(
                [adapter.lazy(x) if lazy else x for x in operands], what.axis
            )
        else:
            values[stage] = _call(context, adapter, stage, operands, device)
    return [adapter.lazy(values[node]) for node in results]
