"""Locks that a forked child can take, even if another thread held them at the fork."""

from __future__ import annotations

import contextlib
import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

Value = TypeVar("Value")

# The holder may in turn be waiting for the thread that forks, so that wait must end.
_MAX_FORK_DELAY_SECONDS = 20

_locks: set[weakref.ref[ForkSafeLock]] = set()
_forking = threading.local()


class ForkSafeLock:
    """Re-entrant. A child gets it unlocked, and may find the guarded work half done.

    For work that cannot be started again, such as an import, `delays_fork` makes a fork wait.
    """

    def __init__(self, delays_fork: bool = False) -> None:
        self._lock = threading.RLock()
        self._delays_fork = delays_fork
        _locks.add(weakref.ref(self, _locks.discard))

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        try:
            self._lock.release()
        except RuntimeError:
            return  # this thread forked while it held the lock, which the child then replaced


class cached_property(functools.cached_property[Value]):
    """Without the lock that Python 3.11 holds for all instances, and that a child would inherit."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        super().__init__(compute)
        self.lock = contextlib.nullcontext()


def _living() -> list[ForkSafeLock]:
    return [lock for reference in _locks.copy() if (lock := reference())]


def _hold_before_fork() -> None:
    _forking.held = []
    for lock in _living():
        if lock._delays_fork and lock._lock.acquire(timeout=_MAX_FORK_DELAY_SECONDS):
            _forking.held.append(lock._lock)


def _release_in_parent() -> None:
    for held in vars(_forking).pop("held", ()):
        held.release()


def _replace_in_child() -> None:
    for lock in _living():
        lock._lock = threading.RLock()


os.register_at_fork(
    before=_hold_before_fork, after_in_parent=_release_in_parent, after_in_child=_replace_in_child
)
