"""What stands for NumPy's functions under od.fuse."""

from typing import Any

import numpy as np

import opdock as od


def _or_for_bools(op: str, logical: np.ufunc) -> Any:
    def apply(a: Any, b: Any) -> Any:
        for_bools = type(a) is not int and a.dtype.kind == "b"
        return logical(a, b) if for_bools else getattr(od.ops, op)(a, b)

    return apply


def _reciprocal(x: Any) -> Any:
    if x.dtype.kind in "iu":
        raise od.ValidationError(
            "np.reciprocal of integers cannot be fused. Write 1 / x, or 1 // x."
        )
    return od.ops.div(1, x)


def _sign(x: Any) -> Any:
    if x.dtype.kind in "iu":
        return od.ops.clip(x, -1 if x.dtype.kind == "i" else 0, 1)
    return np.where(x > 0, 1, np.where(x < 0, -1, abs(x)))


def _scaled(ufunc: np.ufunc) -> Any:
    """By NumPy's own factor, which it rounds in the type that it computes in."""

    def scale(x: Any) -> Any:
        wide = np.promote_types(x.dtype, np.float32)
        return (x.astype(wide, copy=False) * ufunc(wide.type(1))).astype(x.dtype, copy=False)

    return scale


def _omitting_nan(pairwise: np.ufunc) -> Any:
    def apply(a: Any, b: Any) -> Any:
        if type(a) is int or type(b) is int or a.dtype.kind in "biu":
            return pairwise(a, b)
        return pairwise(np.where(a != a, b, a), np.where(b != b, a, b))

    return apply


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = (min if a_min is None else a_min), (max if a_max is None else a_max)
    a, low, high = (np.asarray(x) if type(x) in (list, tuple) else x for x in (a, low, high))
    a = np.asarray(a)[()] if type(a) in (int, float, bool) else a  # only bounds are weakly typed
    if a.dtype.kind in "iu":  # NumPy drops a bound that cannot bind
        limits = np.iinfo(a.dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    if low is None or high is None:
        return (
            a.copy() if low is high else np.minimum(a, high) if low is None else np.maximum(a, low)
        )
    # Not np.result_type: NumPy clips bfloat16 in float32, having no loop for it.
    empty = [np.empty(0, x.dtype) if hasattr(x, "dtype") else x for x in (a, low, high)]
    dtype = np.clip(empty[0], empty[1], empty[2]).dtype
    x, low, high = (
        each if type(each) in (int, float, bool) else each.astype(dtype, copy=False)
        for each in (a, low, high)
    )
    return np.minimum(np.maximum(x, low), high) if dtype.kind == "b" else od.ops.clip(x, low, high)


CLAIMS: dict[Any, Any] = {
    np.add: _or_for_bools("add", np.logical_or),
    np.multiply: _or_for_bools("mul", np.logical_and),
    np.maximum: _or_for_bools("maximum", np.logical_or),
    np.minimum: _or_for_bools("minimum", np.logical_and),
    np.fmax: _omitting_nan(np.maximum),
    np.fmin: _omitting_nan(np.minimum),
    **{each: _scaled(each) for each in (np.radians, np.deg2rad, np.degrees, np.rad2deg)},
    np.divide: "div",
    np.floor_divide: "floor_divide",
    np.remainder: "remainder",
    np.divmod: lambda a, b: (a // b, a % b),
    np.negative: "neg",
    np.positive: lambda x: x,
    np.absolute: lambda x: x if x.dtype.kind == "b" else od.ops.abs(x),
    np.fabs: "abs",
    np.sqrt: "sqrt",
    np.square: lambda x: od.ops.mul(x, x),
    np.reciprocal: _reciprocal,
    np.sign: _sign,
    np.clip: _clip,
}
