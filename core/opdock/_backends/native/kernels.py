"""Declaring C micro-kernels, and binding one to a call."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterable
from os import PathLike
from typing import NoReturn, Unpack

import attrs
import numpy as np

from ... import _runtime
from ..._base import errors, limits
from ..._declare.call import Call, flatten
from ..._declare.kernel import Built, Kernel, KernelOptions, declare, declared_dtypes
from ..._declare.operator import Elementwise, Operator
from ..._values import dtypes
from ..._values.device import Device
from .. import sources
from . import isa, processor, threads
from .library import Library

# Handing a part to a spinning thread costs about a microsecond, which a core spends on about this
# much output of a simple elementwise kernel.
DEFAULT_MIN_WORKLOAD_BYTES = 64 << 10

_OUT_OF_MEMORY, _BAD_DATA, _BAD_INDEX = 1, 2, 3  # od_status


def _fail(call: Call, status: int, message: bytes = b"", index: tuple[int, ...] = ()) -> NoReturn:
    if status == _OUT_OF_MEMORY:
        raise errors.OutOfMemoryError(
            f"{call.op}: out of memory on the host. Ask for a smaller result."
        )
    if status == _BAD_DATA:
        raise errors.ValidationError(f"{call.op}: {message.decode(errors='replace')}")
    if status == _BAD_INDEX:
        magnitude, negative, flat, axis, size = index
        position = np.unravel_index(flat, call.shape) if call.shape else ()
        value = -magnitude if negative else magnitude
        raise errors.IndexOutOfRangeError(call.op, value, tuple(map(int, position)), axis, size)
    raise errors.PluginError(f"{call.op}: a micro-kernel returned the unknown status {status}.")


@attrs.frozen
class MicroKernel:
    library: Library
    params: sources.Params
    min_workload: int | None
    any_layout: bool

    @property
    def rank(self) -> int:
        return list(isa.LEVELS).index(self.library.level.name)

    def unmet(self, device: Device, dtype: str | None) -> str | None:
        name = self.library.level.name
        if device.name != "cpu":
            return 'runs on the CPU; pass device="cpu"'
        if any(name in isa.lineage(level) for level in isa.LEVELS if level in device.features):
            return None
        if not device.remote and name in processor.supported_levels():
            return f"{name} is masked by OPDOCK_DISABLE_ISA; take it out of that variable"
        return f"needs {name}, which this processor lacks"

    def unbuildable(self, device: Device, probe: bool) -> str | None:
        return self.library.unbuildable(probe)

    def configure(self, operator: Operator, call: Call) -> bytes:
        return sources.pack_params(self.params, call)

    def default_tuning(self, call: Call) -> int:
        """The minimum workload, in elements."""
        item_size = dtypes.TABLE[call.dtype].storage.itemsize
        return self.min_workload or DEFAULT_MIN_WORKLOAD_BYTES // item_size

    def build(self, operator: Operator, call: Call, settings: bytes, tuned: int | None) -> Built:
        threads.get_num_threads()  # sizes the pool on first use
        entry = self.library.entry(call.dtype)
        elementwise = isinstance(operator, Elementwise)
        if entry.row_inputs and not (elementwise and entry.row_inputs == len(operator.inputs)):
            raise errors.DeviceError(
                f"{self.library} has OD_ELEMENTWISE with {entry.row_inputs} inputs, which needs an "
                f"Elementwise operator with as many; {operator.name} is not one."
            )
        in_place = {operand.name for operand in operator.inputs if operand.in_place}
        names = [name for name, _ in flatten(call.inputs)]
        any_layout = self.any_layout or bool(entry.row_inputs)
        runner = _runtime.Runner(
            entry=ctypes.addressof(entry),
            params=settings,
            out_dtype=call.out.storage if call.out else None,
            out_shape=call.out.shape if call.out else (),
            in_place=sum(1 << place for place, name in enumerate(names) if name in in_place),
            min_workload=tuned or self.default_tuning(call),
            max_result_bytes=limits.usable_memory(),
            any_layout=any_layout,
            finish=operator.result,
            fail=functools.partial(_fail, call),
        )
        return Built(runner, any_layout)


def native_kernels(
    op: Operator | str,
    source: str | PathLike[str],
    *,
    params: sources.Params | None = None,
    defines: sources.Defines | None = None,
    isas: Iterable[str] | None = None,
    min_workload: int | None = None,
    any_layout: bool = False,
    **options: Unpack[KernelOptions],
) -> list[Kernel]:
    """One kernel for each ISA level, from a C file beside the calling module.

    `params` maps each member of the source's `od_params` to a function of the Call. `defines` are
    macros. `isas` limits the levels. No thread gets fewer elements than `min_workload`. With
    `any_layout`, an OD_KERNEL also gets unaligned and byte-swapped operands, for od_read.
    """
    path, params = sources.beside_caller(source), dict(params or {})
    macros, struct = sources.define_lines(defines or {}), sources.params_struct(params)
    kernels = []
    for name in isa.LEVELS if isas is None else [isas] if isinstance(isas, str) else isas:
        if name not in isa.LEVELS:
            raise errors.PluginError(f"unknown ISA {name!r}. {errors.suggest(name, isa.LEVELS)}")
        level = isa.LEVELS[name]
        types = tuple(
            dtype
            for dtype in declared_dtypes(op, options)
            if dtype in (level.only_dtypes or [dtype])
        )
        if types:
            library = Library(path, level, types, macros, struct)
            micro_kernel = MicroKernel(library, params, min_workload, any_layout)
            kernels.append(declare(op, "native", micro_kernel, options | {"dtypes": types}, name))
    return kernels
