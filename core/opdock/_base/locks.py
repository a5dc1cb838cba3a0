"""Locks that a forked child can take, even if another thread held them at the fork."""

from __future__ import annotations

import contextlib
import functools
import operator
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, TypeVar

from .errors import is_own_module

Value = TypeVar("Value")

# Another thread may in turn be waiting for this one, so every wait for it must end.
_MAX_WAIT_SECONDS = 20

_locks: set[weakref.ref[ForkSafeLock]] = set()
_forking = threading.local()


class ForkSafeLock:
    """Re-entrant. A child gets it unlocked, and may find the guarded work half done.

    For work that cannot be started again, `delays_fork` makes a fork wait.
    """

    def __init__(self, delays_fork: bool = False) -> None:
        self._lock = threading.RLock()
        self._delays_fork = delays_fork
        _locks.add(weakref.ref(self, _locks.discard))

    # `with` gets the lock's own C methods. In a Python method, Ctrl-C could land between taking the
    # lock and entering the block, and leave it held for good.
    __enter__: Any = property(operator.attrgetter("_lock.__enter__"))
    __exit__: Any = property(operator.attrgetter("_lock.__exit__"))


class cached_property(functools.cached_property[Value]):
    """Without the lock that Python 3.11 holds for all instances, and that a child would inherit."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        super().__init__(compute)
        self.lock = contextlib.nullcontext()


def wait_for_threads(busy: Callable[[list[str]], bool]) -> None:
    """Wait until no other thread is `busy`, judged by the modules on its stack, innermost first."""
    own, deadline = threading.get_ident(), time.monotonic() + _MAX_WAIT_SECONDS
    while time.monotonic() < deadline and any(
        busy(list(_modules(top))) for thread, top in sys._current_frames().items() if thread != own
    ):
        time.sleep(0.001)


def _modules(frame: FrameType | None) -> Iterator[str]:
    while frame:
        yield str(frame.f_globals.get("__name__"))
        frame = frame.f_back


def _imports_for_us(stack: list[str]) -> bool:
    """We import late. A child would wait forever for a module that a lost thread was importing."""
    importing = "importlib._bootstrap"
    callers = stack[stack.index(importing) :] if importing in stack else []
    return any(map(is_own_module, callers))


def _living() -> list[ForkSafeLock]:
    return [lock for reference in _locks.copy() if (lock := reference())]


def _hold_before_fork() -> None:
    _forking.held = []
    for lock in _living():
        if lock._delays_fork and lock._lock.acquire(timeout=_MAX_WAIT_SECONDS):
            _forking.held.append(lock._lock)
    wait_for_threads(_imports_for_us)


def _release_in_parent() -> None:
    for held in vars(_forking).pop("held", ()):
        held.release()


def _replace_in_child() -> None:
    for lock in _living():
        lock._lock = threading.RLock()


os.register_at_fork(
    before=_hold_before_fork, after_in_parent=_release_in_parent, after_in_child=_replace_in_child
)
