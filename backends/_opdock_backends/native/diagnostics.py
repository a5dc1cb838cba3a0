"""A compiler's log, with each fault once, though a source is compiled for many types and levels."""

from __future__ import annotations

import re
from collections.abc import Iterable

_PLACE = re.compile(r"^(.+?:\d+:\d+): (?:fatal error|error|warning|note): ", re.MULTILINE)
_INCLUDED = re.compile(r"^(?:In file included| +) from .*:\d+[:,]\n", re.MULTILINE)
# GCC names the function first, and with it the type.
_DIAGNOSTIC = re.compile(
    r"^(?:(?:.+: )?(?:In function|At top level).*\n(?: +inlined from .*\n)*)?"
    r".+?:\d+:\d+: (?:fatal error|error|warning): ",
    re.MULTILINE,
)
_SUMMARY = re.compile(r"^(?:\d+ (?:warning|error).* generated\.|cc1: some warnings .*)$", re.M)


def identity(text: str) -> frozenset[str]:
    """The places that it points at. The words around them change with the type."""
    return frozenset(_PLACE.findall(text) or [text])


def distinct(texts: Iterable[str]) -> list[str]:
    """Without those that point at no new place, unless an error follows a warning there."""
    seen: set[tuple[str, bool]] = set()
    kept = []
    for text in texts:
        places = {(place, "error: " in text) for place in identity(text)}
        if not places <= seen:
            kept.append(text)
        seen |= places
    return kept


def split(log: str) -> list[str]:
    """Each error or warning with its notes, once. Other output, such as a linker's, stays."""
    log = _SUMMARY.sub("", _INCLUDED.sub("", f"{log}\n"))
    starts = [0, *(match.start() for match in _DIAGNOSTIC.finditer(log))]
    texts = (log[a:b].strip() for a, b in zip(starts, [*starts[1:], None], strict=True))
    found = distinct(filter(None, texts))
    # GCC drops a statement with an error, and then misses the `return` in it.
    causes = [text for text in found if "[-Werror=return-type]" not in text]
    return causes if any("error: " in text for text in causes) else found
