"""Writing a result to a file, whose suffix tells the format: whole, or not at all."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from _opdock_backends.atomic import replacing
from opdock._base.errors import ValidationError, warn
from opdock._values import dtypes
from opdock._values.dtypes import Array
from opdock._values.info import TensorInfo
from opdock._values.tensor import Tensor
from . import image_writer, libraries, numpy_files

_SUFFIXES = (".npy", ".npz", *image_writer.BY_SUFFIX)


class Destination:
    """Refuses what it can as early as it can, so that no run is wasted."""

    def __init__(self, path: Path) -> None:
        self._given, self._suffix = path, path.suffix.lower()
        self._path = Path(os.path.realpath(os.path.expanduser(path)))  # a link stays a link
        self._image_format = image_writer.BY_SUFFIX.get(self._suffix)
        with self._naming_the_file():
            if self._path.exists() and not self._path.is_file():
                raise ValidationError("it is a folder or a device, not a file.")
            if self._suffix not in _SUFFIXES:
                raise ValidationError(f"its name must end in one of {' '.join(_SUFFIXES)}.")
            if not self._path.parent.is_dir():
                raise ValidationError(f"there is no folder {self._path.parent}.")
            if self._path.exists() and not os.access(self._path, os.W_OK):
                raise ValidationError("it is read-only.")
            if self._image_format:
                libraries.require()

    @contextlib.contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            raise ValidationError(f"cannot write {self._given}: {error}") from None
        except OSError as error:
            reason = error.strerror or error
            raise ValidationError(f"cannot write {self._given}: {reason}.") from None

    def check(self, info: TensorInfo) -> None:
        """Refuse a tensor that the format cannot hold."""
        with self._naming_the_file():
            if self._image_format:
                self._image_format.check(TensorInfo(info.shape, info.storage))

    def nearest_type(self, info: TensorInfo) -> str | None:
        """For a tensor that `check` refuses: a type as which the format would hold it."""
        if self._image_format is None or info.dtype == "bool":  # as 0 and 1, a mask is all black
            return None
        target = dtypes.narrowest_for([info.dtype], [*self._image_format.channels]) or "uint8"
        with contextlib.suppress(ValidationError):
            self.check(TensorInfo(info.shape, target))
            return target
        return None

    def write(self, result: Any) -> None:
        """A tensor or a number, or a dict of them."""
        if isinstance(result, Tensor) and result.quant:
            if self._suffix == ".npz":
                result = numpy_files.parts_of_quantized(result)
            else:
                warn(f"{self._given} gets the stored integers alone; .npz keeps {result.quant}.")
                result = result.numpy()
        with self._naming_the_file():
            named = result if isinstance(result, dict) else {numpy_files.LONE: result}
            parts: dict[str, Any] = {name: _as_array(name, value) for name, value in named.items()}
            if not self._image_format and any(x.dtype.name == "bfloat16" for x in parts.values()):
                warn("np.load gives bfloat16 as raw bytes; add .view(ml_dtypes.bfloat16) there.")
            if self._suffix == ".npz":
                with replacing(self._path) as file:
                    np.savez(file, **parts)
                return
            array = self._join(parts) if isinstance(result, dict) else parts[numpy_files.LONE]
            if self._image_format:
                self._image_format.check(TensorInfo(array.shape, array.dtype))
            with replacing(self._path) as file:
                if self._image_format:
                    self._image_format.write(file, array)
                else:
                    np.save(file, array, allow_pickle=False)

    def _join(self, parts: dict[str, Array]) -> Array:
        if self._image_format or len({(part.shape, part.dtype) for part in parts.values()}) > 1:
            raise ValidationError(f"the result has the parts {', '.join(parts)}. Use .npz.")
        return np.stack(list(parts.values()))


def _as_array(name: str, value: Any) -> Array:
    with contextlib.suppress(ValueError, TypeError):
        if not (array := np.asarray(value)).dtype.hasobject:
            return array
    raise ValidationError(f"{name} is a {type(value).__name__}, which is no array of numbers.")
