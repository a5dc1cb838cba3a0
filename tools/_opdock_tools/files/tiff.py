"""Reading TIFF, through tifffile."""

from __future__ import annotations

import contextlib
import logging
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from opdock._base.errors import ValidationError, warn
from opdock._values.dtypes import Array
from . import pixels, tiff_strips

# Readers are to skip tags of unknown types, and `check_whole` counts the strips.
_HARMLESS = re.compile(r"invalid data type|incorrect Strip")


def read(file: BinaryIO, size: int) -> Array:
    """Pages, slices and the images of a stack are all frames, in the order of the file."""
    import tifffile

    # OME's metadata may name other files, which are not to be opened.
    with _raising_logged_errors():
        tiff = tifffile.TiffFile(file, name="", is_ome=False)
        pages = _main_pages(tiff)
    stacks = _stacks(tiff, pages, size)
    parts = [stacks.get(page.offset, page) for page in pages]
    pixels.check_size(
        sum(part.size // page.samplesperpixel for page, part in zip(pages, parts, strict=True)),
        sum(part.nbytes for part in parts),
    )
    for page in pages:
        tiff_strips.check_whole(page, size)
    decoder = tiff_strips.Decoder(file)
    frames = [_frames(file, decoder, page, part) for page, part in zip(pages, parts, strict=True)]
    if len({(each.shape[1:], each.dtype) for each in frames}) > 1:
        raise ValidationError(f"its {len(pages)} pages differ in size or type. Save them apart.")
    return np.concatenate(frames) if len(frames) > 1 else frames[0]


@contextlib.contextmanager
def _raising_logged_errors() -> Iterator[None]:
    """tifffile only logs that pages or tags are cut off, and goes on without them."""
    errors: list[str] = []

    def note(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR and not _HARMLESS.search(record.getMessage()):
            errors.append(re.sub(r"^<.*?> ", "", record.getMessage()))
        return False

    logger = logging.getLogger("tifffile")
    logger.addFilter(note)
    try:
        yield
    finally:
        logger.removeFilter(note)
    if errors:
        raise ValueError(errors[0])


def _main_pages(tiff: Any) -> list[Any]:
    """Without thumbnails. One that stands for a larger image has that among its own pages."""
    if not len(tiff.pages):
        raise ValueError("it has no page")
    pages = [page.aspage() for page in tiff.pages]
    full = [page for page in pages if not page.is_reduced]
    full = full or [own for page in pages for own in page.pages or () if not own.is_reduced]
    images = [page for page in full if not page.is_mask]
    if images and len(images) < len(full):
        warn("the transparency mask of a TIFF is left out.")
    return images or full or pages[:1]


def _stacks(tiff: Any, pages: list[Any], size: int) -> dict[int, Any]:
    """By their page's offset: series whose further images follow the first, with no page."""
    first = pages[0]
    claimed = (tiff.imagej_metadata or {}).get("images", 1) if len(pages) == 1 else 1
    if not (claimed > 1 or first.is_stk or any('"truncated"' in p.description for p in pages)):
        return {}
    stacks = {each.keyframe.offset: each for each in tiff.series if each.is_truncated}
    if claimed > 1 and not stacks:
        # A page that was copied out of a stack keeps its description.
        if first.is_final and size - first.dataoffsets[0] >= 2 * first.nbytes + 4096:
            raise ValidationError(f"it is truncated: it holds fewer than its {claimed} images.")
        warn(f"a TIFF's description speaks of {claimed} images, but it holds one.")
    return stacks


def _frames(file: BinaryIO, decoder: tiff_strips.Decoder, page: Any, part: Any) -> Array:
    from PIL import Image
    from tifffile import COMPRESSION, PHOTOMETRIC, TIFF

    # tifffile converts no colours but those inside a JPEG, and lacks some of libtiff's old codecs.
    colours = page.photometric, page.samplesperpixel, page.bitspersample
    if (
        colours == (PHOTOMETRIC.SEPARATED, 4, 8)
        or (colours == (PHOTOMETRIC.YCBCR, 3, 8) and page.compression != COMPRESSION.NONE)
        or page.compression in (COMPRESSION.OJPEG, COMPRESSION.THUNDERSCAN)
    ) and not page.is_subifd:
        image = Image.open(file, formats=["TIFF"])
        image.seek(page.index)
        return pixels.from_pillow(image)  # which is upright already
    if page.compression not in TIFF.DECOMPRESSORS or page.dtype is None:
        raise ValidationError(
            f"there is no decoder for its samples of {page.bitspersample} bits with compression "
            f"{getattr(page.compression, 'name', page.compression)}. Save it uncompressed, with "
            "8, 16, 32 or 64 bits."
        )
    _, depth, rows, columns, _ = page.shaped
    stored = decoder.samples(page, part).reshape(-1, *page.shaped)
    frames = np.moveaxis(stored, 1, -1).reshape(len(stored) * depth, rows, columns, -1)
    return pixels.upright(_as_shown(frames, page), page.tags.valueof(pixels.ORIENTATION))


def _as_shown(frames: Array, page: Any) -> Array:
    """Palettes as their colours, and grey with white as its largest value."""
    from PIL import Image
    from tifffile import PHOTOMETRIC

    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        # Some writers store colours of 8 bits in place of 16, and libtiff tells them apart so too.
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        return np.concatenate([palette.take(frames[..., 0], axis=0), frames[..., 1:]], axis=-1)
    if page.photometric == PHOTOMETRIC.YCBCR and page.compression == 1 and frames.itemsize == 1:
        size = frames.shape[2], frames.shape[0] * frames.shape[1]
        image = Image.frombytes("YCbCr", size, frames[..., :3].tobytes())
        frames[..., :3] = pixels.from_pillow(image).reshape(*frames.shape[:3], 3)
    if frames.dtype.kind in "bu" and page.photometric <= PHOTOMETRIC.MINISBLACK:
        white = 2**page.bitspersample - 1
        # tifffile takes an absent tag for "white is zero", which only shallow images mean.
        stated = "PhotometricInterpretation" in page.tags or page.bitspersample <= 8
        if page.photometric == PHOTOMETRIC.MINISWHITE and stated:
            frames[..., 0] ^= frames.dtype.type(white)
        if page.bitspersample in (2, 4):
            frames *= 255 // white
    return frames
