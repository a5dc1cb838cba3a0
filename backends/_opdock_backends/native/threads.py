"""The size of the thread pool."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterator

from opdock._base import settings
from opdock._base.errors import ValidationError
from .. import limits
from . import _runtime

_size: int | None = None


def set_num_threads(n: int) -> None:
    """Set how many threads a CPU call may use, the caller's included."""
    global _size
    whole = isinstance(n, numbers.Integral) and not isinstance(n, bool)
    if not whole or not 1 <= n <= _runtime.MAX_THREADS:
        raise ValidationError(
            f"the number of threads is an integer from 1 to {_runtime.MAX_THREADS}, but got {n!r}."
        )
    _runtime.resize_pool(int(n))
    _size = int(n)


def get_num_threads() -> int:
    """How many threads a CPU call may use."""
    if _size is None:
        chosen = settings.text("OPDOCK_NUM_THREADS")
        try:
            set_num_threads(int(chosen or min(limits.usable_processors(), _runtime.MAX_THREADS)))
        except ValueError:
            raise ValidationError(
                f"OPDOCK_NUM_THREADS is an integer from 1 to {_runtime.MAX_THREADS}, but is set "
                f"to {chosen!r}. Correct it, or unset it to use every available CPU."
            ) from None
    assert _size is not None
    return _size


@contextlib.contextmanager
def serial() -> Iterator[None]:
    """Keep this thread's calls off the pool, for a scheduler that fills the cores itself."""
    previous = _runtime.set_serial(True)
    try:
        yield
    finally:
        _runtime.set_serial(previous)
