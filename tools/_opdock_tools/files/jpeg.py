"""Reading JPEG, through Pillow."""

from __future__ import annotations

import re
from typing import BinaryIO

from opdock._values.dtypes import Array
from . import pixels

_ARITHMETIC_CODING = re.compile(rb"\xff[\xc9\xca]")


def read(file: BinaryIO, size: int) -> Array:
    """The first picture: the further ones in a camera's file are previews and depth maps."""
    from PIL import Image

    image = Image.open(file, formats=["JPEG"])
    pixels.check_size(image.width * image.height)
    # libjpeg makes up the blocks that are missing. Huffman coding spends at least one bit on each.
    if image.width * image.height > size * 8 * 64:
        file.seek(0)
        if not _ARITHMETIC_CODING.search(file.read()):
            raise pixels.lacking(*image.size)
    return pixels.upright(pixels.from_pillow(image), image.getexif().get(pixels.ORIENTATION))
