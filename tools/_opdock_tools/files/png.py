"""Reading PNG: the samples through libpng, which keeps 16-bit colour, and the rest by Pillow."""

from __future__ import annotations

from typing import Any, BinaryIO

import numpy as np

from opdock._base.errors import ValidationError
from opdock._values.dtypes import Array
from . import pixels

MAX_LIBPNG_EXTENT = 1_000_000
_BIT_DEPTH = 24  # its place in the file


def read(file: BinaryIO, size: int) -> Array:
    import imagecodecs
    from PIL import Image, ImageSequence, PngImagePlugin

    # By default one chunk of text, such as an editor's history, may have only 1 MB.
    PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
    data = file.read()
    image: Any = Image.open(file, formats=["PNG"])
    pixels.check_size(image.n_frames * image.width * image.height)
    deep, in_reach = data[_BIT_DEPTH] == 16, max(image.size) <= MAX_LIBPNG_EXTENT
    if in_reach and (deep or image.n_frames == 1):
        frames = _decode(data, image)
    elif deep and len(image.getbands()) > 1:
        raise ValidationError(
            f"16-bit colour is read up to {MAX_LIBPNG_EXTENT:,} rows and columns. Save it as TIFF."
        )
    else:  # Pillow is better at composing an animation, but fills in rows that a file lacks
        if in_reach:
            imagecodecs.png_decode(data)
        frames = np.concatenate([*map(pixels.from_pillow, ImageSequence.Iterator(image))])
    return pixels.upright(frames, image.getexif().get(pixels.ORIENTATION))


def _decode(data: bytes, image: Any) -> Array:
    import imagecodecs

    decode = imagecodecs.apng_decode if image.n_frames > 1 else imagecodecs.png_decode
    frames: Array = decode(data).reshape(image.n_frames, image.height, image.width, -1)
    if image.mode != "P":  # libpng makes an alpha channel of a colour that is marked transparent
        frames = frames[..., : len(image.getbands())]
    return frames != 0 if image.mode == "1" else frames
