"""Arrays as PNG, JPEG and TIFF, where the format can hold them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import BinaryIO

import attrs
import numpy as np

from opdock._base.errors import ValidationError, warn
from opdock._values.dtypes import FLOATS, INTEGERS, Array
from opdock._values.info import Shape, TensorInfo
from .png import MAX_LIBPNG_EXTENT


@attrs.frozen
class ImageFormat:
    name: str
    channels: Mapping[str, tuple[int, ...]]
    """For each type that it holds, the numbers of channels."""
    encode: Callable[[BinaryIO, Array], None]
    """Takes (pages, rows, columns, channels)."""
    max_extent: int = 2**31 - 1
    pages: bool = False

    def _layout(self, shape: Shape) -> Shape:
        """As (pages, rows, columns, channels). A last axis of up to 4 is taken for channels."""
        if len(shape) == 2 or (len(shape) == 3 and shape[-1] > 4):
            shape = (*shape, 1)
        return (1, *shape) if len(shape) == 3 else shape

    def check(self, info: TensorInfo) -> None:
        def refuse(problem: str) -> ValidationError:
            return ValidationError(f"the result is {info}, but {self.name} {problem}. Use .npy.")

        if info.dtype not in self.channels:
            raise refuse(f"is written only from {', '.join(self.channels)}")
        layout = self._layout(info.shape)
        if len(layout) != 4 or not info.size or (layout[0] > 1 and not self.pages):
            raise refuse("needs (rows, columns) or (rows, columns, channels), and some pixels")
        if layout[3] not in self.channels[info.dtype]:
            counts = " or ".join(map(str, self.channels[info.dtype]))
            raise refuse(f"takes {info.dtype} with a channel count of {counts}")
        if max(layout[1:3]) > self.max_extent:
            raise refuse(f"has at most {self.max_extent:,} rows and columns")

    def write(self, file: BinaryIO, array: Array) -> None:
        self.encode(file, np.ascontiguousarray(array.reshape(self._layout(array.shape))))


def _without_lone_channel(pages: Array) -> Array:
    return pages[..., 0] if pages.shape[3] == 1 else pages


def _write_png(file: BinaryIO, pages: Array) -> None:
    import imagecodecs
    from PIL import Image

    # Pillow has no 16-bit colour, and imagecodecs no 1-bit grey.
    (page,) = _without_lone_channel(pages)
    if page.dtype != np.uint16 or page.ndim == 2:
        Image.fromarray(page).save(file, "PNG")
    elif max(page.shape) > MAX_LIBPNG_EXTENT:
        raise ValidationError(
            f"16-bit colour has at most {MAX_LIBPNG_EXTENT:,} rows and columns. Use .tif."
        )
    else:
        file.write(imagecodecs.png_encode(page))


def _write_jpeg(file: BinaryIO, pages: Array) -> None:
    from PIL import Image

    Image.fromarray(_without_lone_channel(pages)[0]).save(file, "JPEG", quality=95, subsampling=0)
    warn("JPEG changes values a little; .png and .npy keep them.")


def _write_tiff(file: BinaryIO, pages: Array) -> None:
    import tifffile

    channels = pages.shape[3]
    tifffile.imwrite(
        tifffile.FileHandle(file, "wb", name=""),
        _without_lone_channel(pages),
        photometric="rgb" if channels > 2 else "minisblack",
        planarconfig="contig" if channels > 1 else None,
        extrasamples=["unassalpha"] if channels in (2, 4) else None,
        metadata=None,
    )


def _grey_or_colour(*names: str) -> dict[str, tuple[int, ...]]:
    return {"bool": (1,), **dict.fromkeys(names, (1, 2, 3, 4))}


_TIFF = ImageFormat("TIFF", _grey_or_colour(*INTEGERS, *FLOATS), _write_tiff, pages=True)
_JPEG = ImageFormat("JPEG", {"uint8": (1, 3)}, _write_jpeg, 65500)

BY_SUFFIX = {
    ".png": ImageFormat("PNG", _grey_or_colour("uint8", "uint16"), _write_png),
    **dict.fromkeys((".tif", ".tiff"), _TIFF),
    **dict.fromkeys((".jpg", ".jpeg"), _JPEG),
}
