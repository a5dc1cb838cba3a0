"""Dask arrays themselves: which are taken, their views, and making one from memory."""

from __future__ import annotations

from typing import Any

import dask.array as da
import numpy as np

from opdock._base.errors import ValidationError
from opdock._base.trees import map_within
from opdock._values import arrays
from opdock._values.backend import Resident
from opdock._values.info import TensorInfo, refuse_unknown_extents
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
    try:
        return array.reshape(shape)
    except NotImplementedError:  # Dask only merges axes or splits them, not both at once
        return array.reshape(-1).reshape(shape)


def view(array: Any, dtype: np.dtype[Any]) -> Any:
    check(array)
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
