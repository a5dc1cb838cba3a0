"""Writing a file whole or not at all."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


@contextlib.contextmanager
def replacing(path: Path, prefix: str = ".opdock-", mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that takes the place of `path`, and its mode if it exists, once the block succeeds.

    Until then its name is `prefix` and sixteen hexadecimal digits.
    """
    partial = path.with_name(f"{prefix}{os.urandom(8).hex()}")
    try:
        with open(partial, "x+b", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            with contextlib.suppress(OSError):  # a new file, or a file system without modes
                partial.chmod(stat.S_IMODE(path.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()
