"""Telling someone at a terminal what a long silence is for."""

from __future__ import annotations

import contextlib
import sys
import threading
from collections.abc import Iterator

_PATIENCE_SECONDS = 2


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
        yield
    finally:
        timer.cancel()
