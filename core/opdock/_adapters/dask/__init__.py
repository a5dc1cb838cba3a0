"""Dask arrays as operands. The operator's window law alone says how its work splits into tasks."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from ..._backends import devices
from ..._base.errors import ValidationError, errors_about
from ..._declare.call import flatten, items_of
from ..._plans.engine import Engine
from ..._plans.operands import gather
from ..._select.catalog import Catalog
from ..._values import arrays, foreign
from ..._values.device import Device
from ..._values.device_array import DeviceArray
from ..._values.info import TensorInfo, refuse_unknown_extents
from ..._values.layout import reshaped, viewed
from ..._values.tensor import unwrap, wrap
from .graphs import Graph, from_memory
from .job import ChunkTask, Job


def hold(array: Any) -> Any:
    _refuse_masked(array)
    foreign.warn_of_lost_meaning(array._meta)
    return array


def reshape(array: Any, shape: Any) -> Any:
    _check(array)
    shape = reshaped(array.shape, shape)
    if not array.size:
        return da.empty(shape, dtype=array.dtype, chunks=-1)
    try:
        return array.reshape(shape)
    except NotImplementedError:  # Dask only merges axes or splits them, not both at once
        return array.reshape(-1).reshape(shape)


def view(array: Any, dtype: np.dtype[Any]) -> Any:
    _check(array)
    shape = viewed(array.shape, array.dtype, dtype)
    if not array.size:
        return da.empty(shape, dtype=dtype, chunks=-1)
    chunks = array.chunks
    if shape != array.shape:
        if any(extent * array.itemsize % dtype.itemsize for extent in chunks[-1]):
            array = array.rechunk({array.ndim - 1: -1})
        last = tuple(extent * array.itemsize // dtype.itemsize for extent in array.chunks[-1])
        chunks = (*array.chunks[:-1], last)
    meta = np.empty((0,) * array.ndim, dtype)
    return array.map_blocks(_view_chunk, dtype, chunks=chunks, meta=meta)


def _view_chunk(chunk: Any, dtype: np.dtype[Any]) -> Any:
    return arrays.row_major(np.asarray(chunk)).view(dtype)


def _refuse_masked(array: Any) -> None:
    foreign.refuse_masked(array._meta, "dask.array.ma.filled(x, value)")


def _check(data: Any) -> None:
    if isinstance(data, DeviceArray) or arrays.is_pyopencl(data):
        raise ValidationError(
            "it lives on a device, which Dask's tasks cannot reach. Bring it to the host first, "
            'with od.Tensor(x).to("cpu").'
        )
    if arrays.is_dask(data):
        refuse_unknown_extents(data.shape)
        _refuse_masked(data)
        if not isinstance(data._meta, np.generic):
            arrays.host_array(data._meta)  # refuses chunks on a GPU


def _row_major(value: Any) -> Any:
    """Dask names an array after its bytes in memory order, and so takes a square for its
    transpose. Whatever gets a name is therefore put in one order first."""
    if isinstance(value, np.ndarray):
        return value if value.flags.c_contiguous else arrays.row_major(value)
    if isinstance(value, dict):
        return {key: _row_major(item) for key, item in value.items()}
    return type(value)(map(_row_major, value)) if type(value) in (list, tuple) else value


def _operands(engine: Engine, bound: Mapping[str, Any]) -> list[Any]:
    """The flattened inputs, each a Dask array, a NumPy array or None."""
    gathered = flatten(gather(engine.operator, bound, engine.call.dtype).inputs)
    values = items_of(
        bound[name] if isinstance(info, tuple) else (bound.get(name),)
        for name, info in engine.call.inputs.items()
    )
    found = []
    for (name, given), value in zip(gathered, map(unwrap, values), strict=True):
        if arrays.is_dask(value):
            found.append(value)
        elif given and given.array is None:
            raise ValidationError(f"{name}: a TensorInfo has no data to run on. Pass an array.")
        else:
            found.append(given and _row_major(given.array))
    return found


def device_of(items: Sequence[Any], asked: Any) -> Device:
    return devices.find_local("cpu" if asked is None else asked)


def operand(data: Any) -> Any:
    _check(data)
    if isinstance(data, TensorInfo):
        raise ValidationError("a TensorInfo has no data to run on. Pass an array.")
    return data


def lazy(array: Any) -> Any:
    return array if arrays.is_dask(array) else from_memory(arrays.row_major(np.asarray(array)))


def map_chunks(
    chain: Any, catalog: Catalog, device: Any, inputs: Sequence[Any], infos: Sequence[TensorInfo]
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
    references = [catalog.operators[op].reference for op, *_ in chain.steps]
    name = f"fused-{tokenize(_row_major([repr(chain), references, device]), pairs)}"
    metas = [np.empty((0,) * len(axes), info.storage) for info in infos]
    task = ChunkTask(chain, catalog, device)
    joint = da.blockwise(task, axes, *pairs, name=name, meta=metas[0])
    if len(infos) == 1:
        return [joint]
    return [
        joint.map_blocks(operator.getitem, place, meta=meta) for place, meta in enumerate(metas)
    ]


def refuse_out(out: Any) -> None:
    if out is not None:
        raise ValidationError(
            "with Dask arrays the result is lazy, so out= cannot be used. Leave it away, and "
            "write the result with dask.array.store(result, target)."
        )


def run(engine_for: Callable[[Mapping[str, Any]], Engine], bound: Mapping[str, Any]) -> Any:
    refuse_out(bound.get("out"))
    if bound.get("window") is not None:
        raise ValidationError("Dask splits the work by chunks, so window= cannot be used.")
    for name, value in bound.items():
        with errors_about(name):
            for item in items_of([value]):
                _check(unwrap(item))

    engine = engine_for(bound)
    job, operands, out = (
        Job.of(engine, bound.get("device")),
        _operands(engine, bound),
        engine.call.out,
    )
    if engine.kernel._composer and out:  # its steps know best how to split
        result = engine.settings.run_lazily(sys.modules[__name__], operands, bound.get("device"))
        return wrap(out.quant, result) if engine.gives_tensor(bound) else result
    name = f"{engine.call.op}-{tokenize(_row_major(job.identity()), operands)}"
    graph = Graph(name, job, operands)
    chunks = graph.fill()
    layers = HighLevelGraph.from_collections(name, graph.tasks, graph.dependencies)
    if out is None:
        return Delayed(name, layers)
    result = da.Array(layers, name, chunks, meta=np.empty((0,) * out.ndim, out.storage))
    return wrap(out.quant, result) if engine.gives_tensor(bound) else result
