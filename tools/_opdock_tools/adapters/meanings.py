"""What other libraries' arrays mean beyond their values: masks, units and labels."""

from __future__ import annotations

from typing import Any

import numpy as np

from opdock._base.errors import ValidationError, warn
from opdock._values.providers import TracedBase

from . import arrow


def refuse_masked(value: Any, filled: str = "x.filled(value)") -> None:
    """To pandas `mask` is a method, and to xarray maybe a coordinate: only flags count."""
    if isinstance(getattr(value, "mask", None), np.ndarray | np.bool_ | bool):
        remedy = filled if hasattr(value, "filled") else "np.where(x.mask, value, x.data)"
    elif not (remedy := arrow.filled(value) or ""):
        return
    raise ValidationError(f"a masked array would lose its mask. Pass {remedy}.")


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
