"""What other libraries' arrays mean beyond their values: masks, units and labels."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from opdock._base.errors import ValidationError, warn
from opdock._values.providers import TracedBase, is_instance
from . import arrow


def _has_missing_values(value: Any) -> bool:
    """In a column of pandas whose type has NA, or categories. A float's NaN is a value."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not type(value).__module__.startswith("pandas"):
        return False
    if isinstance(value, pandas.DataFrame):
        return any(_has_missing_values(column) for _, column in value.items())
    dtype = getattr(value, "dtype", None)
    nullable = getattr(dtype, "na_value", None) is pandas.NA or hasattr(dtype, "categories")
    return nullable and bool(pandas.isna(value).any())


def refuse_masked(value: Any, filled: str = "x.filled(value)") -> None:
    """To pandas `mask` is a method, and to xarray maybe a coordinate: only flags count."""
    if isinstance(getattr(value, "mask", None), np.ndarray | np.bool_ | bool):
        remedy = filled if hasattr(value, "filled") else "np.where(x.mask, value, x.data)"
        raise ValidationError(f"a masked array would lose its mask. Pass {remedy}.")
    if arrow.has_nulls(value):
        remedy = arrow.with_nans(value)
    elif _has_missing_values(value):
        remedy = "x.to_numpy(float, na_value=np.nan)"
    else:
        return
    raise ValidationError(
        f"this {type(value).__name__} has missing values. Fill them, or for NaN in their places "
        f"pass {remedy}."
    )


def warn_of_lost_meaning(value: Any) -> None:
    """A class that takes over NumPy's arithmetic does so because its bare values would mislead."""
    kind = type(value)
    own = getattr(kind, "__array_ufunc__", None) not in (None, np.ndarray.__array_ufunc__)
    if own and not isinstance(value, TracedBase):  # which has no values, and says so itself
        warn(
            f"this {kind.__name__} is taken as its bare values: units and labels are ignored. "
            "Bring the operands to the same units and order, and pass np.asarray(x)."
        )


def check_meaning(value: Any) -> None:
    refuse_masked(value)
    warn_of_lost_meaning(value)


def is_xarray(value: Any) -> bool:
    return is_instance(value, "xarray", "DataArray") or is_instance(value, "xarray", "Variable")
