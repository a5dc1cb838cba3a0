"""Reading an array from a file, whose first bytes tell its format."""

from __future__ import annotations

import io
import os
from typing import BinaryIO

from opdock._base.errors import ValidationError
from opdock._values.dtypes import Array
from opdock._values.tensor import Tensor
from . import image_reader, numpy_files

_SIGNATURES = {
    b"\x93NUMPY": "npy",
    **dict.fromkeys([b"PK\3\4", b"PK\5\6"], "npz"),
    b"\x89PNG\r\n\x1a\n": "PNG",
    b"\xff\xd8\xff": "JPEG",
    **dict.fromkeys([b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"], "TIFF"),
}


def _split(word: str) -> tuple[str, str | None]:
    """FILE:NAME is one array of an .npz, unless a file has that whole name."""
    path, colon, name = word.rpartition(":")
    whole, part = (os.path.lexists(os.path.expanduser(each)) for each in (word, path))
    return (path, name) if colon and part and not whole else (word, None)


def exists(word: str) -> bool:
    return os.path.lexists(_split(word)[0])


def read(word: str) -> Array | Tensor:
    """A Tensor if it is quantized. Every refusal is a ValidationError that names the file."""
    path, name = _split(word)
    try:
        with open(os.path.expanduser(path), "rb") as opened:
            head = opened.read(8)
            kind = _identify(head)
            file: BinaryIO = opened if opened.seekable() else io.BytesIO(head + opened.read())
            size = file.seek(0, os.SEEK_END)
            file.seek(0)
            if kind == "npz":
                return numpy_files.read_npz(file, path, name)
            if name is not None:
                raise ValidationError("only an .npz has named arrays.")
            if kind == "npy":
                return numpy_files.read_npy(file, size)
            return image_reader.read(file, size, kind)
    except ValidationError as error:
        raise ValidationError(f"cannot read {word}: {error}") from None
    except OSError as error:
        raise ValidationError(f"cannot read {word}: {error.strerror or error}.") from None
    except MemoryError:
        raise ValidationError(f"cannot read {word}: it does not fit in memory.") from None


def _identify(head: bytes) -> str:
    for signature, kind in _SIGNATURES.items():
        if head.startswith(signature):
            return kind
    if not head:
        raise ValidationError("it is empty.")
    if any(signature.startswith(head) for signature in _SIGNATURES):
        raise ValidationError("it is truncated.")
    if head.startswith(b"\x80"):
        raise ValidationError(
            "it looks like a pickle, which could run code. Save the array with np.save."
        )
    raise ValidationError("it is not a .npy, .npz, PNG, JPEG or TIFF file.")
