"""What stands for NumPy's functions under od.fuse."""

import math
from typing import Any

import numpy as np

import opdock as od
from .operators import OPERATORS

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


def _logaddexp(a: Any, b: Any) -> Any:
    """NumPy's own formula. Equal infinities have no difference, so equal operands are a case."""
    wide = np.promote_types(a.dtype, np.float32)
    x, y = a.astype(wide, copy=False), b.astype(wide, copy=False)
    gain = od.ops.log1p(od.ops.exp(-abs(x - y)))
    return (np.maximum(x, y) + np.where(x == y, math.log(2), gain)).astype(a.dtype, copy=False)


CLAIMS: dict[Any, Any] = {
    **{getattr(np, each.name): each.name for each in OPERATORS if hasattr(np, each.name)},
    np.power: _power,
    np.logaddexp: _logaddexp,
    "scipy.special.erf": "erf",
    "scipy.special.expit": lambda x: 1 / (1 + od.ops.exp(-x)),
}
