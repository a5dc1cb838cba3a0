"""The extremes along axes, and their references."""

from typing import Any

import numpy as np

from opdock.plugin import Array, Reduction
from .operators import NAN, TYPES


def _as_numpy(x: Array) -> Array:
    return x.astype(np.float32) if x.dtype.name == "bfloat16" else x


def _extreme(propagating: np.ufunc, omitting: np.ufunc, winning_zero: float) -> Any:
    def reference(x: Array, axis: Any, keepdims: bool, nan: str) -> Any:
        values, function = _as_numpy(x), omitting if nan == "omit" else propagating
        if values.dtype.kind != "f":
            return function.reduce(values, axis, keepdims=keepdims)
        quiet = np.where(np.isnan(values), values.dtype.type(np.nan), values)
        found = function.reduce(quiet, axis, keepdims=keepdims)
        # NumPy returns either zero, so the sign is settled here.
        wins = (values == 0) & (np.signbit(values) == np.signbit(winning_zero))
        zero = np.where(wins.any(axis, keepdims=keepdims), winning_zero, -winning_zero)
        return np.where(found == 0, zero, found).astype(x.dtype)

    return reference


def _place(function: Any) -> Any:
    return lambda x, axis, keepdims: np.int64(function(_as_numpy(x), axis, keepdims=keepdims))


EXTREMES = [
    Reduction(
        name,
        dtypes=TYPES,
        attributes=[NAN],
        takes_empty=False,
        nests=True,
        reference=reference,
        doc=f"""The {name}imum along `axis`, which is None for all, an integer or a tuple.

        -0 is less than +0. With nan="propagate" a NaN wins. "omit" ignores NaNs, unless nothing
        else is there.
        """,
    )
    for name, reference in [
        ("min", _extreme(np.minimum, np.fmin, -0.0)),
        ("max", _extreme(np.maximum, np.fmax, 0.0)),
    ]
]

PLACES = [
    Reduction(
        function.__name__,
        dtypes=TYPES,
        out_dtype="int64",
        positions=True,
        takes_empty=False,
        reference=_place(function),
        doc=f"""Where the {function.__name__[3:]}imum is along one `axis`, or in the flat array.

        As in NumPy, the first of equal elements wins, both zeros are equal, and a NaN beats all.
        """,
    )
    for function in (np.argmin, np.argmax)
]
