"""The opdock-lock format: the plugins that a program was tested with."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import attrs

from _opdock_backends.json_file import read_json
from opdock._base import settings
from opdock._base.errors import PluginError, ValidationError
from opdock._base.version import VERSION
from opdock._select import discovery
from opdock._select.catalog import Catalog, Plugin, assemble
from opdock._select.discovery import Candidate
from opdock._select.explanation import printable
from opdock._select.loading import load
from . import plugin_files

FORMAT, NEWEST = "opdock-lock", 1
_RENEW = "test again and write a new lock with `opdock lock -o FILE`"


class Entry(NamedTuple):
    name: str
    distribution: str
    version: str
    digest: str


def _identity(plugin: Candidate | Entry) -> tuple[str, str]:
    return plugin.name.lower(), discovery.normalized(plugin.distribution or "")


def _label(plugin: Candidate | Entry) -> str:
    return f"the plugin {plugin.name} ({plugin.distribution})"


def _entry_of(candidate: Candidate) -> Entry:
    try:
        if candidate.point is None:
            raise ValueError("its entry point is damaged")
        digest = plugin_files.digest(candidate.point, candidate.bundled)
    except (OSError, ValueError, ImportError) as error:
        raise PluginError(f"the files of {_label(candidate)} cannot be read: {error}") from None
    return Entry(candidate.name, candidate.distribution or "", candidate.version or "", digest)


def text_for(catalog: Catalog) -> str:
    """A bundled plugin whose operators are all taken still has its claims, so it is listed."""
    ordered = sorted(catalog.outcomes, key=_identity)
    unused = (each for each in ordered if each not in catalog.admitted)
    document = {
        "format": FORMAT,
        "version": NEWEST,
        "opdock": VERSION,
        "plugins": [_entry_of(each)._asdict() for each in ordered if each in catalog.admitted],
        "unused": [{"name": each.name, "distribution": each.distribution} for each in unused],
    }
    return json.dumps(document, indent=2) + "\n"


@attrs.frozen
class Lock:
    path: Path
    opdock: str
    plugins: Mapping[tuple[str, str], Entry]
    unused: frozenset[tuple[str, str]]
    """Those that were installed but set aside. Finding them is no difference."""

    def _mismatches(self, candidates: Sequence[Candidate]) -> Iterator[str]:
        is_same_release = self.opdock == VERSION
        if not is_same_release:
            yield f"opdock is {VERSION}, but the lock has {self.opdock}"
        installed = {_identity(each): each for each in candidates}
        for identity, entry in self.plugins.items():
            if (found := installed.get(identity)) is None:
                yield f"{_label(entry)} is not installed, but the lock has {entry.version}"
            elif found.bundled and not is_same_release:
                continue
            elif (found.version or "") != entry.version:
                yield f"{_label(entry)} is {found.version}, but the lock has {entry.version}"
            else:
                try:
                    if _entry_of(found).digest != entry.digest:
                        yield f"{_label(entry)} has other files than the lock's {entry.version}"
                except PluginError as error:
                    yield str(error)

    def _absences(self, outcomes: Mapping[Candidate, Plugin]) -> Iterator[str]:
        states = {"failed": "has failed", "disabled": "is disabled"}
        for each, outcome in outcomes.items():
            if _identity(each) in self.plugins and outcome.status in states:
                yield f"{_label(each)} {states[outcome.status]}: {str(outcome.reason).rstrip('.')}"

    def _refuse(self, faults: Iterator[str]) -> None:
        if lines := [f"  {printable(each)}." for each in faults]:
            start = f"this installation differs from the lock {self.path}:"
            raise PluginError("\n".join([start, *lines, f"Restore what it lists, or {_RENEW}."]))

    def _unlisted(self, candidates: Sequence[Candidate]) -> dict[Candidate, str]:
        others = (each for each in candidates if _identity(each) not in self.plugins)
        return dict.fromkeys(others, f"the lock {self.path} does not list it.")

    def verify(self, candidates: Sequence[Candidate]) -> dict[Candidate, str]:
        self._refuse(self._mismatches(candidates))
        return self._unlisted(candidates)

    def require_loaded(self, outcomes: Mapping[Candidate, Plugin]) -> None:
        self._refuse(self._absences(outcomes))

    def differences(self) -> list[str]:
        """From what is installed. Plugins are imported only if all that it lists are unchanged."""
        candidates, disabled = discovery.installed(), settings.names("OPDOCK_DISABLE_PLUGINS")
        found, unlisted = list(self._mismatches(candidates)), self._unlisted(candidates)

        def barred(candidate: Candidate) -> str | None:
            is_named = candidate.name.lower() in disabled
            return "OPDOCK_DISABLE_PLUGINS names it." if is_named else unlisted.get(candidate)

        found = found or list(self._absences(assemble(candidates, barred, load).outcomes))
        new = (x for x in unlisted if _identity(x) not in self.unused)
        return found + [
            f"{_label(each)} is installed, but the lock does not list it" for each in new
        ]


def _entries(path: Path, records: Any, fields: Sequence[str]) -> dict[tuple[str, str], Entry]:
    if not isinstance(records, list) or not all(isinstance(each, dict) for each in records):
        raise ValidationError(f'{path} needs a list of objects under "unused".')
    found: dict[tuple[str, str], Entry] = {}
    for number, record in enumerate(records, 1):
        for name in (each for each in fields if not isinstance(record.get(each), str)):
            raise ValidationError(f'in {path}, plugin number {number} needs a text as "{name}".')
        entry = Entry(*(record[each].strip() if each in fields else "" for each in Entry._fields))
        if found.setdefault(_identity(entry), entry) is not entry:
            raise ValidationError(f"{path} lists {printable(_label(entry))} twice.")
    return found


def read(file: str | os.PathLike[str]) -> Lock:
    """Whatever is wrong with it is an error, and never means that there is no lock."""
    if not isinstance(file, str | os.PathLike):
        raise PluginError(f"a lock is the path of a file, but got {file!r}.")
    path = Path(os.path.expanduser(file))
    try:
        document = read_json(path, FORMAT, NEWEST, "plugins")
        if not isinstance(version := document.get("opdock"), str):
            raise ValidationError(f'{path} needs a text as "opdock", such as "{VERSION}".')
        plugins = _entries(path, document["plugins"], Entry._fields)
        unused = _entries(path, document.get("unused", []), Entry._fields[:2])
    except ValidationError as error:
        remedy = "" if "Upgrade opdock" in str(error) else f" Restore the file, or {_RENEW}."
        raise PluginError(f"the lock cannot be used: {error}{remedy}") from None
    return Lock(path, version.strip(), plugins, frozenset(unused))
