"""PNG, JPEG and TIFF as arrays of (rows, columns) or (rows, columns, channels)."""

from __future__ import annotations

import warnings
from typing import BinaryIO

import numpy as np

from opdock._base.errors import ValidationError
from opdock._values import dtypes
from opdock._values.dtypes import Array
from . import jpeg, libraries, pixels, png, tiff

_READERS = {"PNG": png.read, "JPEG": jpeg.read, "TIFF": tiff.read}


def read(file: BinaryIO, size: int, kind: str) -> Array:
    """Several frames lie along a new first axis."""
    libraries.require()
    from PIL import Image, UnidentifiedImageError

    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?!opdock: )")
            frames = _READERS[kind](file, size)
    except (ValidationError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise ValidationError(pixels.TOO_LARGE) from None
    except (UnidentifiedImageError, NotImplementedError):
        raise ValidationError(
            f"it is truncated, or a kind of {kind} that opdock cannot read. Any array can be saved "
            "as .npy."
        ) from None
    except Exception as error:  # the decoders raise a dozen kinds
        raise ValidationError(f"this {kind} is truncated or damaged ({error}).") from None
    storage = dtypes.TABLE[dtypes.name_of(frames.dtype)].storage
    lone = tuple(axis for axis in (0, 3) if frames.shape[axis] == 1)
    return np.ascontiguousarray(frames.squeeze(lone), storage)
