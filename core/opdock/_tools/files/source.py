"""Reading an array from a file, whose first bytes tell its format."""

from __future__ import annotations

import io
import math
import os
import tokenize
import warnings
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..._base import limits
from ..._base.errors import ValidationError
from ..._values.dtypes import Array
from ..._values.info import TensorInfo
from . import image_reader

_SIGNATURES = {
    b"\x93NUMPY": "npy",
    b"\x89PNG\r\n\x1a\n": "PNG",
    b"\xff\xd8\xff": "JPEG",
    **dict.fromkeys([b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"], "TIFF"),
}
_HINTS = {
    b"PK\3\4": "it is a zip archive, such as .npz. Save the one array that you need with np.save.",
    b"\x80": "it looks like a pickle, which could run code. Save the array with np.save.",
}


def read(path: Path) -> Array:
    """Every refusal is a ValidationError that names the file."""
    try:
        with open(os.path.expanduser(path), "rb") as opened:
            head = opened.read(8)
            kind = _identify(head)
            file: BinaryIO = opened if opened.seekable() else io.BytesIO(head + opened.read())
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            return _read_npy(file, size) if kind == "npy" else image_reader.read(file, size, kind)
    except ValidationError as error:
        raise ValidationError(f"cannot read {path}: {error}") from None
    except OSError as error:
        raise ValidationError(f"cannot read {path}: {error.strerror or error}.") from None
    except MemoryError:
        raise ValidationError(f"cannot read {path}: it does not fit in memory.") from None


def _identify(head: bytes) -> str:
    for signature, kind in _SIGNATURES.items():
        if head.startswith(signature):
            return kind
    if not head:
        raise ValidationError("it is empty.")
    if any(signature.startswith(head) for signature in _SIGNATURES):
        raise ValidationError("it is truncated.")
    hints = (hint for signature, hint in _HINTS.items() if head.startswith(signature))
    raise ValidationError(next(hints, "it is not a .npy, PNG, JPEG or TIFF file."))


def _read_npy(file: BinaryIO, size: int) -> Array:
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
