"""Writing a result to a file, whose suffix tells the format: whole, or not at all."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..._base.atomic import replacing
from ..._base.errors import ValidationError
from ..._values.dtypes import Array
from ..._values.info import TensorInfo
from . import image_writer, pillow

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
                pillow.require()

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
            if info.quant:
                raise ValidationError(f"it would lose the quantization of {info}.")
            if self._image_format:
                self._image_format.check(info)

    def write(self, result: Any) -> None:
        """An array or a number, or a dict of them. In an .npz, a lone one is named "result"."""
        with self._naming_the_file():
            named = result if isinstance(result, dict) else {"result": result}
            parts: dict[str, Any] = {name: _as_array(name, value) for name, value in named.items()}
            if self._suffix == ".npz":
                with replacing(self._path) as file:
                    np.savez(file, **parts)
                return
            array = self._join(parts) if isinstance(result, dict) else parts["result"]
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
