"""Declaring C micro-kernels, and binding one to a call."""

from __future__ import annotations

import ctypes
import functools
import re
from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeAlias, Unpack

import attrs
import numpy as np

from opdock._base import errors
from opdock._declare.call import Call, flatten
from opdock._declare.elementwise import Elementwise
from opdock._declare.kernel import (
    Built,
    Implementation,
    Kernel,
    KernelOptions,
    Runner,
    declare,
    declared_dtypes,
)
from opdock._declare.operator import Operator
from opdock._declare.reduction import Reduction, reduced_axes
from opdock._declare.signature import Signature
from opdock._values import devices
from opdock._values.device import Device
from .. import limits, sources, steps
from . import _runtime, isa, processor, threads
from .abi import Entry, Fold
from .library import Library
from .partials import Partials

# Handing a part to a spinning thread costs about a microsecond, which a core spends on about this
# much output of a simple elementwise kernel.
DEFAULT_MIN_WORKLOAD_BYTES = 64 << 10
# The most that freed results keep for later ones, in bytes and as a share of the memory.
_MAX_KEPT_BYTES, _MAX_KEPT_SHARE = 1 << 30, 1 / 16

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


def _fill(runner: Runner, call: Call, *operands: Any) -> tuple[Any, ...]:
    """For an OD_KERNEL with several results."""
    split, empty = -len(call.outs), devices.session_of(call.device).empty
    pairs = zip(operands[split:], call.outs, strict=True)
    outs = tuple(empty(info.shape, info.storage) if out is None else out for out, info in pairs)
    runner(*operands[:split], *outs)
    return outs


Range: TypeAlias = tuple[int, int]
"""The lowest and the highest that an integer can be."""
Bounds: TypeAlias = Callable[..., Range | None]
LowBits: TypeAlias = Callable[..., int | None]


class NativeLink(NamedTuple):
    """What a fused pass needs of a kernel. A chain reads only the first two."""

    entry: Entry | Fold
    params: bytes
    kernel: MicroKernel
    operator: Operator
    call: Call

    @property
    def signature(self) -> Signature:
        return self.operator.signature(self.call)

    @property
    def library(self) -> Library:
        return self.kernel.library(self.operator, self.call.dtype)


def _unmet(level: str, device: Device) -> str | None:
    if not device.is_host:
        return 'runs on the CPU; pass device="cpu"'
    if any(level in isa.lineage(each) for each in isa.LEVELS if each in device.features):
        return None
    if not device.remote and level in processor.supported_levels():
        return f"{level} is masked by OPDOCK_DISABLE_ISA; take it out of that variable"
    return f"needs {level}, which this processor lacks"


