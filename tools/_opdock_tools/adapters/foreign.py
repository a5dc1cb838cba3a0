"""Other libraries' arrays on the host as NumPy arrays, without a copy."""

from __future__ import annotations

from typing import Any

import numpy as np

from opdock._base.errors import ValidationError
from opdock._values import dtypes
from opdock._values.arrays import is_dask
from opdock._values.dtypes import Array
from opdock._values.providers import is_instance
from . import meanings, pytorch
from .dlpack import export
from .meanings import check_meaning
from .pairing import check_alike

__all__ = ["check_alike", "check_meaning", "export", "host_array"]

_DLPACK_HOST_DEVICES = (1, 3, 11)  # plain memory, and pinned memory of CUDA and ROCm


def host_array(value: Any, writable: bool) -> Array:
    if is_instance(value, "dask.delayed", "Delayed"):
        raise ValidationError(
            "this is a Delayed, whose shape and type are unknown. Pass its .compute(), or "
            "dask.array.from_delayed(value, shape, dtype)."
        )
    if is_instance(value, "PIL.Image", "Image"):
        _check_image(value, writable)
    if getattr(value, "requires_grad", False) is True:
        value = pytorch.without_gradients(value)
    meanings.refuse_masked(value)
    if meanings.is_xarray(value) and is_dask(value.data) and not writable:
        value = value.compute()  # as its __array__ would, but for query planning
    try:
        array = np.asarray(value) if isinstance(value, np.ndarray) else _share(value, writable)
    except ValidationError:
        raise
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise ValidationError(_explain_failure(value, writable, error)) from None
    try:
        dtypes.name_of(array.dtype)
    except ValidationError as error:  # it advises members that only NumPy's arrays are sure to have
        raise ValidationError(str(error).replace(" x.", " np.asarray(x).")) from None
    meanings.warn_of_lost_meaning(value)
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
    except (AttributeError, TypeError):  # Arrow names no device for a type that DLPack lacks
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
