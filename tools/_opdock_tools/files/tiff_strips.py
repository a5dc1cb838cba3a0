"""The strips and tiles of a TIFF page, where tifffile alone would misread or refuse them."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable
from typing import Any, BinaryIO

from opdock._values.dtypes import Array
from . import pixels

_FAX = ("CCITTRLE", "CCITTFAX3", "CCITTFAX4")
# Their decoders notice data that ends early. Those of JPEG and fax fill the rest in.
_SELF_CHECKING = ("NONE", "DEFLATE", "ADOBE_DEFLATE", "LZW", "PACKBITS", "ZSTD", "LZMA")
# RowsPerStrip may be 2**32 - 1, which only says that there is one strip.
_MAX_SPARE_ROWS = 4096


def _compression(page: Any) -> str:
    return str(getattr(page.compression, "name", ""))


def check_whole(page: Any, size: int) -> None:
    """tifffile takes missing pieces for blank ones. A byte count may overstate a piece, though."""
    pieces = list(zip(page.dataoffsets, page.databytecounts, strict=False))
    if _compression(page) in _SELF_CHECKING:
        pieces = [(at, min(length, size - at) if at < size else length) for at, length in pieces]
        page.databytecounts = tuple(length for _, length in pieces)
    if (
        len(pieces) < math.prod(page.chunked)
        or any(start + length > size for start, length in pieces)
        or (page.is_contiguous and 0 < sum(page.databytecounts) < page.nbytes)
    ):
        raise pixels.lacking(page.imagewidth, page.imagelength)


def _without_spare_rows(
    page: Any, decode: Callable[..., Any], data: Any, index: int, **options: Any
) -> Any:
    """Some writers fill the last strip up to RowsPerStrip, which overflows tifffile's buffer."""
    import imagecodecs
    from tifffile import TIFF

    try:
        return decode(data, index, **options)
    except RuntimeError:  # the base of imagecodecs' errors
        _, rows, columns, samples = decode(None, index)[2]
        row_bytes = -(-columns * samples * page.bitspersample // 8)
        filled = min(page.tags.valueof("RowsPerStrip", rows), rows + _MAX_SPARE_ROWS)
        ordered = imagecodecs.bitorder_decode if page.fillorder == 2 else bytes  # its own inverse
        whole = TIFF.DECOMPRESSORS[page.compression](ordered(data), out=filled * row_bytes)
        trimmed = TIFF.COMPRESSORS[page.compression](whole[: rows * row_bytes])
        return decode(ordered(trimmed), index, **options)


class Decoder:
    """For the pages of one file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    @functools.cached_property
    def _contents(self) -> bytearray:
        self._file.seek(0)
        return bytearray(self._file.read())

    def samples(self, page: Any, part: Any) -> Array:
        """As stored. `part` is the page, or the stack that starts with it."""
        if _compression(page) in _FAX:
            return self._by_libtiff(page)
        if _compression(page) in _SELF_CHECKING[1:] and not page.is_tiled:
            page.decode = functools.partial(_without_spare_rows, page, page.decode)
        stored: Array = part.asarray()
        return stored

    def _by_libtiff(self, page: Any) -> Array:
        """tifffile's own fax decoder loses its place after a run of no pixels, and says nothing.

        The header of a copy is pointed at the page, which reaches sub-pages too.
        """
        import imagecodecs

        form = page.parent.tiff
        struct.pack_into(form.offsetformat, self._contents, form.offsetsize, page.offset)
        stored: Array = imagecodecs.tiff_decode(self._contents)
        return stored
