"""Dask arrays themselves: which are taken, their views, and making one from memory."""

from __future__ import annotations

import collections
import itertools
import math
from typing import Any

import dask.array as da
import numpy as np
from dask.array.core import normalize_chunks
from dask.base import tokenize
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task, TaskRef

from opdock._base.errors import ValidationError
from opdock._base.trees import map_within
from opdock._values import arrays
from opdock._values.backend import Resident
from opdock._values.info import Shape, TensorInfo, refuse_unknown_extents
from opdock._values.providers import is_instance
from opdock._values.views import reshaped, viewed
from .. import meanings


def hold(array: Any) -> Any:
    _refuse_masked(array)
    meanings.warn_of_lost_meaning(array._meta)
    return array


def reshape(array: Any, shape: Any) -> Any:
    check(array)
    shape = reshaped(array.shape, shape)
    if not array.size:
        return da.empty(shape, dtype=array.dtype, chunks=-1)
    if not hasattr(array, "reshape"):  # with query planning
        return _reshaped_by_rows(array, shape)
    try:
        return array.reshape(shape)
    except NotImplementedError:  # Dask only merges axes or splits them, not both at once
        return array.reshape(-1).reshape(shape)


def _reshaped_by_rows(array: Any, shape: Shape) -> Any:
    """Chunks of whole rows are runs of the flat array, so each is reshaped by itself."""

    def runs(chunks: Any) -> tuple[int, ...]:
        return tuple(map(math.prod, itertools.product(*chunks)))

    rows = array.rechunk(dict.fromkeys(range(1, array.ndim), -1)) if array.ndim > 1 else array
    chunks = normalize_chunks(("auto", *shape[1:])[: len(shape)], shape, dtype=array.dtype)
    flat = _each_reshaped(rows, (runs(rows.chunks),)).rechunk((runs(chunks),))
    return _each_reshaped(flat, chunks)


def _each_reshaped(array: Any, chunks: Any) -> Any:
    name = f"reshape-{tokenize(array, chunks)}"
    parts = zip(
        _keys(name, chunks), flatten(array.__dask_keys__()), itertools.product(*chunks), strict=True
    )
    tasks = {key: Task(key, np.reshape, TaskRef(old), shape) for key, old, shape in parts}
    return from_graph(
        HighLevelGraph.from_collections(name, tasks, [array]), name, chunks, array.dtype
    )


def broadcast(array: Any, shape: Shape) -> Any:
    if hasattr(array, "reshape"):
        return da.broadcast_to(array, shape)
    axes, model = tuple(range(len(shape))), da.empty(shape, dtype=array.dtype)  # for query planning
    own = axes[len(axes) - array.ndim :]
    return da.blockwise(_broadcast_chunk, axes, model, axes, array, own, meta=model._meta)


def _broadcast_chunk(model: Any, chunk: Any) -> Any:
    return np.broadcast_to(chunk, model.shape)


def view(array: Any, dtype: np.dtype[Any]) -> Any:
    check(array)
    shape = viewed(array.shape, array.dtype, dtype)
    if not array.size:
        return da.empty(shape, dtype=dtype, chunks=-1)
    chunks = array.chunks
    if shape != array.shape:
        if any(extent * array.dtype.itemsize % dtype.itemsize for extent in chunks[-1]):
            array = array.rechunk({array.ndim - 1: -1})
        last = tuple(extent * array.dtype.itemsize // dtype.itemsize for extent in array.chunks[-1])
        chunks = (*array.chunks[:-1], last)
    meta = np.empty((0,) * array.ndim, dtype)
    return array.map_blocks(_view_chunk, dtype, chunks=chunks, meta=meta)


def _view_chunk(chunk: Any, dtype: np.dtype[Any]) -> Any:
    return arrays.row_major(np.asarray(chunk)).view(dtype)


def _refuse_masked(array: Any) -> None:
    meanings.refuse_masked(array._meta, "dask.array.ma.filled(x, value)")


def check(data: Any) -> None:
    if isinstance(data, Resident) or is_instance(data, "pyopencl.array", "Array"):
        raise ValidationError(
            "it lives on a device, which Dask's tasks cannot reach. Bring it to the host first, "
            'with od.Tensor(x).to("cpu").'
        )
    if arrays.is_dask(data):
        refuse_unknown_extents(data.shape)
        _refuse_masked(data)
        if not isinstance(data._meta, np.generic):
            arrays.host_array(data._meta)  # refuses chunks on a GPU


def row_major(value: Any) -> Any:
    """Dask names an array after its bytes in memory order, and so takes a square for its
    transpose. Whatever gets a name is therefore put in one order first."""
    return map_within(value, _is_strided, arrays.row_major)


def _is_strided(value: Any) -> bool:
    return isinstance(value, np.ndarray) and not value.flags.c_contiguous


def operand(data: Any) -> Any:
    check(data)
    if isinstance(data, TensorInfo):
        raise ValidationError("a TensorInfo has no data to run on. Pass an array.")
    return data


def lazy(array: Any) -> Any:
    return array if arrays.is_dask(array) else from_memory(arrays.row_major(np.asarray(array)))


def from_memory(array: Any) -> Any:
    """Dask copies the array, so later changes to it do not reach the lazy result."""
    return da.from_array(array, chunks="auto" if array.size else -1)


class _NamedGraph(collections.ChainMap[Any, Any]):
    """Spares Dask from hashing every task, and all the data in them, to name it."""

    def __init__(self, graph: Any, name: str) -> None:
        super().__init__(graph)
        self._name = name

    def __dask_tokenize__(self) -> str:
        return self._name


def _keys(name: str, chunks: Any) -> list[Any]:
    return list(itertools.product([name], *(range(len(each)) for each in chunks)))


def from_graph(graph: Any, name: str, chunks: Any, dtype: np.dtype[Any]) -> Any:
    """The array whose chunks have the keys (name, *numbers)."""
    meta = np.empty((0,) * len(chunks), dtype)
    if not hasattr(da.Array, "expr"):
        return da.Array(graph, name, chunks, meta=meta)
    # With query planning an array is an expression. Persisting has the only way to one from tasks.
    rebuild, _ = da.empty(()).__dask_postpersist__()
    return rebuild(
        _NamedGraph(graph, name), meta, chunks, _keys(name, chunks), name.rpartition("-")[0]
    )
