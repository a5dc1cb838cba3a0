"""Arrays in awkward layouts, between guard bytes or against a page that cannot be touched."""

from __future__ import annotations

import collections
import ctypes
import math
import mmap
import os
import weakref
from collections.abc import Callable
from typing import Any, Literal, TypeAlias

import attrs
import numpy as np

from _opdock_backends.opencl.device_array import DeviceArray
from _opdock_backends.opencl.layout import layout_of
from opdock._base.errors import ValidationError, suggest
from opdock._values import devices
from opdock._values.backend import Session
from opdock._values.device import DeviceLike
from opdock._values.dtypes import Array
from opdock._values.info import Shape
from opdock._values.tensor import Tensor
from .compare import bits_of

Edge: TypeAlias = Literal["start", "end"] | None

_HOST_GUARD_BYTES = 512
# A kernel that forgets its bounds overruns by up to a work-group: here 1,024 items of 16 bytes.
_DEVICE_GUARD_BYTES = 16 << 10
# Random, so that a stray read changes a result, and a stray write shows whatever it stores.
_GUARD_PATTERN = np.random.default_rng(0).integers(0, 256, 1 << 16, np.uint8)


def _row_major(shape: Shape, step: int = 1, gap: int = 0) -> Shape:
    padded = (*shape[:-1], shape[-1] * step + gap) if shape else ()
    return tuple(math.prod(padded[axis + 1 :] or [step]) for axis in range(len(shape)))


def _without_repeats(array: Array) -> Shape:
    bits = bits_of(array)
    repeats = [(bits == bits.take([0], axis)).all() for axis in range(array.ndim)]
    strides = _row_major(
        tuple(1 if same else n for same, n in zip(repeats, array.shape, strict=True))
    )
    return tuple(0 if same else stride for same, stride in zip(repeats, strides, strict=True))


@attrs.frozen
class _Style:
    strides: Callable[[Array], Shape] = lambda array: _row_major(array.shape)
    """In elements."""
    skipped: int = 0
    """Elements between a cache line and the array."""
    host_only: bool = False


_STYLES = {
    "plain": _Style(),
    "offset": _Style(skipped=1),
    "strided": _Style(lambda array: _row_major(array.shape, step=2)),
    "cropped": _Style(lambda array: _row_major(array.shape, gap=5), skipped=3),
    "reversed": _Style(lambda array: tuple(-stride for stride in _row_major(array.shape))),
    "fortran": _Style(lambda array: _row_major(array.shape[::-1])[::-1]),
    "broadcast": _Style(_without_repeats),
    "unaligned": _Style(host_only=True),
    "big-endian": _Style(host_only=True),
    "read-only": _Style(host_only=True),
}
LAYOUTS = tuple(_STYLES)
"""The names that `lay_out` takes."""
INPUT_ONLY = ("broadcast", "read-only")

_idle: dict[int, list[mmap.mmap]] = collections.defaultdict(list)


def _fenced_pages(nbytes: int) -> Array:
    """At least `nbytes` between two inaccessible pages. Mappings are reused, as they are slow."""
    page = mmap.PAGESIZE
    size = page << (max(nbytes - 1, 0) // page).bit_length()
    try:
        mapping = _idle[size].pop()
    except IndexError:
        mapping = mmap.mmap(-1, size + 2 * page, mmap.MAP_PRIVATE)
        start = np.frombuffer(mapping, np.uint8).ctypes.data
        libc = ctypes.CDLL(None, use_errno=True)
        for address in (start, start + page + size):
            if libc.mprotect(ctypes.c_void_p(address), ctypes.c_size_t(page), 0):
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno())) from None
    pages = np.frombuffer(mapping, np.uint8, size, page)
    if size <= 1 << 22:
        weakref.finalize(pages, _idle[size].append, mapping)
    return pages


