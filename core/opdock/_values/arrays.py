"""From what callers pass to arrays: other libraries' arrays without a copy, and literals."""

from __future__ import annotations

import contextlib
import math
import numbers
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._base import limits
from .._base.errors import OutOfMemoryError, ValidationError
from .dtypes import Array
from .info import MAX_AXES, Shape, as_shape
from .providers import is_instance

_DLPACK_HOST_DEVICES = (1, 3, 11)  # plain memory, and pinned memory of CUDA and ROCm


def is_dask(value: Any) -> bool:
    return is_instance(value, "dask.array", "Array")


def is_pyopencl(value: Any) -> bool:
    return is_instance(value, "pyopencl.array", "Array")


def is_literal(value: Any) -> bool:
    """Whether it is a number or a list, which takes its type from the operands beside it."""
    return isinstance(value, int | float | list | tuple | range | np.generic | numbers.Number)


def host_array(value: Any, writable: bool = False) -> Array:
    """A NumPy view of anything on the host that offers DLPack, a buffer or `__array__`."""
    if is_instance(value, "numpy.ma", "MaskedArray"):
        raise ValidationError(
            "a masked array would lose its mask. Pass its .filled(value) or its .data."
        )
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if is_instance(value, "dask.delayed", "Delayed"):
        raise ValidationError(
            "this is a Delayed, whose shape and type are unknown. Pass its .compute(), or "
            "dask.array.from_delayed(value, shape, dtype)."
        )
    if is_instance(value, "PIL.Image", "Image"):
        _check_image(value, writable)
    if getattr(value, "requires_grad", False):
        raise ValidationError(
            "this tensor requires gradients, which opdock does not track. Pass its .detach()."
        )
    try:
        return _share(value, writable)
    except ValidationError:
        raise
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise ValidationError(_explain_failure(value, writable, error)) from None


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
        # PyTorch marks a lazily negated view with a bit that DLPack drops.
        if getattr(value, "is_neg", bool)():
            raise ValidationError("this tensor is a negated view. Pass its .resolve_neg().")
        array: Array = np.from_dlpack(value)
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
    if hasattr(value, "__dlpack__") and hasattr(value, "dtype"):
        return (
            f"cannot use this {kind} of {value.dtype} ({error}). opdock takes dense tensors of "
            "bool, integers, float16, float32 and float64; convert first, e.g. with .float() "
            "or .to_dense()."
        )
    if writable and hasattr(value, "__array__"):
        return f"this {kind} does not share its memory, so it cannot be written to ({error})."
    return f"expected an array, a list or a number, but got {kind}."


def natural_array(literal: Any) -> Array:
    """A literal with the type that NumPy gives it, or as objects if no type holds it."""
    if _holds_more_than_numbers(literal, MAX_AXES):
        raise ValidationError(
            "an item of this list would lose its mask or its quantization. Pass one array."
        )
    try:
        array: Array = np.asarray(literal)
    except ValidationError:
        raise
    except (ValueError, TypeError, RuntimeError) as error:
        raise ValidationError(f"this list is not a regular array of numbers: {error}") from None
    as_shape(array.shape)  # refuses too many axes
    real = array.dtype.kind in "biuf" or (
        array.dtype.kind == "O" and all(isinstance(item, numbers.Real) for item in array.flat)
    )
    if not real:
        raise ValidationError(f"expected real numbers, but got {repr(literal)[:60]}.")
    return array


def _holds_more_than_numbers(value: Any, depth: int) -> bool:
    if isinstance(value, list | tuple):
        plain = not depth or set(map(type, value)) <= {int, float}
        return not plain and any(_holds_more_than_numbers(item, depth - 1) for item in value)
    return is_instance(value, "numpy.ma", "MaskedArray") or bool(getattr(value, "quant", None))


def literal_array(literal: Any, dtype: np.dtype[Any]) -> Array:
    """A literal as `dtype`. Floats round; a value that an integer type cannot hold is refused."""
    array = natural_array(literal)
    if dtype.kind == "f":
        try:
            with np.errstate(all="ignore"):
                return array.astype(dtype)
        except OverflowError:
            raise ValidationError(f"this integer is too large even for {dtype}.") from None
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if array.dtype.kind in "biu":
        suspects = [array.min(), array.max()] if array.size else []
    else:
        array = np.asarray(literal, dtype=object)  # float64 would round large integers
        suspects = list(array.flat)
    for suspect in suspects:
        value = suspect.item() if isinstance(suspect, np.generic | np.ndarray) else suspect
        if not (low <= value <= high and value % 1 == 0):
            raise ValidationError(
                f"{dtype} cannot hold {value} exactly. Use whole numbers from {low} to {high}, "
                "or cast the arrays to a wider type."
            )
    return array.astype(dtype)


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


def without_repeats(array: Array) -> Array:
    """A view in which each broadcast axis has length 1."""
    return array[(*(slice(None) if step else slice(1) for step in array.strides), ...)]
