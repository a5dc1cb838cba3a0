"""Reading .npy and .npz, with no trust in their headers, and how an .npz keeps a quantization."""

from __future__ import annotations

import math
import tokenize
import warnings
import zipfile
import zlib
from typing import IO, Any

import numpy as np

from _opdock_backends import limits
from opdock._base.errors import ValidationError, suggest
from opdock._values import dtypes
from opdock._values.dtypes import Array
from opdock._values.info import Quant, TensorInfo
from opdock._values.tensor import Tensor

LONE = "result"
"""In an .npz, the name of a result that has no parts."""
_QUANTIZED = (LONE, "scale", "zero_point")


def parts_of_quantized(tensor: Tensor) -> dict[str, Any]:
    assert tensor.quant
    parts = tensor.numpy(), np.float32(tensor.quant.scale), tensor.quant.zero_point
    return dict(zip(_QUANTIZED, parts, strict=True))


def read_npy(file: IO[bytes], size: int) -> Array:
    npy = np.lib.format
    # Version 3 differs from 2 only in the names of a record's fields, and records are refused.
    readers = {1: npy.read_array_header_1_0, **dict.fromkeys((2, 3), npy.read_array_header_2_0)}
    try:
        with warnings.catch_warnings(action="ignore"):  # NumPy remarks on headers from Python 2
            shape, fortran_order, dtype = readers[npy.read_magic(file)[0]](file)
    except (ValueError, KeyError, TypeError, SyntaxError, RecursionError, tokenize.TokenError):
        raise ValidationError("its .npy header is truncated or damaged.") from None
    if dtype.hasobject:
        raise ValidationError("it holds pickled objects, which could run code. Save plain numbers.")
    if dtype == np.dtype("V2"):  # all that np.save records of bfloat16
        dtype = dtypes.TABLE["bfloat16"].storage
    needed, present = math.prod(shape) * dtype.itemsize, size - file.tell()
    if needed > present:
        raise ValidationError(
            f"it is truncated or damaged: its header claims {dtype} {shape}, which is {needed:,} "
            f"bytes, but {present:,} follow."
        )
    info = TensorInfo(shape, dtype)
    if needed > limits.usable_memory():
        raise MemoryError
    flat = np.empty(info.size, dtype)
    if file.readinto(flat.view(np.uint8)) != needed:  # type: ignore[attr-defined]
        raise ValidationError("it is truncated.")
    return flat.reshape(info.shape, order="F" if fortran_order else "C")


def read_npz(file: IO[bytes], path: str, name: str | None) -> Array | Tensor:
    """The array of that name, or else the only one."""
    try:
        archive = zipfile.ZipFile(file)
        members = {
            each.filename.removesuffix(".npy"): each
            for each in archive.infolist()
            if each.filename.endswith(".npy")
        }

        def load(name: str) -> Array:
            with archive.open(members[name]) as member:
                return read_npy(member, members[name].file_size)

        if not members:
            raise ValidationError("it is a zip archive with no .npy file in it.")
        if name is None and set(members) == set(_QUANTIZED):
            stored, scale, zero_point = map(load, _QUANTIZED)
            return Tensor(stored, Quant(scale[()], zero_point[()]))
        if name is None and len(members) > 1:
            raise ValidationError(
                f"it holds the arrays {', '.join(members)}. Name one, as in "
                f"{path}:{next(iter(members))}"
            )
        if name is not None and name not in members:
            raise ValidationError(f"it has no array {name!r}. {suggest(name, members)}")
        return load(next(iter(members)) if name is None else name)
    except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeError) as error:
        raise ValidationError(f"this .npz is truncated or damaged ({error}).") from None
    except RuntimeError:
        raise ValidationError("it is encrypted or unusually compressed. Unpack it.") from None
