"""Handing a Tensor's data to another library."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.errors import ValidationError
from . import arrays, dtypes, pytorch
from .device_array import DeviceArray


class _ExportError(ValidationError, BufferError):
    """A BufferError too, as the protocol asks."""


def export(data: Any, **options: Any) -> Any:
    if isinstance(data, DeviceArray):
        raise _ExportError(data._stays())
    if not dtypes.TABLE[dtypes.name_of(data.dtype)].in_numpy:
        raise _ExportError(
            f"NumPy exports no {data.dtype}. Export its bits, as in "
            'torch.from_dlpack(x.view("int16")).view(torch.bfloat16).'
        )
    if not _can_be_shared(data):
        if options.get("copy") is False:
            raise _ExportError(
                "only a copy can be exported of a tensor that is lazy, reversed, unaligned or "
                "byte-swapped. Leave copy=False away."
            )
        source, data = data, arrays.allocate(data.shape, data.dtype.newbyteorder("="))
        data[...] = np.asarray(source)
    return pytorch.unlocked(data).__dlpack__(**options)


def _can_be_shared(data: Any) -> bool:
    """DLPack allows a negative stride, but PyTorch aborts the process on one."""
    plain = isinstance(data, np.ndarray) and data.flags.aligned and data.dtype.isnative
    return plain and all(stride >= 0 for stride in data.strides)
