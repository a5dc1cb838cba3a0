"""The outcome of one check."""

from typing import Literal

import attrs


@attrs.frozen
class Finding:
    name: str
    status: Literal["ok", "note", "fault"]
    """A note is worth knowing, but needs no mending."""
    detail: str
    remedy: str | None = None
