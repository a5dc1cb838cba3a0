"""Dask arrays as operands. The operator's window law alone says how its work splits into tasks."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from ..._base.errors import ValidationError, errors_about
from ..._declare.call import flatten
from ..._plans.operands import gather
from ..._plans.plan import Plan
from ..._values import arrays
from ..._values.device_array import DeviceArray
from ..._values.tensor import Tensor, wrap
from .graphs import Graph
from .job import Job


def _items(value: Any) -> Iterator[Any]:
    yield from value if isinstance(value, tuple) else [value]


def _data(item: Any) -> Any:
    return item._data if isinstance(item, Tensor) else item


def _check(data: Any) -> None:
    if isinstance(data, DeviceArray) or arrays.is_pyopencl(data):
        raise ValidationError(
            "it lives on a device, which Dask's tasks cannot reach. Bring it to the host first."
        )
    if arrays.is_dask(data):
        if any(map(math.isnan, data.shape)):
            raise ValidationError(
                "this Dask array's chunk sizes are unknown. Call its .compute_chunk_sizes() first."
            )
        if not isinstance(data._meta, np.generic):
            arrays.host_array(data._meta)  # refuses masked chunks, and those on a GPU


def _operands(plan: Plan, bound: Mapping[str, Any]) -> list[Any]:
    """The flattened inputs, each a Dask array, a NumPy array or None."""
    found = []
    for name, group in gather(plan._operator, bound, plan._call.dtype).inputs.items():
        many = isinstance(group, tuple)
        values = bound[name] if many else [bound.get(name)]
        for (_, given), value in zip(flatten({name: group}), values, strict=True):
            if arrays.is_dask(_data(value)):
                found.append(_data(value))
            elif given and given.array is None:
                raise ValidationError(f"{name}: a TensorInfo has no data to run on. Pass an array.")
            else:
                found.append(given and given.array)
    return found


def run(plan_for: Callable[[Mapping[str, Any]], Plan], bound: Mapping[str, Any]) -> Any:
    if bound.get("out") is not None:
        raise ValidationError(
            "with Dask arrays the result is lazy, so out= cannot be used. Leave it away, and "
            "write the result with dask.array.store(result, target)."
        )
    if bound.get("window") is not None:
        raise ValidationError("Dask splits the work by chunks, so window= cannot be used.")
    for name, value in bound.items():
        with errors_about(name):
            for item in _items(value):
                _check(_data(item))

    plan = plan_for(bound)
    job, operands = Job.of(plan, bound.get("device")), _operands(plan, bound)
    name = f"{plan._call.op}-{tokenize(job.identity(), operands)}"
    graph = Graph(name, job, operands)
    chunks = graph.fill()
    layers = HighLevelGraph.from_collections(name, graph.tasks, graph.dependencies)
    if plan.out is None:
        return Delayed(name, layers)
    result = da.Array(layers, name, chunks, meta=np.empty((0,) * plan.out.ndim, plan.out.storage))
    given = (item for value in bound.values() for item in _items(value))
    as_tensor = plan.out.quant or any(isinstance(item, Tensor) for item in given)
    return wrap(plan.out.quant, result) if as_tensor else result
