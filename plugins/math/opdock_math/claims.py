"""What stands for NumPy's functions under od.fuse."""

from typing import Any

import numpy as np

import opdock as od

_SHORTCUTS = {2.0: np.square, 0.5: np.sqrt, -1.0: np.reciprocal}


def _whole_power(base: Any, exponent: int) -> Any:
    if exponent < 2:
        return base if exponent else np.ones_like(base)
    square = np.square(_whole_power(base, exponent // 2))
    return square * base if exponent % 2 else square


def _power(a: Any, b: Any) -> Any:
    constant = isinstance(b, np.generic)
    if type(b) is int or type(a) is int or a.dtype.kind in "iu":
        if not constant or b < 0:
            raise od.ValidationError(
                "a power of integers needs a constant exponent, from 0 up, that fits their type. "
                "Cast the base with .astype(np.float32), or for 2 ** n write 1 << n."
            )
        return _whole_power(a, int(b))
    shortcut = _SHORTCUTS.get(float(b)) if constant else None
    return shortcut(a) if shortcut else od.ops.power(a, b)


CLAIMS = {
    np.exp: "exp",
    np.log: "log",
    np.tanh: "tanh",
    np.sin: "sin",
    np.cos: "cos",
    np.power: _power,
}
