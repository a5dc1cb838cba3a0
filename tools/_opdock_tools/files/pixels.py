"""What the image readers share. Each gives frames: (frames, rows, columns, channels)."""

from __future__ import annotations

from typing import Any

import numpy as np

from _opdock_backends import limits
from opdock._base.errors import ValidationError, warn
from opdock._values.dtypes import Array

MAX_PIXELS = 178_956_970
"""Of all frames together. It is Pillow's own limit for one."""

TOO_LARGE = (
    f"its header claims more than {MAX_PIXELS:,} pixels, the limit for an image. If that size is "
    "real, save it as .npy."
)
ORIENTATION = 274
"""The tag, in EXIF and in TIFF."""

# By orientation: whether the stored rows are columns, and then the steps down and across.
_TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def check_size(pixels: int, nbytes: int = 0) -> None:
    if pixels > MAX_PIXELS:
        raise ValidationError(TOO_LARGE)
    if nbytes > limits.usable_memory():
        raise MemoryError


def lacking(width: int, height: int) -> ValidationError:
    return ValidationError(
        f"it is truncated or damaged: its header claims {width} x {height} pixels, but the file "
        "holds fewer."
    )


def upright(frames: Array, orientation: Any) -> Array:
    """As a viewer shows them."""
    swapped, down, across = _TURNS.get(orientation, (False, 1, 1))
    return (frames.swapaxes(1, 2) if swapped else frames)[:, ::down, ::across]


def from_pillow(image: Any) -> Array:
    """The current frame, with palettes and printers' colours as RGB."""
    if image.mode == "CMYK":
        warn("a CMYK image is read as RGB, without its colour profile.")
    if image.mode in ("P", "CMYK", "YCbCr"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return np.atleast_3d(np.asarray(image))[np.newaxis]
