"""The math operators and their references."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opdock.plugin import ALL_FLOATS, Elementwise, Ulps


def _rounded_to_odd(wide: NDArray[Any]) -> NDArray[np.float32]:
    """As float32, in such a way that rounding it to fewer bits is like rounding `wide`."""
    single = wide.astype(np.float32)
    toward_zero = single.view(np.uint32) - (np.abs(single) > np.abs(wide))
    return np.asarray(toward_zero | (single != wide)).view(np.float32)


def _power(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """np.power takes a square root for the exponent 0.5, which differs at -0 and -inf. And on x86,
    glibc's long double power of -inf to -2**63 is inf."""
    of_infinity = np.float_power(a.astype(np.float64), b.astype(np.float64))
    return np.where(np.isinf(a), of_infinity, np.float_power(a, b))


def _in_wider_type(function: Callable[..., Any], *inputs: NDArray[Any]) -> NDArray[Any]:
    dtype = inputs[0].dtype
    wider = np.longdouble if dtype.itemsize == 8 else np.float64
    with np.errstate(all="ignore"):
        # The product quiets a signaling NaN, whose 0th power C leaves open.
        wide = np.asarray(function(*(each.astype(wider) * 1 for each in inputs)))
        # ml_dtypes goes to bfloat16 by way of float32, which would round twice.
        return (_rounded_to_odd(wide) if dtype.itemsize == 2 else wide).astype(dtype)


_TABLE: list[tuple[str, list[str], Callable[..., Any], str]] = [
    ("exp", ["x"], np.exp, "e to the power of x."),
    ("log", ["x"], np.log, "The natural logarithm."),
    ("tanh", ["x"], np.tanh, "The hyperbolic tangent."),
    ("sin", ["x"], np.sin, "The sine of an angle in radians."),
    ("cos", ["x"], np.cos, "The cosine of an angle in radians."),
    ("power", ["a", "b"], _power, "a to the power of b, with broadcasting."),
]

OPERATORS = [
    Elementwise(
        name,
        inputs=inputs,
        dtypes=ALL_FLOATS,
        reference=functools.partial(_in_wider_type, function),
        tolerance={dtype: Ulps(1 if dtype.endswith("16") else 3) for dtype in ALL_FLOATS},
        doc=f"{meaning} Within 3 ULP (16-bit floats: 1), with the same bits on every device.",
    )
    for name, inputs, function, meaning in _TABLE
]
