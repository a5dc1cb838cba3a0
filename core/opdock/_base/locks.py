"""A lock that a forked child can take, even if another thread held it at the fork."""

from __future__ import annotations

import os
import threading
import weakref

_locks: weakref.WeakSet[ForkSafeLock] = weakref.WeakSet()


class ForkSafeLock:
    """Re-entrant. Guard only work that is harmless to leave half done and start again."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        _locks.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *exception: object) -> None:
        try:
            self._lock.release()
        except RuntimeError:
            return  # this thread forked while it held the lock, which the child then replaced


def _replace_all() -> None:
    for lock in _locks:
        lock._lock = threading.RLock()


os.register_at_fork(after_in_child=_replace_all)
