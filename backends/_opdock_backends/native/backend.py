"""The native back end: the host's processor, whose arrays are NumPy's."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from opdock._values import arrays
from opdock._values.backend import Backend, Session
from opdock._values.chain import Chain, Sweep
from opdock._values.device import Device
from opdock._values.dtypes import Array
from opdock._values.info import Shape
from . import _runtime, passes, processor, sweeps, threads

# From so many bytes on, a copy gains by threads.
_MIN_SHARED_COPY = 256 << 10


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
        if target.nbytes < _MIN_SHARED_COPY or source.dtype != target.dtype:
            target[...] = source
        else:
            _runtime.copy(source, target)

    def fill(self, target: Array, value: float | Array) -> None:
        target[...] = value

    def clone(self, array: Array) -> Array:
        return arrays.clean_copy(array)

    def build_pass(self, chain: Chain | Sweep) -> Any:
        from .loops.tiers import tier_of

        if isinstance(chain, Sweep):
            return sweeps.build(chain, list(map(self.build_pass, chain.chains)))
        return passes.build(chain, tier_of(passes.uncounted(chain)))

    def state_of(self, function: Any) -> tuple[bool, str | None]:
        is_sweep = isinstance(function, _runtime.Sweep)
        tiers = [each.tier for each, _ in function.members] if is_sweep else [function.tier]
        tier = min(tiers, key=lambda each: each.is_compiled)
        if is_sweep and tier.is_compiled:
            return True, f"It is compiled into {len(tiers)} loops, which take turns on a few rows."
        return tier.is_compiled, tier.remark()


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
