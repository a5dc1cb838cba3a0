"""Arrays in a device's memory."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, final

import numpy as np

from opdock._base.memo import Memo
from opdock._values.backend import Resident, Session
from opdock._values.dtypes import Array
from opdock._values.info import Shape, ShapeLike
from opdock._values.overlap import clashes
from .layout import Layout, layout_of

_DLPACK_OPENCL = 4

# Kernels broadcast on every call, and working it out costs more than a launch.
_broadcast = functools.lru_cache(maxsize=256)(Layout.broadcast_to)
# A program takes its views by the very same keys on every call. Each entry keeps its key alive.
_sliced: Memo[tuple[Layout, Any]] = Memo(512)


def _is_constant(item: Any) -> bool:
    parts = (item.start, item.stop, item.step) if type(item) is slice else (item,)
    return all(type(each) is int or each is None or each is ... for each in parts)


@final
class DeviceArray(Resident):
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
        return self._layout.dense

    def __getitem__(self, key: Any) -> DeviceArray:
        if found := _sliced.find((self._layout, id(key))):
            return self._with(found[0])
        layout = self._layout.sliced(key)
        if type(key) is tuple and all(map(_is_constant, key)):
            _sliced.get((self._layout, id(key)), lambda: (layout, key))
        return self._with(layout)

    def broadcast_to(self, shape: Shape) -> DeviceArray:
        return self._with(_broadcast(self._layout, shape))

    def transpose(self, axes: Sequence[int] | None = None) -> DeviceArray:
        return self._with(self._layout.transpose(axes))

    def reshape(self, shape: ShapeLike) -> DeviceArray:
        """A view where NumPy's would be, else a dense copy."""
        if layout := self._layout.reshape(shape):
            return self._with(layout)
        copy: DeviceArray = self._session.clone(self)
        return copy.reshape(shape)

    def view(self, dtype: np.dtype[Any]) -> DeviceArray:
        return self._with(self._layout.view(np.dtype(dtype)))

    def _with(self, layout: Layout) -> DeviceArray:
        return DeviceArray(
            self._session, self._buffer, layout, self._root, self._origin, self._writable
        )

    def _view_like(self, view: Array, copy: Array) -> DeviceArray | None:
        offset = self._layout.offset * copy.itemsize + view.ctypes.data - copy.ctypes.data
        if not view.dtype.isnative or any(n % view.itemsize for n in (offset, *view.strides)):
            return None
        strides = tuple(each // view.itemsize for each in view.strides)
        found = self._with(layout_of(view.dtype, view.shape, strides, offset // view.itemsize))
        found._writable = self._writable and view.flags.writeable
        return found

    def _addresses(self) -> Array:
        return self._layout.stand_in(self._origin)

    def _clashes(self, out: DeviceArray, may_be_out: bool) -> bool:
        if self._root != out._root:
            return False
        if self._buffer is out._buffer and self._layout is out._layout:
            return not may_be_out
        # OpenCL leaves it undefined to use two overlapping sub-buffers in one launch.
        may_be_out = may_be_out and self._buffer is out._buffer
        return clashes(self._addresses(), out._addresses(), may_be_out)

    def _dlpack_device(self) -> tuple[int, int]:
        return _DLPACK_OPENCL, int(self._session.device.name.partition(":")[2])
