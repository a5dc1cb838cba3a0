"""Hands the core the layers around it. Fusion and the tools load only when they are used."""

from __future__ import annotations

import functools
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from _opdock_backends import limits, numpy, profile, tuning
from _opdock_backends.native import _runtime, dispatch, threadpoolctl
from _opdock_backends.native.backend import NATIVE
from _opdock_backends.opencl.backend import OPENCL
from _opdock_tools import advice, signatures
from ._api.registry import Registry
from ._plans.plan import Plan
from ._values import providers
from ._values.tensor import Tensor

if TYPE_CHECKING:
    from _opdock_tools.recording import Log


def record() -> AbstractContextManager[Log]:
    """A block that logs which kernels run in this process, and what fused functions hand over."""
    from _opdock_tools import recording

    return recording.block()


def _read_lock(path: Any) -> providers.Lock:
    from _opdock_tools import lock

    return lock.read(path)


def _queries() -> Any:
    from _opdock_tools import queries

    return queries


@functools.cache
def _fused_class() -> Any:
    from _opdock_fusion.function import Fused
    from _opdock_fusion.plan import FusedPlan

    dispatch.hide_from_tracers(Fused)
    dispatch.hide_from_tracers(FusedPlan)
    return Fused


@functools.cache
def _foreign() -> providers.Foreign:
    from _opdock_tools.adapters import foreign

    return foreign


def _dask() -> Any:
    from _opdock_tools.adapters import dask

    return dask


def _pyopencl() -> Any:
    from _opdock_tools.adapters import pyopencl

    return pyopencl


def install() -> None:
    providers.backends = {each.name: each for each in (NATIVE, OPENCL, numpy.NUMPY)}
    providers.reference_kernel = numpy.reference_kernel
    providers.in_default_float_mode = _runtime.in_default_float_mode
    providers.number_as_array = _runtime.number_as_array
    providers.new_dispatcher = dispatch.new_dispatcher
    providers.read_profile = profile.read
    providers.read_tuning = lambda: tuning.lookup(tuning.read_values())
    providers.read_lock, providers.queries = _read_lock, _queries
    providers.advice, providers.document = advice, signatures.document
    providers.usable_memory = lambda: limits.usable_memory()
    providers.fuse = lambda *arguments: _fused_class()(*arguments)
    providers.foreign = _foreign
    providers.array_kinds = [
        providers.ArrayKind("dask.array", "Array", _dask),
        providers.ArrayKind("pyopencl.array", "Array", _pyopencl),
    ]
    for public in (Registry, Plan, Tensor):
        dispatch.hide_from_tracers(public)
    threadpoolctl.register()
