"""From what callers pass to arrays: other libraries' without a copy, and new ones."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base import limits
from .._base.errors import OutOfMemoryError, ValidationError
from . import dtypes, foreign, pytorch
from .dtypes import Array
from .info import Shape
from .layout import Layout, layout_of, no_view, reshaped, viewed
from .providers import is_instance

_DLPACK_HOST_DEVICES = (1, 3, 11)  # plain memory, and pinned memory of CUDA and ROCm


def is_dask(value: Any) -> bool:
    return is_instance(value, "dask.array", "Array")


def is_pyopencl(value: Any) -> bool:
    return is_instance(value, "pyopencl.array", "Array")


def host_array(value: Any, writable: bool = False) -> Array:
    """A NumPy view of anything on the host that offers DLPack, a buffer or `__array__`."""
    if type(value) is np.ndarray:
        return value
    if is_instance(value, "dask.delayed", "Delayed"):
        raise ValidationError(
            "this is a Delayed, whose shape and type are unknown. Pass its .compute(), or "
            "dask.array.from_delayed(value, shape, dtype)."
        )
    if is_instance(value, "PIL.Image", "Image"):
        _check_image(value, writable)
    if getattr(value, "requires_grad", False) is True:
        raise ValidationError(
            "this tensor requires gradients, which opdock does not track. Pass its .detach()."
        )
    foreign.refuse_masked(value)
    try:
        array = np.asarray(value) if isinstance(value, np.ndarray) else _share(value, writable)
    except ValidationError:
        raise
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise ValidationError(_explain_failure(value, writable, error)) from None
    try:
        dtypes.name_of(array.dtype)
    except ValidationError as error:  # it advises .astype, which only NumPy's arrays are sure of
        raise ValidationError(str(error).replace("x.astype", "np.asarray(x).astype")) from None
    foreign.warn_of_lost_meaning(value)
    return array


def _check_image(image: Any, writable: bool) -> None:
    if writable:
        raise ValidationError(
            "Pillow only hands out read-only copies of an image. Use Image.fromarray(result)."
        )
    if image.mode in ("P", "PA"):
        raise ValidationError(
            'this image holds indices into a palette. Pass its .convert("RGB") for the colours, '
            "or np.asarray(image) for the indices."
        )


def _share(value: Any, writable: bool) -> Array:
    converts = any(
        hasattr(value, name) for name in ("__array__", "__array_interface__", "__array_struct__")
    )
    if hasattr(value, "__dlpack__"):
        _require_host(value)
        if pytorch.is_tensor(value):
            return pytorch.array_of(value)
        try:
            array: Array = np.from_dlpack(value)
        except (TypeError, ValueError, RuntimeError, BufferError, DeprecationWarning):
            if not converts:  # DLPack has no packed bits, for one, but __array__ unpacks them
                raise
        else:
            # Exporters older than DLPack 1.0 cannot say that their memory is writable.
            if array.flags.writeable or not (writable and converts):
                return array
    if converts:
        return np.asarray(value, copy=False if writable else None)
    return np.asarray(memoryview(value))


def _require_host(value: Any) -> None:
    try:
        on_host = value.__dlpack_device__()[0] in _DLPACK_HOST_DEVICES
    except AttributeError:
        on_host = True
    except (ValueError, RuntimeError, BufferError):
        on_host = False
    if not on_host:
        raise ValidationError(
            f"this tensor lives on {getattr(value, 'device', 'another device')}, where opdock "
            'cannot reach it. Bring it to the host first, e.g. with .cpu(); device="gpu" then '
            "runs it through OpenCL."
        )


def _explain_failure(value: Any, writable: bool, error: Exception) -> str:
    kind = type(value).__name__
    if writable and hasattr(value, "__array__"):
        return f"this {kind} does not share its memory, so it cannot be written to ({error})."
    if hasattr(value, "__dlpack__"):
        return (
            f"cannot use this {kind} ({error}). opdock takes plain, dense tensors of bool, "
            "integers and floats."
        )
    return f"expected an array, a list or a number, but got {kind}."


def require_memory(nbytes: int) -> None:
    if nbytes > limits.usable_memory():
        raise OutOfMemoryError(
            f"the result needs {nbytes:,} bytes, but this process has {limits.usable_memory():,}. "
            "Check the shapes, or pass a memory-mapped array as out=."
        )


def allocate(shape: Shape, dtype: np.dtype[Any]) -> Array:
    require_memory(math.prod(shape) * dtype.itemsize)
    try:
        return np.empty(shape, dtype)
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
    if not (array.flags.c_contiguous or _layout_in_bytes(array).reshape(shape)):
        require_memory(array.nbytes)
    with computing():
        return array.reshape(shape)


def _layout_in_bytes(array: Array) -> Layout:
    return layout_of(np.dtype("uint8"), array.shape, array.strides)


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
