"""Refusing images that Pillow would misread in silence: it cuts 16-bit colour to 8 bits, and
fills in the rows that a header promises and the file lacks."""

from __future__ import annotations

import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

from ..._base.errors import ValidationError

_PNG_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
# Each pass of an interlaced PNG: its first column and row, and its steps across and down.
_ADAM7 = (
    *((0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4)),
    *((0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)),
)
_PIECE_BYTES = 1 << 14  # inflates to 17 MB at most


def _refuse_deep_colour(bits: int, channels: int) -> None:
    if bits > 8 and channels > 1:
        raise ValidationError(
            f"it has {channels} channels of {bits} bits, which Pillow would cut to 8. Save it as "
            ".npy, or each channel as a grey image."
        )


def _lacks_pixels(width: int, height: int) -> ValidationError:
    return ValidationError(
        f"it is truncated or damaged: its header claims {width} x {height} pixels, but the file "
        "holds fewer."
    )


def _png_chunks(file: BinaryIO, size: int) -> Iterator[tuple[bytes, bytes]]:
    file.seek(8)
    kind = b""
    while kind != b"IEND":
        length, kind = struct.unpack(">I4s", file.read(8).ljust(8))
        if length + 4 > size - file.tell():
            raise ValidationError("it is truncated.")
        data, checksum = file.read(length), file.read(4)
        if kind == b"IDAT" and zlib.crc32(kind + data) != int.from_bytes(checksum):
            raise ValidationError("it is damaged: the checksum of its pixels is wrong.")
        yield kind, data


def check_png(image: Any, file: BinaryIO, size: int) -> None:
    chunks = _png_chunks(file, size)
    width, height, bits, colour, interlaced = struct.unpack(">IIBBxxB", next(chunks)[1])
    channels = _PNG_CHANNELS[colour]
    _refuse_deep_colour(bits, channels)
    missing = sum(
        len(range(top, height, down)) * (1 + math.ceil(columns * channels * bits / 8))
        for left, top, across, down in (_ADAM7 if interlaced else [(0, 0, 1, 1)])
        if (columns := len(range(left, width, across)))
    )
    inflater = zlib.decompressobj()
    for data in (data for kind, data in chunks if kind == b"IDAT"):
        for start in range(0, len(data), _PIECE_BYTES):
            if missing > 0:
                missing -= len(inflater.decompress(data[start : start + _PIECE_BYTES]))
    if missing > 0:
        raise _lacks_pixels(width, height)


def check_jpeg(image: Any, file: BinaryIO, size: int) -> None:
    # Huffman coding spends at least one bit on each block of 8 x 8 pixels.
    if image.width * image.height > size * 8 * 64:
        raise _lacks_pixels(*image.size)


def check_tiff(image: Any, file: BinaryIO, size: int) -> None:
    """For the current page."""
    from PIL import TiffImagePlugin as tiff

    tags = image.tag_v2
    width, height = tags[tiff.IMAGEWIDTH], tags[tiff.IMAGELENGTH]
    bits, channels = max(tags.get(tiff.BITSPERSAMPLE, (1,))), tags.get(tiff.SAMPLESPERPIXEL, 1)
    _refuse_deep_colour(bits, channels)
    starts = tags.get(tiff.TILEOFFSETS) or tags.get(tiff.STRIPOFFSETS, ())
    lengths = tags.get(tiff.TILEBYTECOUNTS) or tags.get(tiff.STRIPBYTECOUNTS)
    down = tags.get(tiff.TILELENGTH) or tags.get(tiff.ROWSPERSTRIP) or height
    planes = channels if tags.get(tiff.PLANAR_CONFIGURATION) == 2 else 1
    pieces = math.ceil(height / down) * math.ceil(width / tags.get(tiff.TILEWIDTH, width)) * planes
    stored = sum(lengths) if lengths else size
    uncompressed = tags.get(tiff.COMPRESSION, 1) == 1
    if (
        len(starts) < pieces
        or any(start + length > size for start, length in zip(starts, lengths or (), strict=False))
        or (uncompressed and stored * 8 < width * height * channels * bits)
    ):
        raise _lacks_pixels(width, height)


CHECKS = {"PNG": check_png, "JPEG": check_jpeg, "TIFF": check_tiff}
