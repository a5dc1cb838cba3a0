"""What a plan keeps of its arguments that are no arrays, to notice when they have changed."""

from __future__ import annotations

import collections
import copy
import enum
import types
from typing import Any

import numpy as np

from .arguments import find_within, is_array

_DICTS = (dict, collections.OrderedDict, collections.defaultdict, collections.Counter)
_FIELDLESS = (type, types.ModuleType, enum.Enum, np.generic, tuple, list, dict)


def frozen(value: Any) -> Any:
    """A copy of the containers, which the caller may go on to change."""
    if type(value) in (list, tuple):
        return type(value)(map(frozen, value))
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(map(frozen, value))
    if type(value) in _DICTS:
        own = value.copy()
        for key, each in value.items():
            own[key] = frozen(each)
        return own
    return copy.copy(value) if isinstance(value, set | bytearray | collections.deque) else value


def _has_fields(value: Any) -> bool:
    return not (isinstance(value, _FIELDLESS) or is_array(value))


def _compares_by_value(value: Any) -> bool:
    kind: Any = type(value)
    return kind.__eq__ is not object.__eq__ and _has_fields(value)


def _fields(value: Any) -> dict[str, Any]:
    """Its own, in a dict or in slots, and the defaults in its class."""
    found = {
        name: default
        for kind in type(value).__mro__[::-1]
        for name, default in vars(kind).items()
        if not (name.startswith("_") or hasattr(type(default), "__get__"))
    }
    state: Any = object.__getstate__(value)
    for part in state if isinstance(state, tuple) else [state]:
        found.update(part or {})
    return found


def records(arguments: Any) -> list[tuple[Any, dict[str, Any]]]:
    """Each object among them with its fields, and likewise the dataclasses and their like inside.

    Any other object in a field may lead to the whole program, as a logger does.
    """
    found, pending = {}, find_within(arguments, _has_fields)
    for each in pending:
        if id(each) not in found and (fields := _fields(each)):
            found[id(each)] = each, frozen(fields)
            pending += find_within(fields, _compares_by_value)
    return list(found.values())
