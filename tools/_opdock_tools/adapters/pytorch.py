"""PyTorch's tensors as NumPy arrays. Autograd notices a write only by the tensor's version, so the
arrays are watched."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from opdock._base.errors import ValidationError
from opdock._values import watched
from opdock._values.dtypes import TABLE, Array
from opdock._values.providers import is_instance


def is_tensor(value: Any) -> bool:
    return is_instance(value, "torch", "Tensor")


def without_gradients(tensor: Any) -> Any:
    """Under `no_grad` and `inference_mode` none would be tracked anyway."""
    if not is_tensor(tensor) or sys.modules["torch"].is_grad_enabled():
        raise ValidationError(
            "this tensor requires gradients, which opdock does not track. Pass its .detach()."
        )
    return tensor.detach()


def array_of(tensor: Any) -> Array:
    """A watched view of a tensor on the host. Unlike `.numpy()`, DLPack leaves it resizable."""
    torch, name = sys.modules["torch"], str(tensor.dtype).removeprefix("torch.")
    if tensor.layout != torch.strided:
        raise ValidationError("opdock takes dense tensors. Pass x.to_dense().")
    if name not in TABLE:
        parts = "x.real and x.imag apart" if tensor.is_complex() else "x.float()"
        real = "x.dequantize()" if tensor.is_quantized else parts
        raise ValidationError(f"opdock has no type for {name} data. Pass {real}.")
    if tensor.is_neg():  # a bit that DLPack drops
        raise ValidationError("this tensor is a negated view. Pass x.resolve_neg().")
    if tensor.numel() and not _has_storage(tensor):
        raise ValidationError(
            f"this {type(tensor).__name__} has no storage of its own. Pass the plain tensor that "
            "it stands for, such as a DTensor's .full_tensor() or .to_local()."
        )
    bits = tensor if TABLE[name].in_numpy else tensor.view(torch.int16)
    array = np.from_dlpack(bits).view(TABLE[name].storage)
    return watched.lock(array, tensor, torch.autograd.graph.increment_version)


def _has_storage(tensor: Any) -> bool:
    try:
        return bool(tensor.untyped_storage().data_ptr())
    except RuntimeError:
        return False
