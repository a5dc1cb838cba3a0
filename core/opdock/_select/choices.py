"""What `od.using` prefers and bans, and which of its blocks are open here."""

from __future__ import annotations

import functools
from contextvars import ContextVar
from typing import Any, NamedTuple

from .._declare.kernel import Kernel


class Choices(NamedTuple):
    """Names of plugins or kernels, in lower case. The first is preferred most."""

    prefer: tuple[str, ...] = ()
    ban: tuple[str, ...] = ()

    def place(self, *names: str) -> int:
        """Of what goes by these names: negative if it is preferred, and 1 if it is banned."""
        own = {name.lower() for name in names}
        places = (n - len(self.prefer) for n, name in enumerate(self.prefer) if name in own)
        return next(places, 0) if own.isdisjoint(self.ban) else 1

    def insists_on(self, kernel: Kernel) -> bool:
        """Named itself, a kernel runs even if it defers, is not exact, or is the reference."""
        return kernel.name.lower() in self.prefer


NONE = Choices()

scope = ContextVar[tuple[tuple[Any, Choices], ...]]("opdock.using", default=())
"""For each registry with an open block in this thread or task, the choices in force."""
_outer = ContextVar[Any]("opdock.using.outer", default=None)
scope_in_use: list[Any] = []
"""Holds `scope` from the first block on. Until then the extensions need not look it up."""


@functools.lru_cache(maxsize=256)
def _interned(blocks: Any) -> Any:
    """Routes are keyed by a scope's identity, so a block in a loop finds its own again."""
    return blocks


def in_force(registry: Any) -> Choices:
    for owner, choices in scope.get():
        if owner is registry:
            return choices
    return NONE


class Block:
    """It keeps nothing of an entry, so any threads may use it, and use it again."""

    def __init__(self, registry: Any, choices: Choices, nests: bool = False) -> None:
        self._registry, self._choices, self._nests = registry, choices, nests

    def __enter__(self) -> None:
        pairs = zip(self._choices, in_force(self._registry) if self._nests else NONE, strict=True)
        own = self._registry, Choices(*(tuple(dict.fromkeys(a + b)) for a, b in pairs))
        others = (block for block in scope.get() if block[0] is not self._registry)
        scope_in_use[:] = [scope]
        _outer.set((scope.get(), _outer.get()))
        scope.set(_interned((own, *others)))

    def __exit__(self, *error: object) -> None:
        before, rest = _outer.get()
        scope.set(before)
        _outer.set(rest)
