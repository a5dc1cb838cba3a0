"""What stands for NumPy's functions under od.fuse."""

from typing import Any

import numpy as np

import opdock as od


def _logical(op: str) -> Any:
    return lambda *inputs: getattr(od.ops, op)(*[_as_bool(each) for each in inputs])


def _as_bool(x: Any) -> Any:
    return bool(x) if isinstance(x, int | np.generic) else x.astype(bool, copy=False)


def _bits(x: Any) -> Any:
    """Of a float, as a signed integer. No comparison shows the sign of a zero or a NaN."""
    return x.view(f"i{x.itemsize}")


def _copysign(a: Any, b: Any) -> Any:
    """Each step has the result's shape, so a number on either side needs no pass of its own."""
    bits = _bits(a)
    return (bits ^ ((bits ^ _bits(b)) & np.iinfo(bits.dtype).min)).view(a.dtype)


CLAIMS = {
    np.bitwise_and: "bitwise_and",
    np.bitwise_or: "bitwise_or",
    np.bitwise_xor: "bitwise_xor",
    np.invert: "bitwise_not",
    np.left_shift: "shift_left",
    np.right_shift: "shift_right",
    np.logical_and: _logical("bitwise_and"),
    np.logical_or: _logical("bitwise_or"),
    np.logical_xor: _logical("bitwise_xor"),
    np.logical_not: _logical("bitwise_not"),
    np.signbit: lambda x: _bits(x) < 0,
    np.copysign: _copysign,
}
