"""The math operators and their references."""

import functools
import math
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
    ("exp2", ["x"], np.exp2, "2 to the power of x."),
    ("expm1", ["x"], np.expm1, "exp(x) - 1, which keeps its precision near 0."),
    ("log", ["x"], np.log, "The natural logarithm."),
    ("log2", ["x"], np.log2, "The logarithm to the base 2."),
    ("log10", ["x"], np.log10, "The logarithm to the base 10."),
    ("log1p", ["x"], np.log1p, "log(1 + x), which keeps its precision near 0."),
    ("power", ["a", "b"], _power, "a to the power of b, with broadcasting."),
    ("sin", ["x"], np.sin, "The sine of an angle in radians."),
    ("cos", ["x"], np.cos, "The cosine of an angle in radians."),
    ("tan", ["x"], np.tan, "The tangent of an angle in radians."),
    ("arcsin", ["x"], np.arcsin, "The angle from -pi/2 to pi/2 whose sine is x."),
    ("arccos", ["x"], np.arccos, "The angle from 0 to pi whose cosine is x."),
    ("arctan", ["x"], np.arctan, "The angle from -pi/2 to pi/2 whose tangent is x."),
    ("arctan2", ["y", "x"], np.arctan2, "The angle from -pi to pi of the point (x, y)."),
    ("sinh", ["x"], np.sinh, "The hyperbolic sine."),
    ("cosh", ["x"], np.cosh, "The hyperbolic cosine."),
    ("tanh", ["x"], np.tanh, "The hyperbolic tangent."),
    ("hypot", ["a", "b"], np.hypot, "sqrt(a * a + b * b), with no overflow on the way."),
    ("cbrt", ["x"], np.cbrt, "The cube root."),
    ("erf", ["x"], np.vectorize(math.erf, [np.float64]), "The error function."),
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
