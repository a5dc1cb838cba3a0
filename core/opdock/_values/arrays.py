"""Arrays on the host: new ones, copies and views, within this process's memory."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._base.errors import OutOfMemoryError
from . import providers
from .dtypes import Array
from .info import Shape
from .views import no_view, reshaped, reshaped_strides, squashed, viewed


def is_dask(value: Any) -> bool:
    return providers.is_instance(value, "dask.array", "Array")


def computed(data: Any) -> Any:
    """With query planning, NumPy cannot convert a Dask array."""
    return data.compute() if is_dask(data) else data


def host_array(value: Any, writable: bool = False) -> Array:
    return value if type(value) is np.ndarray else providers.foreign().host_array(value, writable)


def require_memory(nbytes: int) -> None:
    if nbytes > (usable := providers.usable_memory()):
        raise OutOfMemoryError(
            f"the result needs {nbytes:,} bytes, but this process has {usable:,}. "
            "Check the shapes, or pass a memory-mapped array as out=."
        )


def allocate(shape: Shape, dtype: np.dtype[Any], empty: Callable[..., Array] = np.empty) -> Array:
    require_memory(math.prod(shape) * dtype.itemsize)
    try:
        return empty(shape, dtype)
    except MemoryError as error:
        raise _out_of_memory(error) from None


def _out_of_memory(error: MemoryError) -> OutOfMemoryError:
    return OutOfMemoryError(f"out of memory on the host: {error}")


@contextlib.contextmanager
def computing() -> Iterator[None]:
    """For arithmetic in NumPy: overflow is silent, and a failed allocation is an od.Error."""
    try:
        with np.errstate(all="ignore"):
            yield
    except MemoryError as error:
        raise _out_of_memory(error) from None


def clean_copy(array: Array) -> Array:
    """Aligned and in native byte order. Broadcast axes stay broadcast."""
    distinct = without_repeats(array)
    require_memory(distinct.nbytes)
    with computing():
        copy = distinct.astype(array.dtype.newbyteorder("="))
    return copy if copy.shape == array.shape else np.broadcast_to(copy, array.shape)


def row_major(array: Array) -> Array:
    """Dense, aligned and in native byte order: the array itself, if it is."""
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    copy = allocate(array.shape, array.dtype.newbyteorder("="))
    copy[...] = array
    return copy


def reshape(array: Array, shape: Any) -> Array:
    shape = reshaped(array.shape, shape)
    if not (
        array.flags.c_contiguous or reshaped_strides(squashed(array.shape, array.strides), shape)
    ):
        require_memory(array.nbytes)
    with computing():
        return array.reshape(shape)


def view(array: Array, dtype: np.dtype[Any]) -> Array:
    """As ndarray.view, but the bits of an element do not depend on the array's byte order."""
    viewed(array.shape, array.dtype, dtype)
    if array.dtype.isnative:
        with contextlib.suppress(ValueError):
            return array.view(dtype)
    elif dtype.itemsize == array.itemsize and dtype.kind != "V":
        return array.view(dtype.newbyteorder())
    raise no_view(array.dtype, dtype)


def without_repeats(array: Array) -> Array:
    """A view in which each broadcast axis has length 1."""
    return array[(*(slice(None) if step else slice(1) for step in array.strides), ...)]
