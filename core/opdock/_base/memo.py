"""A bounded cache that threads may share without a lock."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Value = TypeVar("Value")


class Memo(Generic[Value]):
    """Keeps two generations: when the young one is full, what only the old one holds is dropped.

    Threads that race for one key may each compute it; one result is kept.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._young: dict[Hashable, Value] = {}
        self._old: dict[Hashable, Value] = {}

    def find(self, key: Hashable) -> Value | None:
        """Only among the young, so that `get` renews what is still in use."""
        return self._young.get(key)

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        value = self._young.get(key)
        if value is None:
            value = self._old.get(key)
            if value is None:
                value = compute()
            if len(self._young) >= self._size:
                self._old, self._young = self._young, {}
            value = self._young.setdefault(key, value)
        return value
