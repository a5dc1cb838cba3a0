"""Numbers and lists, which take their type from the arrays beside them."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from .._base.errors import ValidationError
from . import providers
from .dtypes import Array, kind_of
from .info import MAX_AXES, Quant, as_shape


def is_literal(value: Any) -> bool:
    """Whether it is a number or a list, which takes its type from the operands beside it."""
    return isinstance(value, int | float | list | tuple | range | np.generic | numbers.Number)


def foreign_items(value: Any, depth: int = MAX_AXES) -> list[Any]:
    """The value, or the items inside a list, that may mean more than their numbers."""
    if not isinstance(value, list | tuple):
        return [] if value is None or type(value) is np.ndarray or is_literal(value) else [value]
    plain = not depth or set(map(type, value)) <= {int, float}
    return [] if plain else [each for item in value for each in foreign_items(item, depth - 1)]


def natural_array(literal: Any) -> Array:
    """A literal with the type that NumPy gives it, or as objects if no type holds it."""
    if items := foreign_items(literal):
        providers.foreign().check_alike({"the list": items})
    for item in items:
        providers.foreign().check_meaning(item)
        if isinstance(getattr(item, "quant", None), Quant):
            raise ValidationError(
                "an item of this list would lose its quantization. Pass one array."
            )
    try:
        array: Array = np.asarray(literal)
    except ValidationError:
        raise
    except (ValueError, TypeError, RuntimeError) as error:
        raise ValidationError(f"this list is not a regular array of numbers: {error}") from None
    as_shape(array.shape)  # refuses too many axes
    real = kind_of(array.dtype) in "biuf" or (
        array.dtype.kind == "O" and all(isinstance(item, numbers.Real) for item in array.flat)
    )
    if not real:
        raise ValidationError(f"expected real numbers, but got {repr(literal)[:60]}.")
    return array


def type_for_large_integers(*literals: Any) -> np.dtype[Any] | None:
    """None unless all are integers, and some too large for float64 to tell from their neighbours.

    NumPy types each integer by itself, and joins int64 and uint64 as float64.
    """
    items = [item for literal in literals for item in np.asarray(literal, object).flat]
    if not all(issubclass(kind, numbers.Integral | np.bool_) for kind in set(map(type, items))):
        return None
    low, high = min(map(int, items), default=0), max(map(int, items), default=0)
    if max(-low, high) <= 2**53:
        return None
    for dtype in map(np.dtype, ("int64", "uint64")):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return dtype
    if low >= -(2**63) and high < 2**64 and all(float(x) == int(x) for x in items):
        return None  # NumPy's float64 loses nothing
    held = str(low) if low == high else f"both {low} and {high}"
    raise ValidationError(
        f"no integer type holds {held}. Write the numbers as floats, if they may be rounded."
    )


def exact_array(literal: Any) -> Array:
    """As `natural_array`, but integers keep their digits."""
    array = natural_array(literal)
    dtype = type_for_large_integers(literal) if array.dtype.kind in "fO" else None
    return array if dtype is None else literal_array(literal, dtype)


def literal_array(literal: Any, dtype: np.dtype[Any], *, fixed: bool = False) -> Array:
    """A literal as `dtype`. Floats round; a value that an integer type cannot hold is refused.

    A `fixed` type does not come from the arrays beside it, so casting them would not help.
    """
    array = natural_array(literal)
    if kind_of(dtype) == "f":
        try:
            with np.errstate(all="ignore"):
                return rounded(array, dtype)
        except OverflowError:
            raise ValidationError(f"this integer is too large even for {dtype}.") from None
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if array.dtype.kind in "biu":
        suspects = [array.min(), array.max()] if array.size else []
    else:
        array = np.asarray(literal, dtype=object)  # float64 would round large integers
        suspects = list(array.flat)
    for suspect in suspects:
        value = suspect.item() if isinstance(suspect, np.generic | np.ndarray) else suspect
        if not (low <= value <= high and value % 1 == 0):
            wider = ', or cast the arrays to a wider type, e.g. od.ops.cast(x, "float64")'
            raise ValidationError(
                f"{dtype} cannot hold {value} exactly. "
                f"Use whole numbers from {low} to {high}{'' if fixed else wider}."
            )
    return array.astype(dtype)


def rounded(array: Array, dtype: np.dtype[Any]) -> Array:
    """As the float type `dtype`. ml_dtypes has no conversion from objects, for one."""
    plain = dtype.kind == "f" or array.dtype.kind in "biu"
    return (array if plain else array.astype(np.float64)).astype(dtype)