class Placed:
    """A copy of an array or Tensor as `operand`, and a record of the memory around it."""

    def __init__(
        self, value: Any, layout: str, session: Session, edge: Edge, salt: int = 0
    ) -> None:
        source, style = Tensor(value), _STYLES[layout]
        array = np.asarray(source.numpy(), source.dtype.newbyteorder("="))
        size, on_device = array.itemsize, not (style.host_only or session.device.is_host)
        strides = style.strides(array) if array.size else _row_major(array.shape)
        reaches = [(n - 1) * step for n, step in zip(array.shape, strides, strict=True)]
        span = (sum(map(abs, reaches)) + 1) * size if array.size else 0

        guard = _DEVICE_GUARD_BYTES if on_device else _HOST_GUARD_BYTES
        front = guard + style.skipped * size + (layout == "unaligned")
        # A device kernel gets a copy of any view that does not start its buffer.
        if (layout == "plain") if on_device else (edge == "start"):
            front = 0
        total = front + span + (0 if edge == "end" and not on_device else guard)
        if on_device:
            memory = np.empty(total, np.uint8)
        else:
            pages = _fenced_pages(total)
            memory = pages[len(pages) - total :] if edge == "end" else pages[:total]
        pattern = _GUARD_PATTERN[salt * 1031 % 8192 :]
        for start in range(0, total, len(pattern)):
            memory[start : start + len(pattern)] = pattern[: total - start]

        order: Any = ">" if layout == "big-endian" else "="
        origin = front - (sum(min(each, 0) for each in reaches) * size if array.size else 0)
        bits = bits_of(array).dtype.newbyteorder(order)
        self._geometry = array.shape, bits, origin, tuple(step * size for step in strides)
        self._extent = front, front + span
        self._elements(memory)[...] = bits_of(array)
        self._before = memory.copy()
        self._memory: Array | DeviceArray = memory
        if on_device:
            self._memory = session.upload(memory)
            view = layout_of(array.dtype, array.shape, strides, origin // size)
            self.operand: Any = Tensor(self._memory._with(view), source.quant)
        else:
            data = self._elements(memory).view(array.dtype.newbyteorder(order))
            data.flags.writeable = layout not in INPUT_ONLY
            self.operand = Tensor(data, source.quant) if isinstance(value, Tensor) else data

    def _elements(self, memory: Array) -> Array:
        shape, dtype, origin, strides = self._geometry
        return np.ndarray(shape, dtype, memory, origin, strides)

    def damage(self) -> tuple[bool, str | None]:
        """Whether the elements have changed, and where other memory has, if it has."""
        now = self._memory.numpy() if isinstance(self._memory, DeviceArray) else self._memory
        if np.array_equal(now, self._before):
            return False, None
        changed = not np.array_equal(self._elements(now), self._elements(self._before))
        allowed = self._before.copy()
        self._elements(allowed)[...] = self._elements(now)
        stray, (start, end) = np.flatnonzero(now != allowed), self._extent
        if not stray.size:
            return changed, None
        if stray[-1] >= end:
            return changed, f"up to {stray[-1] - end + 1} bytes past the end"
        if stray[0] < start:
            return changed, f"up to {start - stray[0]} bytes before the start"
        return changed, "between the elements"


def lay_out(x: Any, layout: str = "plain", device: DeviceLike = "cpu", edge: Edge = None) -> Any:
    """A copy of an array or Tensor with equal elements, in one of `LAYOUTS`.

    "broadcast" stores once whatever repeats along an axis. On a `device` the copy is a Tensor,
    except for layouts that only the host has. On the host, `edge` puts the array's "start" or
    "end" against a page that cannot be read.
    """
    if layout not in _STYLES:
        raise ValidationError(f"unknown layout {layout!r}. {suggest(layout, LAYOUTS)}")
    if edge not in (None, "start", "end"):
        raise ValidationError(f'edge is "start", "end" or None, but got {edge!r}.')
    return Placed(x, layout, devices.session_of(devices.find_local(device)), edge).operand
