"""The mean, whose only kernel is a fused sum and division."""

from typing import Any

import numpy as np

from opdock.plugin import Array, Reduction
from .claims import mean_types
from .operators import SUM, SUM_TYPES, TYPES


def _reference(x: Array, axis: Any, keepdims: bool) -> Any:
    wide, own = mean_types(x.dtype)
    total = SUM.reference(x.astype(wide), axis, keepdims)
    count = x.size // max(total.size, 1)
    # Where the type holds the count, rounding the quotient twice is the same as rounding it once.
    return (total.astype(np.float64) / count).astype(wide).astype(own)


MEAN = Reduction(
    "mean",
    dtypes=TYPES,
    out_dtype=dict.fromkeys(SUM_TYPES, "float64"),
    reference=_reference,
    doc="""The exact sum along `axis`, rounded, and divided by the count. Of nothing it is NaN.

    Integers and bool give float64. 16-bit floats are computed in float32.
    """,
)
