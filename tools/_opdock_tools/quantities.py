"""Counts and durations as people write them."""

from __future__ import annotations

import re

from opdock._base.errors import ValidationError

_UNITS = {"G": 1 << 30, "M": 1 << 20, "K": 1 << 10}


def read_count(text: str) -> int:
    """A positive number such as 1000, 1,000, 1e6, 256K or 1.5M. K is 1,024."""
    plain = re.sub(r"(?<=\d)[,_](?=\d{3}(\D|$))", "", text.strip().upper())
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?(?:E\d{1,2})?) ?([KMG]?)", plain)
    count = float(match[1]) * _UNITS.get(match[2], 1) if match else 0.0
    if count < 1 or not count.is_integer():
        raise ValidationError(
            f"a size is a number of elements, such as 1000, 256K or 16M, but got {text!r}."
        )
    return int(count)


def show_count(count: int) -> str:
    exact = (f"{count // unit}{name}" for name, unit in _UNITS.items() if count % unit == 0)
    return next(exact, f"{count:,}")


def show_microseconds(seconds: float) -> str:
    """Three significant digits at least, without the unit."""
    value = seconds * 1e6
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"
