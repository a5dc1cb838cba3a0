"""How far a kernel's results may be from the reference's."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any, TypeAlias

import attrs

from .._base.errors import PluginError
from .._values import dtypes


@attrs.frozen(repr=False)
class Ulps:
    """At most `count` floats from the reference, and the same bits on every exact kernel."""

    count: int

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.count, numbers.Integral) or self.count < 0:
            raise PluginError(f"Ulps takes a whole number from 0 up, but got {self.count!r}.")

    def __repr__(self) -> str:
        return f"Ulps({self.count})"


Tolerance: TypeAlias = float | Ulps
Tolerances: TypeAlias = Tolerance | Mapping[Any, Tolerance]


def _checked(tolerance: Any) -> Any:
    if tolerance is None or isinstance(tolerance, Ulps | numbers.Real):
        return tolerance or 0.0
    raise PluginError(
        'a tolerance is a number, Ulps(n), or a mapping such as {"float32": Ulps(2)}, but got '
        f"{tolerance!r}."
    )


def as_tolerances(given: Tolerances) -> Tolerances:
    if isinstance(given, Mapping):
        return {dtypes.canonical(dtype): _checked(each) for dtype, each in given.items()}
    checked: Tolerance = _checked(given)
    return checked


def tolerance_for(given: Tolerances, dtype: str) -> Tolerance:
    """A type that a mapping leaves out is exact."""
    return given.get(dtype, 0.0) if isinstance(given, Mapping) else given
