"""The comparisons and where, and their references."""

import numpy as np

from opdock.plugin import ALL_FLOATS, INTEGERS, Elementwise, Operand

TYPES = ("bool", *INTEGERS, *ALL_FLOATS)

COMPARISONS = [
    Elementwise(
        reference.__name__,
        inputs=["a", "b"],
        dtypes=TYPES,
        out_dtype="bool",
        reference=reference,
        doc=f"a {symbol} b as bool, with broadcasting. NaN equals nothing, and -0 equals +0.",
    )
    for reference, symbol in [
        (np.equal, "=="),
        (np.not_equal, "!="),
        (np.less, "<"),
        (np.less_equal, "<="),
        (np.greater, ">"),
        (np.greater_equal, ">="),
    ]
]

WHERE = Elementwise(
    "where",
    inputs=[Operand("condition", dtype="bool"), "a", "b"],
    dtypes=TYPES,
    reference=np.where,
    doc="""a where the bool `condition` is true and b elsewhere, with broadcasting.

    If a and b are both numbers, the result has the type of `out`, or else NumPy's default.
    """,
)
