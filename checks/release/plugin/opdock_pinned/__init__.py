"""A stranger's plugin, with a kernel of each kind that the C ABI has, as the last release's manual
shows them.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from opdock import Kernel
from opdock.plugin import (
    Array,
    Attribute,
    Call,
    Elementwise,
    Operator,
    Reduction,
    hookimpl,
    native_kernels,
)

OPDOCK_API = 1
OPDOCK_C_ABI = 1


def _blend(a: Array, b: Array, weight: float, bias: float) -> Array:
    x, y = a.astype(np.float32), b.astype(np.float32)
    return np.asarray(x + (y - x) * np.float32(weight) + np.float32(bias), a.dtype)


def _scatter_declines(call: Call) -> str | None:
    src, indices = call["src"], call["indices"]
    serves = (
        (call["reduce"], call["out_of_range"]) == ("update", "skip")
        and src is not None
        and isinstance(indices, tuple)
        and [(len(each.shape), each.dtype) for each in indices] == [(1, "int64")]
        and call["updates"].shape == indices[0].shape + src.shape[1:]
    )
    return None if serves else "only replaces whole rows, and skips bad indices"


PARITY = Reduction("parity", dtypes=["int32"], reference=np.bitwise_xor.reduce)
BLEND = Elementwise(
    "blend",
    inputs=["a", "b"],
    dtypes=["float16", "float32"],
    attributes=[Attribute("weight", 0.5, convert=float), Attribute("bias", 0.0, convert=float)],
    reference=_blend,
)
PARAMS = {"weight": lambda call: call["weight"], "bias": lambda call: call["bias"]}


@hookimpl
def opdock_operators() -> list[Operator]:
    return [BLEND, PARITY]


@hookimpl
def opdock_kernels() -> Iterator[Kernel]:
    yield from native_kernels(PARITY, "parity.c")
    yield from native_kernels(BLEND, "blend.c", params=PARAMS)
    yield from native_kernels(
        "scatter", "scatter.c", dtypes=["float32"], declines=_scatter_declines
    )
