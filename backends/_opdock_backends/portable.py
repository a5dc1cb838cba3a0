"""Declaring the C and the OpenCL kernels of an operator from one source."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from os import PathLike
from typing import Any, Unpack

from opdock._declare.call import Call
from opdock._declare.kernel import Kernel, KernelOptions
from opdock._declare.operator import Operator
from . import sources
from .native.kernels import Bounds, LowBits, native_kernels
from .opencl.kernels import opencl_kernel


class _Options(KernelOptions, total=False):
    params: sources.Params
    isas: Iterable[str]
    min_workload: int
    libraries: Iterable[str]
    bounds: Bounds
    low_bits: LowBits
    group_size: int
    divides: bool


_NATIVE_ONLY = ("isas", "min_workload", "libraries", "bounds", "low_bits")
_OPENCL_ONLY = ("group_size", "divides")


def _without(options: _Options, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in names}


def portable_kernels(
    op: Operator | str,
    source: str | PathLike[str],
    *,
    defines: sources.Defines | None = None,
    opencl_defines: Callable[[Call], sources.Defines] | None = None,
    **options: Unpack[_Options],
) -> list[Kernel]:
    """A kernel for each ISA level and one for OpenCL, from a source that reads the same in both.

    The source lies beside the calling module; OpenCL uses a .cl file of the same stem if there is
    one. The macro OP_NAME is defined for the operator NAME, so one file can hold many operators.
    `opencl_defines(call)` gives further macros for OpenCL. The other options are those of
    `native_kernels` and `opencl_kernel`, and each goes to whichever takes it.
    """
    path = sources.beside_caller(source)
    twin = path.with_suffix(".cl")
    name = op.name if isinstance(op, Operator) else op
    macros = {f"OP_{name.upper()}": 1, **(defines or {})}
    return [
        *native_kernels(op, path, defines=macros, **_without(options, _OPENCL_ONLY)),
        opencl_kernel(
            op,
            twin if twin.is_file() else path,
            defines=(lambda call: {**macros, **opencl_defines(call)}) if opencl_defines else macros,
            **_without(options, _NATIVE_ONLY),
        ),
    ]
