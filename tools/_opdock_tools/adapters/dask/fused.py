"""A trace over Dask arrays. Each pass becomes one task for each chunk, which runs it as a chain."""

from __future__ import annotations

import contextlib
import copy
import operator
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import dask.array as da
import numpy as np
from dask.base import tokenize

from _opdock_backends.native import threads
from _opdock_backends.native._runtime import in_default_float_mode
from _opdock_fusion import grouping, handover, hooks  # noqa: F401
from _opdock_fusion._tracer import record
from _opdock_fusion.graph import Node, in_order
from _opdock_fusion.grouping import PlannedPass
from _opdock_fusion.refusals import Line, current_line
from _opdock_fusion.steps import NUMBER, Context, Join, Pick, Recipe, View, context_for
from _opdock_fusion.trace import Trace, leaf
from opdock._api import registry
from opdock._base.errors import ValidationError
from opdock._declare.elementwise import Elementwise
from opdock._plans.describe import choose_device
from opdock._select.catalog import Catalog
from opdock._select.choices import Choices
from opdock._values import arrays
from opdock._values.device import DeviceLike
from opdock._values.info import TensorInfo
from opdock._values.tensor import unwrap, wrap
from .arrays import broadcast, lazy, operand, reshape, row_major, view
from .calls import run

_VIEWS: dict[str, Callable[[Any, Any], Any]] = {
    "bits": view,
    "broadcast": broadcast,
    "reshape": reshape,
}


@attrs.frozen
class ChunkChain:
    """A pass by names, which any process can run on its chunks."""

    inputs: tuple[TensorInfo, ...]
    is_number: tuple[bool, ...]
    steps: tuple[tuple[str, str, dict[str, Any], tuple[int, ...], int | None], ...]
    """The operator, its plugin, the options, the numbers of the operands, and which result."""
    stored: tuple[int, ...]
    choices: Choices
    lines: tuple[Line | None, ...] = attrs.field(repr=False)

    def run(self, catalog: Catalog, device: DeviceLike | None, chunks: Sequence[Any]) -> list[Any]:
        trace, values = Trace(context_for(catalog, choose_device(None, device))), []
        for chunk, info, is_number in zip(chunks, self.inputs, self.is_number, strict=True):
            array = np.asarray(chunk) if np.isscalar(chunk) else arrays.host_array(chunk)
            if array.dtype.newbyteorder("=") != info.storage:
                raise ValidationError(
                    f"a Dask array declares {info.storage} chunks, but one is {array.dtype}. "
                    "Correct the dtype= that it was made with."
                )
            values.append(trace.lazy(leaf(array, info.quant, NUMBER if is_number else None)))
        for (op, plugin, options, operands, result), line in zip(
            self.steps, self.lines, strict=True
        ):
            inputs = [values[x] for x in operands]
            made = trace.run(record, catalog.operator(op, plugin), None, *inputs, **options)
            values.append(made if result is None else made[result])
            values[-1]._value.line = line
        results = [values[x] for x in self.stored]
        values = inputs = made = []  # what is not stored is not computed by itself
        trace.compute([each._value for each in results], "")
        return list(map(handover.read, results))


class ChunkTask:
    """A fused pass on one chunk. In another process it takes that one's default registry."""

    def __init__(self, chain: ChunkChain, catalog: Catalog | None, device: Any) -> None:
        self._chain, self._catalog, self._device = chain, catalog, device

    def __reduce__(self) -> tuple[Any, ...]:
        return ChunkTask, (self._chain, None, self._device)

    def _catalog_here(self) -> Catalog:
        return self._catalog or registry.default._usual_planner().under(self._chain.choices).catalog

    def __dask_tokenize__(self) -> str:
        catalog = self._catalog_here()
        references = [
            catalog.operator(op, plugin).reference for op, plugin, *_ in self._chain.steps
        ]
        return str(tokenize(row_major([repr(self._chain), references, self._device])))

    def __call__(self, *chunks: Any) -> Any:
        catalog = self._catalog_here()
        with threads.serial():
            results = in_default_float_mode(self._chain.run, catalog, self._device, chunks)
        return results if results[1:] else results[0]


