"""Other libraries' arrays and thread pools. An adapter loads only when its arrays appear."""

from __future__ import annotations

from types import ModuleType

from .._backends import devices
from .._values import providers
from . import threadpoolctl


def _dask() -> ModuleType:
    from . import dask

    return dask


def _pyopencl() -> ModuleType:
    from . import pyopencl

    return pyopencl


def install() -> None:
    providers.devices = devices
    providers.array_kinds += [
        providers.ArrayKind("dask.array", "Array", _dask),
        providers.ArrayKind("pyopencl.array", "Array", _pyopencl),
    ]
    threadpoolctl.register()
