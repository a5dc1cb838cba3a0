"""What other libraries' arrays mean beyond their values: masks, units and labels."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from opdock._base.errors import ValidationError, warn
from opdock._values.arrays import is_dask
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


def _unit_of(value: Any) -> str | None:
    """The class is asked, since pandas and xarray offer their labels as attributes."""
    value = value.data if is_xarray(value) else value
    value = value._meta if is_dask(value) else value
    names = (name for name in ("unit", "units") if hasattr(type(value), name))
    unit = getattr(value, next(names, ""), None)
    return None if unit is None else str(unit) or "no unit"


def _axes_of(value: Any) -> list[tuple[Any, Any]]:
    """The name and the labels of each, or None."""
    if is_xarray(value):
        indexes = getattr(value, "indexes", {})
        return [(name, indexes.get(name)) for name in value.dims]
    if is_instance(value, "pandas", "Series") or is_instance(value, "pandas", "DataFrame"):
        return [(None, labels) for labels in value.axes]
    return []


def check_units(operands: Iterable[tuple[str, Any]]) -> None:
    names = {unit: name for name, value in operands if (unit := _unit_of(value))}
    if len(names) > 1:
        (one, a), (other, b), *_ = names.items()
        raise ValidationError(
            f"{a} is in {one} but {b} is in {other}, and opdock computes on bare values. Pass "
            "np.asarray of each, in the units that you mean."
        )


def check_labels(operands: Iterable[tuple[str, Any]]) -> None:
    """Axes meet as they broadcast, from the last."""
    names: dict[int, Any] = {}
    labels: dict[int, Any] = {}
    for operand, value in operands:
        for place, (name, own) in enumerate(reversed(_axes_of(value))):
            renamed = name is not None and names.setdefault(place, name) != name
            if renamed or (own is not None and not labels.setdefault(place, own).equals(own)):
                raise ValidationError(
                    f"the {'axes' if renamed else 'labels'} of {operand} differ from another "
                    "operand's, and opdock pairs elements by position, from the last axis. Align "
                    "them so, or pass np.asarray of each if positions are what you mean."
                )
