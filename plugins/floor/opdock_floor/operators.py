"""The floor operator and its reference."""

import numpy as np

from opdock.plugin import FLOATS, Elementwise

FLOOR = Elementwise(
    "floor",
    inputs=["x"],
    dtypes=FLOATS,
    reference=np.floor,
    doc="Round down. Keeps -0, infinities, NaN, and values beyond the range of integers.",
)
