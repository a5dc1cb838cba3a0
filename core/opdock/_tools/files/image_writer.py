"""Arrays as PNG, JPEG and TIFF, where the format can hold them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, BinaryIO

import attrs
import numpy as np

from ..._base.errors import ValidationError, warn
from ..._values.dtypes import Array
from ..._values.info import Shape, TensorInfo


@attrs.frozen
class ImageFormat:
    name: str
    channels: Mapping[str, tuple[int, ...]]
    """For each type that it holds, the numbers of channels."""
    max_extent: int = 2**31 - 1
    pages: bool = False
    lossy: bool = False
    options: Mapping[str, Any] = attrs.field(factory=dict)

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
        from PIL import Image

        pages = array.reshape(self._layout(array.shape))
        pages = pages[..., 0] if pages.shape[3] == 1 else pages
        first, *others = (Image.fromarray(np.ascontiguousarray(page)) for page in pages)
        more = {"save_all": True, "append_images": others} if others else {}
        first.save(file, self.name, **self.options, **more)
        if self.lossy:
            warn(f"{self.name} changes values a little; .png and .npy keep them.")


_LOSSLESS = {"bool": (1,), "uint8": (1, 2, 3, 4), "uint16": (1,)}
_TIFF = ImageFormat("TIFF", {**_LOSSLESS, "int32": (1,), "float32": (1,)}, pages=True)
_JPEG = ImageFormat(
    "JPEG", {"uint8": (1, 3)}, 65500, lossy=True, options={"quality": 95, "subsampling": 0}
)

BY_SUFFIX = {
    ".png": ImageFormat("PNG", _LOSSLESS),
    **dict.fromkeys((".tif", ".tiff"), _TIFF),
    **dict.fromkeys((".jpg", ".jpeg"), _JPEG),
}
