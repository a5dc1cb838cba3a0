"""The reductions and their references."""

import math
from typing import Any

import numpy as np

from opdock.plugin import ALL_FLOATS, INTEGERS, Array, Reduction
from .exact import exact_sum

TYPES = ("bool", *INTEGERS, *ALL_FLOATS)
SUM_TYPES = {each: "uint64" if each.startswith("u") else "int64" for each in ("bool", *INTEGERS)}


def _sum(x: Array, axis: Any, keepdims: bool) -> Any:
    if x.dtype.name in SUM_TYPES:
        return np.sum(x, axis, SUM_TYPES[x.dtype.name], keepdims=keepdims)
    axes = range(x.ndim) if axis is None else np.lib.array_utils.normalize_axis_tuple(axis, x.ndim)
    kept = [1 if each in axes else extent for each, extent in enumerate(x.shape)]
    lines = np.moveaxis(x, axes, range(-len(axes), 0))
    lines = lines.reshape(math.prod(kept), math.prod(x.shape[each] for each in axes))
    sums = exact_sum(lines).reshape(kept)
    return sums if keepdims else sums.squeeze(tuple(axes))


def _of_truths(function: Any, **options: Any) -> Any:
    return lambda x, axis, keepdims: function(x != 0, axis, keepdims=keepdims, **options)


SUM = Reduction(
    "sum",
    dtypes=TYPES,
    out_dtype=SUM_TYPES,
    reference=_sum,
    doc="""The sum along `axis`, which is None for all, an integer or a tuple.

    Floats give the exact sum, rounded once to x's type, so it is the same in any order and on any
    device. Integers and bool give int64, or uint64 if they are unsigned, and wrap.
    """,
)

OPERATORS = [
    SUM,
    *(
        Reduction(
            name,
            dtypes=TYPES,
            out_dtype=out_dtype,
            nests=out_dtype == "bool",
            reference=reference,
            doc=f"{summary} along `axis`. NaN is not zero.",
        )
        for name, out_dtype, reference, summary in [
            ("any", "bool", _of_truths(np.any), "Whether any element is not zero,"),
            ("all", "bool", _of_truths(np.all), "Whether no element is zero,"),
            (
                "count_nonzero",
                "int64",
                _of_truths(np.sum, dtype=np.int64),
                "How many elements are not zero,",
            ),
        ]
    ),
]
