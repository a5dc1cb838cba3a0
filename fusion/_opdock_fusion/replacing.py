"""Putting one thing in the place of another, inside containers and objects that stay themselves."""

from __future__ import annotations

import collections
import contextlib
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ._tracer import Lazy

_CONTAINERS = tuple, list, dict, set, collections.deque
_OPAQUE = int, float, str, type, types.ModuleType, types.FrameType, np.generic, np.ndarray, Lazy
# An object may lead to all of the program's others.
_MAX_DEPTH, _MAX_OBJECTS = 16, 1000


def replace_within(
    value: Any, wanted: Callable[[Any], bool], change: Callable[[Any], Any], objects: bool = False
) -> Any:
    """Lists, deques and dicts are changed in place, and tuples made anew. With `objects`, so are
    attributes, closures, and the globals that a function names."""
    return _Walk(wanted, change, _MAX_OBJECTS * objects).visit(value, 0)


class _Walk:
    def __init__(self, wanted: Any, change: Any, objects: int) -> None:
        self._wanted, self._change, self._objects_left = wanted, change, objects
        self._done: dict[int, tuple[Any, Any]] = {}

    def visit(self, item: Any, depth: int) -> Any:
        kind, done = type(item), self._done
        if id(item) in done:
            return done[id(item)][1]
        if self._wanted(item):
            return done.setdefault(id(item), (item, self._change(item)))[1]
        if not issubclass(kind, _CONTAINERS) and (
            not self._objects_left or issubclass(kind, _OPAQUE)
        ):
            return item
        if depth > _MAX_DEPTH or (kind is dict and not item):
            return item
        done[id(item)] = item, item
        if issubclass(kind, tuple):
            new = [self.visit(each, depth + 1) for each in item]
            if any(map(operator.is_not, new, item)):
                done[id(item)] = item, tuple.__new__(kind, new)
            if kind is not tuple and (fields := getattr(item, "__dict__", None)):
                vars(done[id(item)][1]).update(self.visit(fields, depth + 1))
            return done[id(item)][1]
        if issubclass(kind, dict | set) and any(map(self._wanted, item)):
            keys = [self.visit(each, depth + 1) for each in item]
            new = list(zip(keys, item.values(), strict=True)) if isinstance(item, dict) else keys
            item.clear()
            (dict.update if isinstance(item, dict) else set.update)(item, new)
        base: Any = next((x for x in (dict, list, collections.deque) if issubclass(kind, x)), None)
        places = []
        if base and not set(map(type, dict.values(item) if base is dict else item)) <= {int, float}:
            pairs = list(dict.items(item) if base is dict else enumerate(base.__iter__(item)))
            places = [(base.__setitem__, item, *pair) for pair in pairs]
        if self._objects_left > 0 and kind is not base:
            self._objects_left -= 1
            places += _attributes(item)
        for put, holder, key, old in places:
            if (new := self.visit(old, depth + 1)) is not old:
                put(holder, key, new)
        return item


def _attributes(item: Any) -> list[tuple[Any, Any, Any, Any]]:
    found: list[Any] = []
    if type(item) is types.FunctionType:
        scope = item.__globals__
        names = scope.keys() & item.__code__.co_names
        found = [(dict.__setitem__, scope, name, scope[name]) for name in names]
        slots = [(cell, "cell_contents") for cell in item.__closure__ or ()]
    else:
        members = (
            x
            for kind in type(item).__mro__
            if "__slots__" in vars(kind)
            for x in vars(kind).values()
        )
        slots = [(item, x.__name__) for x in members if type(x) is types.MemberDescriptorType]
    for holder, name in [*slots, (item, "__dict__")]:
        with contextlib.suppress(AttributeError, ValueError):  # it is unset
            found.append((object.__setattr__, holder, name, object.__getattribute__(holder, name)))
    return found
