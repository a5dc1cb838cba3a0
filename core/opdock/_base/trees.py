"""Walking tuples, lists and dicts to the items inside them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

CONTAINERS = (tuple, list, dict)


def find_within(value: Any, wanted: Callable[[Any], bool]) -> list[Any]:
    """In the order of `map_within`."""
    if not isinstance(value, CONTAINERS):
        return [value] if wanted(value) else []
    found = []
    for item in value.values() if isinstance(value, dict) else value:
        if wanted(item):
            found.append(item)
        elif isinstance(item, CONTAINERS):
            found += find_within(item, wanted)
    return found


def map_within(
    value: Any,
    wanted: Callable[[Any], bool],
    change: Callable[[Any], Any],
    on_copy: Callable[[Any], object] | None = None,
) -> Any:
    """A container with nothing `wanted` in it stays the same object. `on_copy` gets the others."""
    if not isinstance(value, CONTAINERS):
        return change(value) if wanted(value) else value
    old = value.values() if isinstance(value, dict) else value
    new = [map_within(each, wanted, change, on_copy) for each in old]
    if all(map(operator.is_, new, old)):
        return value
    copy: Any
    if isinstance(value, dict):
        copy = value.copy()
        copy.update(zip(value, new, strict=True))
    else:
        copy = value._make(new) if hasattr(value, "_make") else type(value)(new)
    if on_copy:
        on_copy(copy)
    return copy
