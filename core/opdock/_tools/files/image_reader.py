"""PNG, JPEG and TIFF as arrays of (rows, columns) or (rows, columns, channels)."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from ..._base.errors import ValidationError, warn
from ..._values.dtypes import Array
from . import pillow
from .image_checks import CHECKS

MAX_PIXELS = 178_956_970
"""Of all pages together. It is Pillow's own limit for one."""

_TOO_LARGE = (
    f"its header claims more than {MAX_PIXELS:,} pixels, the limit for an image. If that size is "
    "real, save it as .npy."
)
_AS_THEY_ARE = ("L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L", "I;16N")
_CONVERSIONS = {"1": "L", "P": "RGB", "PA": "RGBA", "La": "LA", "CMYK": "RGB", "YCbCr": "RGB"}

_SUBFILE_TYPE, _BITS, _COMPRESSION, _PHOTOMETRIC, _SAMPLE_FORMAT = 254, 258, 259, 262, 339
_THUMBNAIL, _WHITE_IS_ZERO = 1, 0
# By sample format and bits: the types that Pillow widens, or gives the wrong sign.
_TIFF_TYPES = {(2, 8): np.int8, (2, 16): np.int16, (1, 32): np.uint32}


def read(file: BinaryIO, size: int, kind: str) -> Array:
    """Several pages lie along a new first axis."""
    pillow.require()
    from PIL import Image, UnidentifiedImageError

    try:
        with warnings.catch_warnings(action="ignore"):
            if kind == "TIFF":  # where Pillow merely warns of tags and pages that are cut off
                warnings.filterwarnings("error", "(?i).*(truncated|corrupt)")
            image = Image.open(file, formats=[kind])
            is_cmyk = image.mode == "CMYK"
            pages = list(_pages(image, file, size, kind))
    except (ValidationError, MemoryError):
        raise
    except Image.DecompressionBombError:
        raise ValidationError(_TOO_LARGE) from None
    except UnidentifiedImageError:
        raise ValidationError(
            f"it is truncated or damaged, or a kind of {kind} that Pillow lacks, such as colour of "
            "more than 8 bits. Any array can be saved as .npy."
        ) from None
    except Exception as error:  # Pillow's decoders raise a dozen kinds
        raise ValidationError(f"this {kind} is truncated or damaged ({error}).") from None
    if is_cmyk:
        warn("a CMYK image is read as RGB, without its colour profile.")
    if len({(page.shape, page.dtype) for page in pages}) > 1:
        raise ValidationError(f"its {len(pages)} pages differ in size or type. Save them apart.")
    return np.stack(pages) if len(pages) > 1 else pages[0]


def _pages(image: Any, file: BinaryIO, size: int, kind: str) -> Iterator[Array]:
    pixels = 0
    # The further pictures in a camera's JPEG are previews and depth maps.
    for number in range(1 if kind == "JPEG" else image.n_frames):
        image.seek(number)
        if kind == "TIFF" and number and image.tag_v2.get(_SUBFILE_TYPE, 0) & _THUMBNAIL:
            continue
        pixels += image.width * image.height
        if pixels > MAX_PIXELS:
            raise ValidationError(_TOO_LARGE)
        if kind == "TIFF" or not number:
            CHECKS[kind](image, file, size)
        yield _tiff_samples(image) if kind == "TIFF" else _samples(image)


def _samples(image: Any) -> Array:
    """Upright, as a viewer shows it."""
    from PIL import ImageOps

    mode = image.mode
    if mode not in (*_AS_THEY_ARE, *_CONVERSIONS):
        raise ValidationError(f"its colours are {mode}. Save it as grey or RGB.")
    image.load()
    upright = ImageOps.exif_transpose(image)
    if mode in _CONVERSIONS:
        transparent = mode == "P" and upright.has_transparency_data
        upright = upright.convert("RGBA" if transparent else _CONVERSIONS[mode])
    samples = np.asarray(upright)
    return samples.astype(bool if mode == "1" else samples.dtype.newbyteorder("="), copy=False)


def _tiff_samples(image: Any) -> Array:
    tags = image.tag_v2
    sample_format, bits = tags.get(_SAMPLE_FORMAT, (1,))[0], tags.get(_BITS, (1,))[0]
    foreign_order = (tags.prefix == b"MM") != (sys.byteorder == "big")
    if foreign_order and image.mode in ("I", "F") and tags.get(_COMPRESSION, 1) != 1:
        raise ValidationError(
            "Pillow would swap the bytes of its compressed, big-endian samples. Save it "
            "uncompressed, little-endian or as .npy."
        )
    samples = _samples(image)
    if bits == 16 and tags.get(_PHOTOMETRIC) == _WHITE_IS_ZERO:
        return ~samples  # as Pillow does by itself up to 8 bits
    return samples.astype(_TIFF_TYPES.get((sample_format, bits), samples.dtype), copy=False)
