"""Handing a Tensor's data to another library."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from opdock._base.errors import ValidationError
from opdock._values import arrays, dtypes, watched
from opdock._values.backend import Resident


class _ExportError(ValidationError, BufferError):
    """A BufferError too, as the protocol asks."""


def export(data: Any, options: Mapping[str, Any]) -> Any:
    if isinstance(data, Resident):
        raise _ExportError(data._why_it_stays())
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
        data[...] = arrays.computed(source)
    return watched.unlocked(data).__dlpack__(**options)


def _can_be_shared(data: Any) -> bool:
    """DLPack allows a negative stride, but PyTorch aborts the process on one."""
    plain = isinstance(data, np.ndarray) and data.flags.aligned and data.dtype.isnative
    return plain and all(stride >= 0 for stride in data.strides)
