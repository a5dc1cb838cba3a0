"""Whether a claim's result is the claimed function's, but for the documented differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from opdock._base.trees import find_within, map_within
from opdock._declare.tolerance import Tolerances, Ulps, tolerance_for
from opdock._values.dtypes import Array
from ..compare import difference, excused
from .calls import Call

# 3 for a claim, 4 for NumPy's own vector code, and 1 where the two straddle a power of two.
_ULPS = 8
# IEEE 754 fixes their bits.
_EXACT = {
    *(np.add, np.subtract, np.multiply, np.divide, np.sqrt, np.square, np.reciprocal),
    *(np.negative, np.positive, np.absolute, np.fabs, np.sign, np.copysign, np.conjugate),
    *(np.floor, np.ceil, np.trunc, np.rint, np.fmod, np.remainder, np.floor_divide, np.divmod),
    *(np.nextafter, np.spacing, np.ldexp, np.frexp, np.modf, np.heaviside),
}
# These too, but for the sign of a zero.
_EXTREMES = {np.minimum, np.maximum, np.fmin, np.fmax}


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic)


def _is_real(value: Any) -> bool:
    return _is_array(value) and value.dtype.kind == "f"


def _finite_size(array: Array) -> Array:
    return np.asarray(np.nan_to_num(np.abs(np.asarray(array, np.float64)), posinf=0))


def _nudged(array: Array) -> Array:
    return np.asarray(array * (1 + _ULPS * np.finfo(array.dtype).eps), array.dtype)


@attrs.frozen
class Judge:
    function: Callable[..., Any]
    call: Call
    declared: Sequence[Tolerances]
    """Of the plugin's operators. A claim may be as far off as they are."""

    def _slack(self, expected: Array) -> Array:
        """How far each element may be from `expected`."""
        function, limits = self.function, np.finfo(expected.dtype)
        step, size = _ULPS * float(limits.eps), _finite_size(expected)
        if function in _EXTREMES:
            return np.zeros(expected.shape)
        slack: Array = step * np.maximum(size, float(limits.tiny))
        if not isinstance(function, np.ufunc) or function.signature:
            # NumPy rounds a sum as it goes, by steps that are as large as the terms.
            terms = find_within((self.call.args, self.call.keywords), _is_array)
            largest = max((_finite_size(x).max(initial=0) for x in terms), default=0)
            steps = (_ULPS * float(np.finfo(x.dtype).eps) for x in terms if _is_real(x))
            return np.asarray(slack + max([step, *steps]) * (size + largest))
        if function.nout == 1:  # near a root, a formula is no more exact than its inputs
            moved = function(*map_within(self.call.args, _is_real, _nudged))
            slack = slack + np.minimum(_finite_size(moved - expected), step)
        return slack

    def _pardoned(self, actual: Array, expected: Array) -> Array:
        """`actual`, with the expected value wherever it is near enough."""
        if self.function in _EXACT:
            return actual
        near = np.abs(actual.astype(np.float64) - expected) <= self._slack(expected)
        for tolerances in self.declared:
            if tolerance := tolerance_for(tolerances, expected.dtype.name):
                wider = Ulps(tolerance.count + 4) if isinstance(tolerance, Ulps) else tolerance
                near |= excused(actual, expected, wider, 0)
        return np.where(near, expected, actual)

    def difference(self, actual: Any, expected: Any, name: str = "result") -> str | None:
        if isinstance(expected, tuple | list) and isinstance(actual, tuple | list):
            if len(actual) == len(expected):
                pairs = enumerate(zip(actual, expected, strict=True))
                found = (self.difference(*pair, f"{name}[{place}]") for place, pair in pairs)
                return next(filter(None, found), None)
        elif _is_real(actual) and _is_real(expected):
            actual, expected = np.asarray(actual), np.asarray(expected)
            if (actual.dtype, actual.shape) == (expected.dtype, expected.shape):
                actual = self._pardoned(actual, expected)
        return difference(actual, expected, name=name)
