"""The bitwise operators and their references."""

import numpy as np

from opdock.plugin import INTEGERS, Elementwise

OPERATORS = [
    Elementwise(
        name,
        inputs=inputs,
        dtypes=("bool", *INTEGERS),
        reference=reference,
        doc=f"{formula} For bool, any byte but 0 is true, and the output is 0 or 1.",
    )
    for name, inputs, reference, formula in [
        ("bitwise_and", ["a", "b"], np.bitwise_and, "a & b, with broadcasting."),
        ("bitwise_or", ["a", "b"], np.bitwise_or, "a | b, with broadcasting."),
        ("bitwise_xor", ["a", "b"], np.bitwise_xor, "a ^ b, with broadcasting."),
        ("bitwise_not", ["x"], np.invert, "~x."),
    ]
]
