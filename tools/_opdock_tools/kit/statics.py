"""Watching a micro-kernel's static variables, which all threads share.

A race shows only by luck, but the writes that make it always happen. A table that is filled on
first use changes each of its bytes once. A byte that changes a second time is scratch or state.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from _opdock_backends.native.kernels import MicroKernel
from opdock._values.dtypes import Array
from .elf import Image
from .subjects import Subject
from .trials import FaultError

CHECK = "shared state"
# A variable of up to so many bytes may be a lock, or hold pointers. A larger one is an array.
_SMALL_BYTES = 64
# What lies behind a pointer has no known end, but every block from malloc is this long.
_POINTEE_BYTES = 16


def _memory(address: int, size: int) -> Array:
    return np.asarray((ctypes.c_uint8 * size).from_address(address))


def _peek(address: int) -> Array | None:
    """Through a pipe, which refuses an address that is not mapped where a read would crash."""
    reading, writing = os.pipe()
    try:
        os.write(writing, _memory(address, _POINTEE_BYTES).data)
        return np.frombuffer(os.read(reading, _POINTEE_BYTES), np.uint8)
    except OSError:
        return None
    finally:
        os.close(reading)
        os.close(writing)


def variables_of(subject: Subject) -> list[tuple[str, Array]]:
    """The name and the live memory of each, if the kernel's library is loaded."""
    kernel = subject.kernel._implementation
    if not isinstance(kernel, MicroKernel):
        return []
    loaded = kernel.library(subject.operator, subject.dtype)._loaded
    with contextlib.suppress(OSError):  # with no cache to keep it, the file is gone
        if loaded and (found := (image := Image(Path(loaded._name).read_bytes())).variables()):
            known = image.exported()
            base = ctypes.addressof(ctypes.c_char.in_dll(loaded, known.name)) - known.offset
            return [(each.name, _memory(base + each.offset, each.size)) for each in found]
    return []


def _fault(name: str, how: str) -> FaultError:
    """GCC numbers a function's variables, and a stripped library names only its sections."""
    own = re.sub(r"\.\d+$", "", name)
    what = "a static variable" if name.startswith(".") else f"the static variable {own}"
    return FaultError(
        f"call after call it writes {how} {what}, which all threads share. Keep scratch on the "
        "stack, or get it from od_scratch",
        CHECK,
    )


class Statics:
    """Each method raises FaultError if it finds state."""

    def __init__(self, subject: Subject) -> None:
        self._variables = variables_of(subject)
        self._seen: dict[tuple[int, int], tuple[Array, Array]] = {}
        """By variable and pointer: the bytes as they last were, and which have ever changed."""
        self.look()

    def _contents(self) -> Iterator[tuple[int, int, Array]]:
        for number, (_, memory) in enumerate(self._variables):
            yield number, 0, memory.copy()
            if memory.size <= _SMALL_BYTES and not memory.size % 8:
                for pointer in filter(None, memory.view(np.uint64).tolist()):
                    if (pointee := _peek(pointer)) is not None:
                        yield number, pointer, pointee

    def look(self) -> None:
        """After each call."""
        for number, pointer, now in self._contents():
            before, changed = self._seen.get((number, pointer), (now, np.zeros(now.size, bool)))
            if (changed & (now != before)).any():
                raise _fault(self._variables[number][0], "through" if pointer else "to")
            self._seen[number, pointer] = now, changed | (now != before)

    def probe(self, repeat: Callable[[], object]) -> None:
        """Scratch that each call clears behind it never seems to change. So arrays that hold only
        zeros are marked, and the latest call is repeated, whatever it then gives."""
        blank = [(name, x) for name, x in self._variables if x.size > _SMALL_BYTES and not x.any()]
        for _, memory in blank:
            memory[:] = 1
        if blank:
            with contextlib.suppress(FaultError):
                repeat()
        written = [name for name, memory in blank if (memory != 1).any()]
        for _, memory in blank:
            memory[:] = 0
        if written:
            raise _fault(written[0], "to")
