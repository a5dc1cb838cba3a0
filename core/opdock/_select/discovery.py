"""Finding plugins through entry points, without importing them."""

from __future__ import annotations

import importlib.metadata
import re
from collections.abc import Callable
from typing import Any

import attrs

GROUP = "opdock.plugins"
CORE_DISTRIBUTION = "opdock"


@attrs.frozen(eq=False)
class Candidate:
    """A plugin that may be loaded. One registered on a live process has no distribution."""

    name: str
    distribution: str | None
    version: str | None
    load: Callable[[], Any]
    point: importlib.metadata.EntryPoint | None = None

    @property
    def bundled(self) -> bool:
        return self.distribution == CORE_DISTRIBUTION

    @property
    def precedence(self) -> tuple[bool, str, str]:
        """For a contested name: third-party plugins beat bundled ones; ties go alphabetically."""
        return self.bundled, self.name.lower(), self.distribution or ""

    def __str__(self) -> str:
        return f"{self.name} ({self.distribution or 'registered in this process'})"


def _name_and_version(distribution: importlib.metadata.Distribution) -> tuple[str, str | None]:
    """Read directly: Distribution.name parses the whole README inside METADATA, each time."""
    text = distribution.read_text("METADATA") or distribution.read_text("PKG-INFO") or ""
    fields = dict(re.findall(r"^(Name|Version): *(\S+)", text.partition("\n\n")[0], re.MULTILINE))
    return fields.get("Name", "unknown"), fields.get("Version")


def normalized(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()


def _raiser(error: Exception) -> Callable[[], Any]:
    def load() -> Any:
        raise error

    return load


def installed() -> list[Candidate]:
    """One distribution with damaged metadata must not hide the others, so each is read alone."""
    found: list[Candidate] = []
    seen = set()
    for distribution in importlib.metadata.distributions():
        try:
            if f"[{GROUP}]" not in (distribution.read_text("entry_points.txt") or ""):
                continue
            name, version = _name_and_version(distribution)
        except (OSError, ValueError):
            continue
        if normalized(name) in seen:
            continue  # an earlier folder of sys.path has it too, and is the one that imports
        seen.add(normalized(name))
        try:
            points = distribution.entry_points.select(group=GROUP)
            found += [Candidate(each.name, name, version, each.load, each) for each in points]
        except (TypeError, ValueError, AssertionError) as error:
            found.append(Candidate(normalized(name), name, version, _raiser(error)))
    return found
