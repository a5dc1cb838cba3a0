"""Long waits: telling someone at a terminal what one is for, and keeping it out of a record."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

_PATIENCE_SECONDS = 2


class _Accounted(threading.local):
    seconds = 0.0


accounted = _Accounted()
"""The time of this thread that od.record is not to give to a call that is under way."""


@contextlib.contextmanager
def apart() -> Iterator[None]:
    """Accounts for the block's time, once however such blocks nest."""
    before, started = accounted.seconds, time.perf_counter()
    try:
        yield
    finally:
        accounted.seconds = before + time.perf_counter() - started


def _say(text: str) -> None:
    with contextlib.suppress(OSError, ValueError):
        print(f"opdock: {text}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def building(what: str) -> Iterator[None]:
    timer = threading.Timer(_PATIENCE_SECONDS, _say, [f"building {what} ..."])
    timer.daemon = True
    try:
        # There may be no stderr, or a closed one, or no thread to be had.
        with contextlib.suppress(AttributeError, ValueError, RuntimeError):
            if sys.stderr.isatty():
                timer.start()
        with apart():
            yield
    finally:
        timer.cancel()
