"""What stands for NumPy's functions under od.fuse."""

import math
import operator
from typing import Any

import numpy as np

import opdock as od


def _of_floats(op: str) -> Any:
    """Integers and bools are whole already."""
    return lambda x: x if x.dtype.kind in "biu" else getattr(od.ops, op)(x)


def _round(a: Any, decimals: int = 0) -> Any:
    decimals = operator.index(decimals)
    if a.dtype.kind in "iu" and decimals >= 0:
        return a.copy()
    if decimals == 0:
        return np.rint(a)
    scale = math.prod([10.0] * min(abs(decimals), 400))  # as NumPy's, rounded at each step
    return (np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale).astype(
        a.dtype, copy=False
    )


CLAIMS = {
    np.floor: _of_floats("floor"),
    np.ceil: _of_floats("ceil"),
    np.trunc: _of_floats("trunc"),
    np.rint: "round",
    np.round: _round,
    np.around: _round,
}
