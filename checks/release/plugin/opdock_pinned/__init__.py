"""A stranger's plugin, written for the first release. It must never use anything newer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from opdock import Kernel
from opdock.plugin import (
    Array,
    Attribute,
    Call,
    Elementwise,
    Operator,
    hookimpl,
    native_kernels,
    numpy_kernel,
    opencl_kernel,
)

OPDOCK_API = 1
OPDOCK_C_ABI = 1

PYTHON_CALLS: list[str] = []
"""The operators that this module's Python has computed, in order."""


def _where(sign: Array, positive: Array, other: Array) -> Array:
    PYTHON_CALLS.append("where")
    return np.where(sign > 0, positive, other)


def _blend(a: Array, b: Array, weight: float, bias: float) -> Array:
    PYTHON_CALLS.append("blend")
    x, y = a.astype(np.float32), b.astype(np.float32)
    return np.asarray(x + (y - x) * np.float32(weight) + np.float32(bias), a.dtype)


def _scatter(
    src: Array, indices: Any, updates: Array, reduce: str, out_of_range: str, shape: Any
) -> Array:
    PYTHON_CALLS.append("scatter")
    result = src.copy()
    for index, row in zip(indices[0], updates, strict=True):
        if 0 <= index < len(result):
            result[index] = row
    return result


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


WHERE = Elementwise(
    "where", inputs=["sign", "positive", "other"], dtypes=["int16", "float32"], reference=_where
)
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
    return [WHERE, BLEND]


@hookimpl
def opdock_kernels() -> Iterator[Kernel]:
    yield from native_kernels(WHERE, "where.c")
    yield opencl_kernel(WHERE, "where.cl")
    yield from native_kernels(BLEND, "blend.c", params=PARAMS)
    yield opencl_kernel(BLEND, "blend.cl", params=PARAMS)
    yield from native_kernels(
        "scatter", "scatter.c", dtypes=["float32"], declines=_scatter_declines
    )
    yield numpy_kernel("scatter", _scatter, dtypes=["int32"], declines=_scatter_declines)