@attrs.frozen(eq=False)
class MicroKernel(Implementation):
    source: Path
    level: isa.Level
    dtypes: tuple[str, ...]
    defines: str
    params: sources.Params
    linked: tuple[str, ...]
    min_workload: int | None
    any_layout: bool
    bounds: Bounds | None
    low_bits: LowBits | None
    _shared: dict[tuple[Signature, ...], Library] = attrs.field(init=False, factory=dict)
    _by_type: dict[tuple[Operator, str], Library] = attrs.field(init=False, factory=dict)

    @property
    def rank(self) -> int:
        return list(isa.LEVELS).index(self.level.name)

    def library(self, operator: Operator, dtype: str) -> Library:
        """One holds all types, unless each has many signatures: a first call would wait long."""
        if library := self._by_type.get((operator, dtype)):
            return library
        group = [dtype] if len(operator.signatures(dtype)) > 1 else self.dtypes
        signatures = tuple(dict.fromkeys(each for t in group for each in operator.signatures(t)))
        struct = sources.params_struct(self._params_for(operator))
        library = Library(self.source, self.level, signatures, self.defines, struct, self.linked)
        library = self._by_type[operator, dtype] = self._shared.setdefault(signatures, library)
        return library

    def libraries(self, operator: Operator) -> list[Library]:
        return list(dict.fromkeys(self.library(operator, dtype) for dtype in self.dtypes))

    def _params_for(self, operator: Operator) -> sources.Params:
        return sources.params_for(self.params, operator)

    def unmet(self, device: Device, types: Sequence[str]) -> str | None:
        return _unmet(self.level.name, device)

    def unbuildable(self, operator: Operator, dtype: str | None, probe: bool) -> str | None:
        own = dtype if dtype and dtype in self.dtypes else self.dtypes[0]
        return self.library(operator, own).unbuildable(probe)

    def configure(self, operator: Operator, call: Call) -> bytes:
        return sources.pack_params(self._params_for(operator), call)

    def default_tuning(self, operator: Operator, call: Call) -> int:
        """The minimum workload, in elements."""
        signature = operator.signature(call)
        widest = signature.sizes[0] if signature.loop else max(signature.sizes)
        return self.min_workload or DEFAULT_MIN_WORKLOAD_BYTES // widest

    def build(self, operator: Operator, call: Call, settings: bytes, tuned: int | None) -> Built:
        threads.get_num_threads()  # sizes the pool on first use
        _runtime.keep_freed(min(_MAX_KEPT_BYTES, int(limits.usable_memory() * _MAX_KEPT_SHARE)))
        library = self.library(operator, call.dtype)
        entry = library.entry(operator.signature(call))
        in_place = {operand.name for operand in operator.inputs if operand.in_place}
        names = [name for name, _ in flatten(call.inputs)]
        any_layout = self.any_layout or isinstance(entry, Fold) or bool(entry.row_inputs)
        runner = functools.partial(
            _runtime.Runner,
            entry=ctypes.addressof(entry),
            params=settings,
            out_dtype=call.out.storage if call.out else None,
            out_shape=call.out.shape if call.out else (),
            in_place=sum(1 << place for place, name in enumerate(names) if name in in_place),
            min_workload=tuned or self.default_tuning(operator, call),
            max_result_bytes=limits.usable_memory(),
            any_layout=any_layout,
            finish=operator.result,
            fail=functools.partial(_fail, call),
        )
        link = NativeLink(entry, settings, self, operator, call)
        if isinstance(entry, Fold):
            assert isinstance(operator, Reduction)
            axes = reduced_axes(call)
            reduction = sum(1 << axis for axis in axes), operator.positions, 0, False
            partials = Partials(entry, settings, axes, operator.positions, runner)
            return Built(
                runner(reduction=reduction),
                True,
                link=link,
                partials=partials,
                for_shape=lambda shape: runner(out_shape=shape, reduction=reduction),
            )
        elementwise = isinstance(operator, Elementwise)
        if entry.row_inputs and not (elementwise and entry.row_inputs == len(operator.inputs)):
            raise errors.DeviceError(
                f"{library} has OD_ELEMENTWISE with {entry.row_inputs} inputs, which needs an "
                f"Elementwise operator with as many; {operator.name} is not one."
            )
        if not entry.row_inputs:
            own = runner(later_outs=len(call.outs[1:]))
            return Built(functools.partial(_fill, own, call) if call.outs else own, any_layout)
        if call.outs:
            results = map(call._only, range(len(call.outs)))
            apart = tuple(self.build(operator, each, settings, tuned) for each in results)
            chain = steps.chain_of(call, (each.link for each in apart))
            together = devices.session_of(call.device).build_pass(chain)
            split = len(call.inputs)
            return Built(lambda *all: together(*all[split:], *all[:split]), True, apart=apart)
        return Built(runner(), True, link=link, for_shape=lambda shape: runner(out_shape=shape))


def _library_names(given: Iterable[str]) -> tuple[str, ...]:
    names = (given,) if isinstance(given, str) else tuple(given)
    for name in names:
        if not (isinstance(name, str) and re.fullmatch(r":?\w[\w.+-]*", name, re.ASCII)):
            raise errors.PluginError(f'a library is a name such as "z", but got {name!r}.')
    return names


def native_kernels(
    op: Operator | str,
    source: str | PathLike[str],
    *,
    params: sources.Params | None = None,
    defines: sources.Defines | None = None,
    isas: Iterable[str] | None = None,
    min_workload: int | None = None,
    any_layout: bool = False,
    libraries: Iterable[str] = (),
    bounds: Bounds | None = None,
    low_bits: LowBits | None = None,
    **options: Unpack[KernelOptions],
) -> list[Kernel]:
    """One kernel for each ISA level, from a C file beside the calling module.

    `params` maps each member of the source's `od_params` to a function of the Call. `defines` are
    macros. `isas` limits the levels. No thread gets fewer elements than `min_workload`. With
    `any_layout`, an OD_KERNEL also gets unaligned and byte-swapped operands, for od_read.
    `libraries` are linked, named as for the compiler's -l. `bounds(call, *ranges)` and
    `low_bits(call, bits, *ranges)` let a compiled pass run the source in a narrower integer type.
    """
    path, params = sources.beside_caller(source), dict(params or {})
    macros, linked = sources.define_lines(defines or {}), _library_names(libraries)
    sources.params_struct(params)  # refuses bad names while the plugin loads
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
            micro_kernel = MicroKernel(
                path,
                level,
                types,
                macros,
                params,
                linked,
                min_workload,
                any_layout,
                bounds,
                low_bits,
            )
            kernels.append(declare(op, "native", micro_kernel, options | {"dtypes": types}, name))
    return kernels
