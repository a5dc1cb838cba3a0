"""PyTorch's tensors as NumPy arrays, with every write made known to autograd.

Autograd notices a write only by the tensor's version. So the array of a tensor is *locked*: marked
read-only, which keeps the extension from writing to it on a remembered route, at no cost to other
calls. Writers go through `for_writing`.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from .._base.errors import ValidationError
from .dtypes import TABLE, Array
from .providers import is_instance


class _Memory:
    """The base of an array over the elements of `array`. It is locked if it has a `tensor`."""

    def __init__(self, array: Array, tensor: Any = None) -> None:
        self.array, self.tensor = array, tensor
        self.__array_interface__ = {
            "version": 3,
            "data": (array.__array_interface__["data"][0], tensor is not None),
            "typestr": f"|V{array.itemsize}",
            "shape": array.shape,
            "strides": array.strides,
        }

    def view(self) -> Array:
        return np.asarray(self).view(self.array.dtype)


def is_tensor(value: Any) -> bool:
    return is_instance(value, "torch", "Tensor")


def array_of(tensor: Any) -> Array:
    """A locked view of a tensor on the host. Unlike `.numpy()`, DLPack leaves it resizable."""
    torch, name = sys.modules["torch"], str(tensor.dtype).removeprefix("torch.")
    if tensor.layout != torch.strided:
        raise ValidationError("opdock takes dense tensors. Pass x.to_dense().")
    if name not in TABLE:
        real = "x.dequantize()" if tensor.is_quantized else "x.real.float()"
        raise ValidationError(f"opdock has no type for {name} data. Pass {real}.")
    if tensor.is_neg():  # a bit that DLPack drops
        raise ValidationError("this tensor is a negated view. Pass x.resolve_neg().")
    if tensor.numel() and not _has_storage(tensor):
        raise ValidationError(
            f"this {type(tensor).__name__} has no storage of its own. Pass the plain tensor that "
            "it stands for, such as a DTensor's .full_tensor() or .to_local()."
        )
    bits = tensor if TABLE[name].in_numpy else tensor.view(torch.int16)
    return _Memory(np.from_dlpack(bits).view(TABLE[name].storage), tensor).view()


def _has_storage(tensor: Any) -> bool:
    try:
        return bool(tensor.untyped_storage().data_ptr())
    except RuntimeError:
        return False


def _tensor_under(array: Any) -> Any:
    while isinstance(array, np.ndarray):
        array = array.base
    return array.tensor if type(array) is _Memory else None


def unlocked(array: Any) -> Any:
    """A writable view of a locked array or of a view of one; anything else as it is."""
    return array if _tensor_under(array) is None else _Memory(array).view()


def for_writing(array: Array) -> Array:
    """As `unlocked`, for an array that is about to be written."""
    if (tensor := _tensor_under(array)) is None:
        return array
    sys.modules["torch"].autograd.graph.increment_version(tensor)
    return _Memory(array).view()
