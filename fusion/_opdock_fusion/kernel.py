"""Kernels that are NumPy functions, fused. Declaring one loads nothing else of this layer."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Unpack

import attrs

from opdock._base.errors import PluginError
from opdock._declare.call import Call
from opdock._declare.kernel import Built, Implementation, Kernel, KernelOptions, declare
from opdock._declare.operator import Operator
from opdock._select.catalog import Catalog
from opdock._values import providers


class _Steps(Implementation):
    """Whether it can serve is up to its steps, which the selector learns by composing it."""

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
    return attrs.evolve(
        kernel,
        backend=next(iter(providers.backends)),
        composer=functools.partial(_compose, function),
    )
