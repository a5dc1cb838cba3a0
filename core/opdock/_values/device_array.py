"""Arrays in a device's memory."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NoReturn, Protocol

import numpy as np

from .._base.errors import ValidationError
from .device import Device
from .dtypes import Array
from .info import Shape, ShapeLike
from .layout import Layout

# Kernels broadcast on every call, and working it out costs more than a launch.
_broadcast = functools.lru_cache(maxsize=256)(Layout.broadcast_to)


class Session(Protocol):
    """One queue on one device. Its commands run in order."""

    device: Device

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> DeviceArray: ...
    def upload(self, array: Array) -> DeviceArray: ...
    def constant(self, array: Array) -> DeviceArray: ...
    def download(self, array: DeviceArray, out: Array | None = None) -> Array: ...
    def copy(self, source: DeviceArray, target: DeviceArray) -> None: ...
    def fill(self, target: DeviceArray, value: float | Array) -> None: ...
    def clone(self, array: DeviceArray) -> DeviceArray: ...
    def synchronize(self) -> None: ...


class DeviceArray:
    """A strided view of a buffer on an OpenCL device, as a kernel's `run` function gets it."""

    # The extension reads _session and _layout.
    __slots__ = ("_buffer", "_layout", "_origin", "_root", "_session", "_writable")

    def __init__(
        self,
        session: Session,
        buffer: Any,
        layout: Layout,
        root: Any = None,
        origin: int = 0,
        writable: bool = True,
    ) -> None:
        self._session = session
        self._buffer = buffer
        self._layout = layout
        # Buffers with equal roots share memory; this one starts `origin` bytes into it.
        self._root = id(buffer) if root is None else root
        self._origin = origin
        self._writable = writable

    @property
    def shape(self) -> Shape:
        return self._layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._layout.dtype

    @property
    def ndim(self) -> int:
        return len(self._layout.shape)

    @property
    def size(self) -> int:
        return self._layout.size

    @property
    def dense(self) -> bool:
        """Whether a kernel may take it as a plain pointer to row-major elements."""
        return self._layout.dense

    def __getitem__(self, key: Any) -> DeviceArray:
        return self._with(self._layout.sliced(key))

    def broadcast_to(self, shape: Shape) -> DeviceArray:
        return self._with(_broadcast(self._layout, shape))

    def transpose(self, axes: Sequence[int] | None = None) -> DeviceArray:
        return self._with(self._layout.transpose(axes))

    def reshape(self, shape: ShapeLike) -> DeviceArray:
        """A view where NumPy's would be, else a dense copy."""
        layout = self._layout.reshape(shape)
        return self._with(layout) if layout else self._session.clone(self).reshape(shape)

    def view(self, dtype: np.dtype[Any]) -> DeviceArray:
        return self._with(self._layout.view(np.dtype(dtype)))

    def numpy(self) -> Array:
        """A copy on the host, once the work queued so far has finished."""
        return self._session.download(self)

    def _with(self, layout: Layout) -> DeviceArray:
        return DeviceArray(
            self._session, self._buffer, layout, self._root, self._origin, self._writable
        )

    def _stays(self) -> str:
        return (
            f"this tensor lives on {self._session.device}, and data never leaves a device "
            "unasked. Call .numpy() to copy it to the host."
        )

    def __array__(self, *args: Any, **keywords: Any) -> NoReturn:
        raise ValidationError(self._stays())

    def __repr__(self) -> str:
        return f"<{self.dtype} {self.shape} on {self._session.device}>"
