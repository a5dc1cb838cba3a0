"""The exact sum of floats in NumPy, as the reference. It shares no method with the kernels."""

import math
from typing import Any

import numpy as np

from opdock.plugin import Array

_UNIT = 1074  # every float64 is a multiple of 2**-1074


def _nearest(line: list[float]) -> tuple[float, float]:
    """The float64 that is nearest to the sum of finite values, and the sign of what remains."""
    try:
        nearest = math.fsum(line)
        return nearest, math.fsum([*line, -nearest])
    except OverflowError:  # only float64 gets here, which needs no second rounding
        units = sum((top << _UNIT) // bottom for top, bottom in map(float.as_integer_ratio, line))
        beyond = abs(units) >= (2**1024 - 2**970) << _UNIT
        return (math.inf if units > 0 else -math.inf) if beyond else units / 2**_UNIT, 0


def exact_sum(lines: Array) -> Array:
    """Of each row, rounded once to the rows' type."""
    wide = lines.astype(np.float64)
    finite = np.isfinite(wide)
    pairs = [_nearest(line) for line in np.where(finite, wide, 0).tolist()]
    sums, remains = np.array(pairs).reshape(-1, 2).T
    if lines.itemsize < 8:
        # Of the two neighbours, the odd one rounds further as the true sum would.
        even = (sums.view(np.uint64) % 2 == 0) & (remains != 0)
        sums = np.where(even, np.nextafter(sums, np.copysign(np.inf, remains)), sums)
    specials: Any = np.where(finite, 0, wide).sum(axis=1)
    return np.asarray(np.where(specials == 0, sums + 0.0, specials), lines.dtype)
