"""The bitwise operators and their references."""

from collections.abc import Iterator

import numpy as np

from opdock.plugin import INTEGERS, Elementwise, Sample, Values


def _shift_samples(dtype: str, shape: tuple[int, ...]) -> Iterator[Sample]:
    """Few of a type's values are counts that leave any bit."""
    yield Sample(Values(shape), Values(shape, between=(0, np.iinfo(dtype).bits)))
    yield Sample(Values(shape), Values(shape))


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

SHIFTS = [
    Elementwise(
        name,
        inputs=["a", "b"],
        dtypes=INTEGERS,
        reference=reference,
        samples=_shift_samples,
        doc=f"""{formula}

    A count that is negative, or at least the type's width, shifts everything out.
    """,
    )
    for name, reference, formula in [
        ("shift_left", np.left_shift, "a << b, with broadcasting."),
        ("shift_right", np.right_shift, "a >> b, with broadcasting. A signed a keeps its sign."),
    ]
]
