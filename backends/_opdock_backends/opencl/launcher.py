"""What a kernel of several launches drives its program with."""

from __future__ import annotations

import copy
import struct
from typing import TYPE_CHECKING, Any

import numpy as np

from opdock._base.errors import PluginError, suggest
from opdock._base.locks import cached_property
from opdock._declare.call import Call
from opdock._values import dtypes
from opdock._values.dtypes import Array, DTypeLike
from opdock._values.info import Shape
from .device_array import DeviceArray
from .program_text import CHUNK_BYTES
from .views import View, fits_view, pack_view

if TYPE_CHECKING:
    from .program import Program
    from .session import Session

_LONG = struct.Struct("=q")


class Launcher:
    """The built program and the queue for one plan. Everything it does runs in order."""

    def __init__(self, call: Call, session: Session, program: Program, params: bytes) -> None:
        self.call = call
        self.params = params
        """The bytes of the kernel's `od_params`, to pass as an argument."""
        self.group_size = program.group_size
        """OD_GROUP_SIZE in the source."""
        self.chunk_lanes: int = CHUNK_BYTES // dtypes.TABLE[call.dtype].size
        """OD_CHUNK_LANES in the source."""
        self.compute_units = session.compute_units
        self.out_is_new = False
        """Whether nobody sees `out` if the call fails."""
        self._session = session
        self._program = program

    @cached_property
    def _for_new_out(self) -> Launcher:
        """A twin, since threads share a launcher."""
        twin = copy.copy(self)
        twin.out_is_new = True
        return twin

    def groups_for(self, items: int) -> int:
        """How many groups hold this many work-items."""
        return -(-items // self.group_size)

    def launch(self, kernel: str, groups: int, *arguments: Any) -> None:
        """Queue an OD_KERNEL. A dense DeviceArray becomes a pointer, a View a pointer and an
        od_view, an int a long; NumPy scalars and bytes go as they are."""
        expected = self._program.argument_counts.get(kernel)
        if expected is None:
            hint = suggest(kernel, self._program.kernels)
            raise PluginError(f"{self._program.label} has no kernel {kernel!r}. {hint}")
        packed: list[Any] = []
        for argument in arguments:
            kind = type(argument)
            if kind is DeviceArray and argument._layout.dense:
                packed.append(argument._buffer)
            elif kind is bytes:
                packed.append(argument)
            elif isinstance(argument, int):
                packed.append(_LONG.pack(argument))
            elif isinstance(argument, View):
                array = argument.array
                array = array if fits_view(array._layout) else self._session.clone(array)
                packed += [array._buffer, pack_view(array._layout)]
            elif isinstance(argument, np.generic):
                packed.append(argument.tobytes())
            elif isinstance(argument, bytes):
                packed.append(bytes(argument))
            else:
                raise PluginError(
                    f"{self.call.op}: cannot pass {argument!r} to {kernel}. Wrap a strided array "
                    "in View, and give a float its width, as in np.float32(x)."
                )
        if len(packed) != expected:
            raise PluginError(
                f"{self.call.op}: {kernel} takes {expected} arguments, but got {len(packed)}. "
                "A View counts as two."
            )
        if groups:
            self._session.launch(self._program, kernel, groups, packed)

    def empty(self, shape: Shape | int, dtype: DTypeLike) -> DeviceArray:
        """Scratch memory from the pool, which gets it back when the array is dropped."""
        storage = (
            dtype if isinstance(dtype, np.dtype) else dtypes.TABLE[dtypes.canonical(dtype)].storage
        )
        return self._session.empty((shape,) if isinstance(shape, int) else shape, storage)

    def upload(self, array: Array) -> DeviceArray:
        return self._session.upload(array)

    def copy(self, source: DeviceArray, target: DeviceArray) -> None:
        """Copy with broadcasting. The two are the same view or do not overlap."""
        self._session.copy(source, target)

    def fill(self, target: DeviceArray, value: float) -> None:
        self._session.fill(target, value)
