"""An operator's call on Dask arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dask.base import tokenize
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from _opdock_fusion.refusals import Line, current_line
from opdock._base.errors import ValidationError, errors_about
from opdock._declare.call import flatten, items_of
from opdock._plans import describe
from opdock._plans.engine import Engine
from opdock._plans.operands import adapter_for, gather
from opdock._values.arrays import is_dask
from opdock._values.device import Device
from opdock._values.tensor import unwrap, wrap
from .arrays import check, from_graph, row_major
from .graphs import Graph
from .job import Job


def _operands(engine: Engine, bound: Mapping[str, Any]) -> list[Any]:
    """The flattened inputs, each a Dask array, a NumPy array or None."""
    gathered = flatten(gather(engine.operator, bound, engine.call.dtype).inputs)
    values = items_of(
        bound[name] if isinstance(info, tuple) else (bound.get(name),)
        for name, info in engine.call.inputs.items()
    )
    found = []
    for (name, given), value in zip(gathered, map(unwrap, values), strict=True):
        if is_dask(value):
            found.append(value)
        elif given and given.array is None:
            raise ValidationError(f"{name}: a TensorInfo has no data to run on. Pass an array.")
        else:
            found.append(given and row_major(given.array))
    return found


def device_of(items: Sequence[Any], asked: Any) -> Device:
    return describe.choose_device(None, asked)


def refuse_out(out: Any) -> None:
    if out is not None:
        raise ValidationError(
            "with Dask arrays the result is lazy, so out= cannot be used. Leave it away, and "
            "write the result with dask.array.store(result, target)."
        )


def run(
    engine_for: Callable[[Mapping[str, Any]], Engine],
    bound: Mapping[str, Any],
    line: Line | None = None,
) -> Any:
    refuse_out(bound.get("out"))
    if bound.get("window") is not None:
        raise ValidationError("Dask splits the work by chunks, so window= cannot be used.")
    for name, value in bound.items():
        with errors_about(name):
            for item in items_of([value]):
                check(unwrap(item))

    engine = engine_for(bound)
    call, device, operands = engine.call, bound.get("device"), _operands(engine, bound)
    if engine.kernel._composer and call.out:  # its steps know best how to split
        results = engine.settings.run_lazily(adapter_for(bound), operands, device)
    else:
        job = Job.of(engine, device, line or current_line())
        name = f"{call.op}-{tokenize(row_major(job.identity()), operands)}"
        graph = Graph(name, job, operands)
        chunks = graph.fill()
        layers = HighLevelGraph.from_collections(name, graph.tasks, graph.dependencies)
        if call.out is None:
            return Delayed(name, layers)
        if call.outs:
            results = graph.picked(layers)
        else:
            results = [from_graph(layers, name, chunks, call.out.storage)]
    gives_tensor = engine.gives_tensor(bound)
    pairs = zip(results, call._results, strict=True)
    results = [wrap(out.quant, x) if out.quant or gives_tensor else x for x, out in pairs]
    return tuple(results) if call.outs else results[0]
