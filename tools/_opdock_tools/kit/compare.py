"""Comparing results: arrays by their bits, and host results field by field."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from _opdock_backends.native._runtime import in_default_float_mode
from opdock._declare.tolerance import Tolerance, Ulps
from opdock._values.dtypes import Array, kind_of
from opdock._values.tensor import Tensor

_ARRAYS = (np.ndarray, np.generic, Tensor)
_NUMBERS = (bool, int, float)


def assert_same(actual: Any, expected: Any, tolerance: Tolerance = 0.0) -> None:
    """Raise AssertionError unless the two have the same type, shape and bits.

    Any NaN equals any NaN, but -0 is not +0. Layout, byte order and device do not matter. A number
    or a list takes the type of the array that it is compared with. Tuples and objects are compared
    field by field. A `tolerance` is Ulps(n), or relative above 1 and absolute below.
    """
    __tracebackhide__ = True
    if found := in_default_float_mode(difference, actual, expected, tolerance):
        raise AssertionError(found)


def difference(
    actual: Any, expected: Any, tolerance: Tolerance = 0.0, steps: int = 0, name: str = "result"
) -> str | None:
    """How the two differ, or None. Integers may also be `steps` apart."""
    if isinstance(actual, Tensor) and isinstance(expected, Tensor):  # noqa: SIM102
        if actual.quant != expected.quant:
            return f"{name} has the quantization {actual.quant}, but expected {expected.quant}"
    if isinstance(actual, _ARRAYS + _NUMBERS) or isinstance(expected, _ARRAYS):
        ours, theirs = _as_array(actual, expected), _as_array(expected, actual)
        return _array_difference(ours, theirs, tolerance, steps, name)
    ours_by_field, theirs_by_field = _fields(actual), _fields(expected)
    if ours_by_field is None or theirs_by_field is None:
        return None if actual == expected else f"{name} is {actual!r}, but expected {expected!r}"
    if ours_by_field.keys() != theirs_by_field.keys():
        return f"{name} is {actual!r}, but expected {expected!r}"
    found = (
        difference(value, theirs_by_field[field], tolerance, steps, name + field)
        for field, value in ours_by_field.items()
    )
    return next(filter(None, found), None)


def count_elements(result: Any) -> int:
    if isinstance(result, _ARRAYS):
        return math.prod(result.shape)
    return sum(map(count_elements, (_fields(result) or {}).values())) or 1


def _fields(value: Any) -> dict[str, Any] | None:
    if isinstance(value, tuple | list):
        return {f"[{place}]": item for place, item in enumerate(value)}
    if isinstance(value, Mapping):
        return {f"[{key!r}]": item for key, item in value.items()}
    if attrs.has(type(value)):
        names = [field.name for field in attrs.fields(type(value))]
    elif dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    else:
        names = list(getattr(value, "__dict__", None) or getattr(value, "__slots__", ()))
    return {f".{name}": getattr(value, name) for name in names} or None


def _as_array(value: Any, other: Any) -> Array:
    """In native byte order. A literal takes the other's type, if that type can stand for it."""
    array = value.numpy() if isinstance(value, Tensor) else np.asarray(value)
    if isinstance(value, (*_NUMBERS, list, tuple)) and isinstance(other, _ARRAYS):
        try:
            with np.errstate(all="ignore"):
                typed = np.array(value, other.dtype)
        except (OverflowError, ValueError, TypeError):
            return array
        if kind_of(typed.dtype) == "f" or np.array_equal(typed, np.array(value, object)):
            array = typed
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def bits_of(array: Array) -> Array:
    return array.view(f"u{array.itemsize}")


def _array_difference(
    actual: Array, expected: Array, tolerance: Tolerance, steps: int, name: str
) -> str | None:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return (
            f"{name} is {actual.dtype} {actual.shape}, but expected {expected.dtype} "
            f"{expected.shape}: {_brief(actual)} against {_brief(expected)}"
        )
    numeric = kind_of(actual.dtype) in "biuf" and actual.itemsize <= 8
    wrong = np.asarray(bits_of(actual) != bits_of(expected) if numeric else actual != expected)
    if numeric and wrong.any():
        wrong[wrong] = ~excused(actual[wrong], expected[wrong], tolerance, steps)
    if not wrong.any():
        return None
    first = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
    if actual.dtype.kind == "b" and actual[first] == expected[first]:
        actual, expected, name = bits_of(actual), bits_of(expected), f"the byte of {name}"
    place = list(first) if first else ""
    return (
        f"{name}{place} is {actual[first]!s}, but expected {expected[first]!s}"
        + (f" within {tolerance}" if tolerance else "")
        + (f" ({wrong.sum()} of {wrong.size} elements differ)" if wrong.size > 1 else "")
    )


def excused(actual: Array, expected: Array, tolerance: Tolerance, steps: int) -> Array:
    """Which of these elements, whose bits differ, count as the same."""
    with np.errstate(all="ignore"):
        both_nan: Array = np.isnan(actual) & np.isnan(expected)
        if actual.dtype.kind == "b" or not (tolerance or steps):
            return both_nan
        if isinstance(tolerance, Ulps):
            return both_nan | _within_ulps(actual, expected, tolerance.count)
        allowed = tolerance * np.maximum(np.abs(expected.astype(np.float64)), 1)
        if kind_of(actual.dtype) == "f":
            distance = np.abs(actual.astype(np.float64) - expected.astype(np.float64))
            return both_nan | (np.isfinite(distance) & (distance <= allowed))
        distance = bits_of(np.maximum(actual, expected) - np.minimum(actual, expected))
        return np.asarray(distance <= np.maximum(allowed, steps))


def _within_ulps(actual: Array, expected: Array, count: int) -> Array:
    """Floats of one sign are ordered as their bits are. Integers are a step apart."""
    if kind_of(actual.dtype) != "f":
        return np.asarray(
            bits_of(np.maximum(actual, expected) - np.minimum(actual, expected)) <= count
        )
    ours, theirs = bits_of(actual), bits_of(expected)
    near = np.maximum(ours, theirs) - np.minimum(ours, theirs) <= count
    return np.asarray(near & ~np.isnan(actual) & ~np.isnan(expected))


def _brief(array: Array) -> str:
    return np.array2string(array, threshold=12, separator=", ").replace("\n", "")
