"""What a plan keeps of its arguments that are no arrays, to notice when they have changed."""

from __future__ import annotations

import array
import collections
import copy
import enum
import types
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from opdock._base.trees import find_within
from .arguments import is_array

_MUTABLE = (dict, list, set, bytearray, collections.deque, array.array)
_FIELDLESS = (type, types.ModuleType, enum.Enum, np.generic, int, float, str, tuple, *_MUTABLE)


def frozen(value: Any) -> Any:
    """A copy of the containers, which the caller may go on to change."""
    if type(value) in (list, tuple):
        return type(value)(map(frozen, value))
    if type(value) is dict:
        return {key: frozen(each) for key, each in value.items()}
    return copy.copy(value) if isinstance(value, _MUTABLE) else value


def _has_fields(value: Any) -> bool:
    return not (isinstance(value, _FIELDLESS) or is_array(value))


def _compares_by_value(value: Any) -> bool:
    kind: Any = type(value)
    return kind.__eq__ is not object.__eq__ and _has_fields(value)


def _fields(value: Any) -> dict[str, Any]:
    """Its own, in a dict or in slots, and the public defaults in its class."""
    shared = collections.ChainMap(*(dict(vars(kind)) for kind in type(value).__mro__[:-1]))
    found = {
        name: default
        for name in shared
        if not (name.startswith("_") or hasattr(type(default := shared[name]), "__get__"))
    }
    state: Any = object.__getstate__(value)
    for part in state if isinstance(state, tuple) else [state]:
        found.update(part or {})
    return found


class Snapshot(NamedTuple):
    holder: Any
    fields: dict[str, Any]

    def compared(self) -> Iterator[tuple[str, Any, Any]]:
        """Each field's name, and its value now and then."""
        kind, now = type(self.holder), _fields(self.holder)
        # Others than a namespace and its like gain fields that mean nothing, such as caches.
        for name in self.fields | now if kind.__hash__ is None else self.fields:
            yield f"{kind.__name__}.{name}", now.get(name, "unset"), self.fields.get(name, "unset")


def snapshots(arguments: Any) -> list[Snapshot]:
    """Of each object among them, and of those inside that compare by value, as dataclasses do.

    Any other object may keep caches and histories, and lead to the whole program as a logger does.
    So of that only the public fields are kept, and not what is in them.
    """
    found: dict[int, Snapshot] = {}
    pending = find_within(arguments, _has_fields)
    for each in pending:
        if id(each) in found:
            continue
        if _compares_by_value(each):
            fields = frozen(_fields(each))
            pending += find_within(fields, _compares_by_value)
        else:
            fields = {name: x for name, x in _fields(each).items() if not name.startswith("_")}
            pending += filter(_compares_by_value, fields.values())
        found[id(each)] = Snapshot(each, fields)
    return [each for each in found.values() if each.fields or type(each.holder).__hash__ is None]
