"""The operators that round floats to whole numbers, and their references."""

import numpy as np

from opdock.plugin import ALL_FLOATS, Elementwise

OPERATORS = [
    Elementwise(
        name,
        inputs=["x"],
        dtypes=ALL_FLOATS,
        reference=reference,
        doc=f"Round {how}. Keeps -0, infinities, NaN, and values beyond the range of integers.",
    )
    for name, reference, how in [
        ("floor", np.floor, "down"),
        ("ceil", np.ceil, "up"),
        ("trunc", np.trunc, "toward zero"),
        ("round", np.rint, "half to even"),
    ]
]
