"""Kernels that are NumPy functions, fused. Declaring one loads nothing else of this layer."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import attrs

from .._base.errors import PluginError
from .._declare.call import Call
from .._declare.kernel import Built, Kernel, KernelOptions, declare
from .._declare.operator import Operator
from .._select.catalog import Catalog
from .._values.device import Device


class _Steps:
    """Whether it can serve is up to its steps, which the selector learns by composing it."""

    rank = -1

    def unmet(self, device: Device, types: Sequence[str]) -> str | None:
        return None

    def unbuildable(self, operator: Operator, dtype: str | None, probe: bool) -> str | None:
        return None

    def caveats(self, device: Device) -> list[str]:
        return []

    def configure(self, operator: Operator, call: Call) -> None:
        pass

    def default_tuning(self, operator: Operator, call: Call) -> None:
        return None

    def build(self, operator: Operator, call: Call, settings: Any, tuned: int | None) -> Built:
        return Built(settings, any_layout=True, prepare=settings.prepare)


@functools.lru_cache(maxsize=16)  # a selection asks several times
def _compose(function: Callable[..., Any], kernel: Kernel, catalog: Catalog, call: Call) -> Any:
    from .composition import compose

    return compose(function, kernel, catalog, call) if call.out else "returns only tensors"


def fused_kernel(
    op: Operator | str, function: Callable[..., Any], **options: Unpack[KernelOptions]
) -> Kernel:
    """PLUGIN.fused, for every device, from a NumPy function with the reference's signature.

    The function is traced as under od.fuse, so its steps run on their own best kernels.
    """
    if not callable(function) or (isinstance(op, Operator) and not op.infer):
        raise PluginError("fused_kernel takes an operator that returns a tensor, and a function.")
    kernel = declare(op, "fused", _Steps(), options)
    return attrs.evolve(kernel, backend="native", composer=functools.partial(_compose, function))
