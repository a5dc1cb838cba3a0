"""What `od.using` prefers and bans, and which of its blocks are open here."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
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


@contextlib.contextmanager
def chosen(registry: Any, choices: Choices) -> Iterator[None]:
    scope_in_use[:] = [scope]
    others = (block for block in scope.get() if block[0] is not registry)
    token = scope.set(_interned(((registry, choices), *others)))
    try:
        yield
    finally:
        scope.reset(token)


@contextlib.contextmanager
def block(registry: Any, own: Choices) -> Iterator[None]:
    pairs = zip(own, in_force(registry), strict=True)
    with chosen(registry, Choices(*(tuple(dict.fromkeys(a + b)) for a, b in pairs))):
        yield
