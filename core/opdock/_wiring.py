"""Hands the core the layers around it. Fusion and the adapters load only when they are used."""

from __future__ import annotations

import functools
from typing import Any

from _opdock_backends import numpy, profile, tuning
from _opdock_backends.native import _runtime, dispatch, threadpoolctl
from _opdock_backends.native.backend import NATIVE
from _opdock_backends.opencl.backend import OPENCL
from ._api.registry import Registry
from ._plans.plan import Plan
from ._values import providers
from ._values.tensor import Tensor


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
    providers.fuse = lambda *arguments: _fused_class()(*arguments)
    providers.foreign = _foreign
    providers.array_kinds = [
        providers.ArrayKind("dask.array", "Array", _dask),
        providers.ArrayKind("pyopencl.array", "Array", _pyopencl),
    ]
    for public in (Registry, Plan, Tensor):
        dispatch.hide_from_tracers(public)
    threadpoolctl.register()
