"""Numbers, lists and tuples as people type them on a command line."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Callable
from typing import Any

from opdock._values.info import MAX_AXES

_WORDS = {"none": None, "true": True, "false": False}
_CLOSERS = {"[": "]", "(": ")"}
_TOKEN = re.compile(r"[][(),]|[^][(),\s]+")


def scalar(word: str) -> Any:
    """None, a bool, an int or a float. Raises ValueError for any other word."""
    word = word.replace("\N{MINUS SIGN}", "-").lower()
    if word in _WORDS:
        return _WORDS[word]
    for base in (10, 0):
        try:
            return int(word, base)
        except ValueError:
            continue
    try:
        number = float(word)
    except ValueError:
        raise ValueError(f"{word[:40]!r} is not a number") from None
    if math.isinf(number) and "inf" not in word:
        raise ValueError(f"{word[:40]} is too large for any type")
    return number


def signed_scalar(word: str) -> Any:
    """As `scalar`, for a float type: no int keeps the sign of -0."""
    number = scalar(word)
    return -0.0 if number == 0 and word[0] in "-\N{MINUS SIGN}" else number


def parse(text: str, read_word: Callable[[str], Any] = scalar) -> Any:
    """As in Python, but commas are optional, and items with no brackets around them are a list."""
    if re.fullmatch(r"\s*[-+]?\d{1,3}(,\d{3})*,0\d\d(,\d{3})*(\.\d*)?\s*", text):
        raise ValueError("commas separate items, so write thousands without them")
    items, several = _items(deque(_TOKEN.findall(text)), None, read_word, 0)
    if not items:
        raise ValueError("it is empty")
    return items if several else items[0]


def _items(
    tokens: deque[str], closer: str | None, read_word: Callable[[str], Any], depth: int
) -> tuple[list[Any], bool]:
    """The items up to `closer`, and whether they are more than one item in parentheses."""
    if depth > MAX_AXES + 1:
        raise ValueError(f"it has more than {MAX_AXES} axes")
    items: list[Any] = []
    previous = ","
    while (token := tokens.popleft() if tokens else None) != closer:
        if token is None:
            raise ValueError(f"a {closer!r} is missing")
        if token in _CLOSERS:
            inner, several = _items(tokens, _CLOSERS[token], read_word, depth + 1)
            items.append(inner if token == "[" else tuple(inner) if several else inner[0])
        elif token in _CLOSERS.values() or token == previous == ",":
            raise ValueError(f"a {token!r} is out of place")
        elif token != ",":
            items.append(read_word(token))
        previous = token
    return items, len(items) != 1 or previous == ","