def _map_chunks(
    chain: ChunkChain,
    catalog: Catalog,
    device: Any,
    inputs: Sequence[Any],
    infos: Sequence[TensorInfo],
) -> list[Any]:
    """The results of a fused pass, from one task for each chunk."""
    axes = tuple(range(infos[0].ndim))
    pairs = [
        each
        for array in inputs
        for each in (
            (lazy(array), axes[len(axes) - array.ndim :])
            if arrays.is_dask(array) or array.ndim
            else (array.copy(), None)
        )
    ]
    metas = [np.empty((0,) * len(axes), info.storage) for info in infos]
    task = ChunkTask(chain, catalog, device)
    joint = da.blockwise(task, axes, *pairs, token="fused", meta=metas[0])
    if len(infos) == 1:
        return [joint]
    return [
        joint.map_blocks(operator.getitem, place, meta=meta) for place, meta in enumerate(metas)
    ]


def _chain_of(stage: PlannedPass, choices: Choices) -> ChunkChain:
    numbers = {node: number for number, node in enumerate([*stage.inputs, *stage.steps])}
    steps = []
    for node in stage.steps:
        assert isinstance(node.what, Recipe)
        operands = tuple(numbers[each] for each in node.operands)
        op = node.what.operator
        steps.append((op.name, op.plugin, dict(node.what.options), operands, node.what.result))
    return ChunkChain(
        tuple(node.info for node in stage.inputs),
        tuple(x.what is NUMBER for x in stage.inputs),
        tuple(steps),
        tuple(numbers[node] for node in stage.stored),
        choices,
        tuple(node.line or current_line() for node in stage.steps),
    )


def _call(node: Node, operands: list[Any], device: Any) -> Any:
    recipe, engine = node.what, node.engine
    assert isinstance(recipe, Recipe) and engine
    tensors = (wrap(x.info.quant, array) for x, array in zip(node.operands, operands, strict=True))
    bound = {**recipe.arguments(tensors), "device": device}
    if any(map(arrays.is_dask, operands)):
        return unwrap(run(lambda bound: engine, bound, node.line))
    return unwrap(engine.run(engine.accept(bound), bound))


def run_fused_lazily(
    context: Context, results: Sequence[Node], data: Sequence[Any], device: Any
) -> list[Any]:
    """Reductions and other operators go by their own window laws. What needs no chunk runs now."""
    values = {
        node: operand(unwrap(data[node.source]) if type(node.source) is int else node.source)
        for node in in_order(results)
        if not node.operands
    }
    choices = context.catalog.choices
    for stage in grouping.Scheduler(results, lambda x: x.is_a(Elementwise), lambda x: False).run():
        if isinstance(stage, PlannedPass):
            chain, inputs = _chain_of(stage, choices), [values[node] for node in stage.inputs]
            if any(map(arrays.is_dask, inputs)):
                infos = [node.info for node in stage.stored]
                stored = _map_chunks(chain, context.catalog, device, inputs, infos)
            else:
                stored = chain.run(context.catalog, device, inputs)
            values.update(zip(stage.stored, stored, strict=True))
            continue
        what, operands = stage.what, [values[node] for node in stage.operands]
        if isinstance(what, View) and what.how in _VIEWS and arrays.is_dask(operands[0]):
            values[stage] = _VIEWS[what.how](
                operands[0], stage.info.shape if what.argument is None else what.argument
            )
        elif isinstance(what, View):
            values[stage] = what.apply(operands[0], stage.info.shape)
        elif isinstance(what, Pick):
            values[stage] = unwrap(operands[0][what.result])
        elif isinstance(what, Join):
            if any(map(arrays.is_dask, operands)):
                values[stage] = da.concatenate(list(map(lazy, operands)), what.axis)
            else:
                values[stage] = np.concatenate(operands, what.axis)
        else:
            values[stage] = _call(stage, operands, device)
    found = (values[node] for node in results)  # each is its own, and may be written to
    return [copy.copy(each) if arrays.is_dask(each) else np.array(each) for each in found]


def lending(operands: Sequence[Any], trace: Trace) -> Any:
    return contextlib.nullcontext()
