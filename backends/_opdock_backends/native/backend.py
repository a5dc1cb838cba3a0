"""The native back end: the host's processor, whose arrays are NumPy's."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from opdock._values import arrays
from opdock._values.backend import Backend, Session
from opdock._values.chain import Chain
from opdock._values.device import Device
from opdock._values.dtypes import Array
from opdock._values.info import Shape
from . import _runtime, passes, processor, threads


class _HostSession:
    """Every command has finished when it returns."""

    def __init__(self, device: Device) -> None:
        self.device = device

    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Array:
        return arrays.allocate(shape, dtype, _runtime.empty)

    def upload(self, array: Array) -> Array:
        return array

    constant = upload

    def download(self, array: Array, out: Array | None = None) -> Array:
        if out is None:
            return array
        self.copy(array, out)
        return out

    def copy(self, source: Array, target: Array) -> None:
        target[...] = source

    def fill(self, target: Array, value: float | Array) -> None:
        target[...] = value

    def clone(self, array: Array) -> Array:
        return arrays.clean_copy(array)

    def build_pass(self, chain: Chain) -> _runtime.Pass:
        from .loops.tiers import tier_of

        return passes.build(chain, tier_of(chain))

    def state_of(self, function: Any) -> tuple[bool, str | None]:
        return function.tier.is_compiled, function.tier.remark()


_session_of = functools.cache(_HostSession)


class _Native(Backend):
    name = "native"
    tuned = "min_workload"

    def devices(self) -> list[Device]:
        return [processor.host()]

    def session_of(self, device: Device) -> Session:
        return _session_of(device)

    def check_settings(self) -> None:
        threads.get_num_threads()


NATIVE = _Native()
