"""The environment variables, and the logger."""

from __future__ import annotations

import logging
import os
import re
from pathlib import Path

log = logging.getLogger("opdock")


def text(variable: str) -> str:
    return os.environ.get(variable, "").strip()


def names(variable: str) -> frozenset[str]:
    """A list separated by commas or spaces, in lower case."""
    return frozenset(re.findall(r"[^,\s]+", text(variable).lower()))


def cache_folder() -> Path:
    if chosen := text("OPDOCK_CACHE_DIR"):
        return Path(os.path.abspath(os.path.expanduser(chosen)))
    import platformdirs

    return platformdirs.user_cache_path("opdock")
