"""Whether operands from other libraries agree in their units, axes and labels."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from opdock._base.errors import ValidationError
from opdock._values.arrays import is_dask
from opdock._values.providers import is_instance
from .meanings import is_xarray


def _unit_of(value: Any) -> Any:
    """The class is asked, since pandas and xarray offer their labels as attributes."""
    value = value.data if is_xarray(value) else value
    value = value._meta if is_dask(value) else value
    names = (name for name in ("unit", "units") if hasattr(type(value), name))
    return next((getattr(value, name) for name in names), None)


def _check_units(operands: Iterable[tuple[str, Any]]) -> None:
    found = [(name, unit) for name, value in operands if (unit := _unit_of(value)) is not None]
    for (a, one), (b, other) in itertools.pairwise(found):
        comparable = all(is_instance(each, "astropy.units", "UnitBase") for each in (one, other))
        if str(one) != str(other) and not (comparable and one == other):
            a, b = (a, b) if a != b else (f"one item of {a}", "another")
            raise ValidationError(
                f"{a} is in {str(one) or 'no unit'} but {b} is in {str(other) or 'no unit'}, and "
                "opdock computes on bare values. Pass np.asarray of each, in the units you mean."
            )


def _axes_of(value: Any) -> list[tuple[Any, Any]]:
    """The name and the labels of each, or None."""
    if is_xarray(value):
        indexes = getattr(value, "indexes", {})
        return [(name, indexes.get(name)) for name in value.dims]
    if is_instance(value, "pandas", "Series") or is_instance(value, "pandas", "DataFrame"):
        return [(None, labels) for labels in value.axes]
    return []


def _disagree_as_broadcast(values: Iterable[Any]) -> bool:
    names: dict[int, Any] = {}
    labels: dict[int, Any] = {}
    return any(
        (name is not None and names.setdefault(place, name) != name)
        or (own is not None and not labels.setdefault(place, own).equals(own))
        for value in values
        for place, (name, own) in enumerate(reversed(_axes_of(value)))
    )


def _disagree_in_order(one: Any, other: Any) -> bool:
    """Whichever axes the operator pairs, the same labels in another order are a mistake."""
    ours, theirs = ([x for _, x in _axes_of(each) if x is not None] for each in (one, other))
    unmatched = (a for a in ours if not any(map(a.equals, theirs)))
    return any(len(a) == len(b) and a.isin(b).all() for a in unmatched for b in theirs)


def check_alike(
    operands: Mapping[str, Sequence[Any]],
    unitless: Collection[str] = (),
    addressed: str | None = None,
) -> None:
    items = [(name, item) for name, found in operands.items() for item in found]
    _check_units(each for each in items if each[0] not in unitless)
    labelled = {name: axed for name in operands if (axed := list(filter(_axes_of, operands[name])))}
    for a, b in itertools.combinations_with_replacement(labelled, 2):
        one, other = labelled[a][0], labelled[b][0]
        if a == b or addressed is None:
            disagree = _disagree_as_broadcast([*labelled[a], *labelled[b]])
        elif a == addressed and b in unitless:
            continue  # indices hold its positions, and their own labels say nothing of it
        elif one.shape == other.shape and (a != addressed or b == "out"):
            disagree = _disagree_as_broadcast([one, other])
        else:
            disagree = _disagree_in_order(one, other)
        if disagree:
            raise ValidationError(
                f"{f'the items of {a}' if a == b else f'{a} and {b}'} differ in their axes or "
                "labels, and opdock pairs elements by position, from the last axis. Align them "
                "so, or pass np.asarray of each if positions are what you mean."
            )
