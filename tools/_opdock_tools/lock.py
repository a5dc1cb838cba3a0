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
        "digest": plugin_files.own_digest(),
        "plugins": [_entry_of(each)._asdict() for each in ordered if each in catalog.admitted],
        "unused": [{"name": each.name, "distribution": each.distribution} for each in unused],
    }
    return json.dumps(document, indent=2) + "\n"


@attrs.frozen
class Lock:
    path: Path
    opdock: str
    digest: str
    plugins: Mapping[tuple[str, str], Entry]
    unused: frozenset[tuple[str, str]]
    """Those that were installed but set aside. Finding them is no difference."""

    def _mismatches(self, candidates: Sequence[Candidate]) -> Iterator[str]:
        is_same_release = self.opdock == VERSION
        if not is_same_release:
            yield f"opdock is {VERSION}, but the lock has {self.opdock}"
        elif self.digest != plugin_files.own_digest():
            yield f"opdock has other files than the lock's {self.opdock}"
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


def _texts(record: Mapping[str, Any], names: Sequence[str], subject: object) -> list[str]:
    if wrong := [name for name in names if not isinstance(record.get(name), str)]:
        raise ValidationError(f'{subject} needs a text as "{wrong[0]}".')
    return [record[name].strip() for name in names]


def _lock_of(path: Path, document: Mapping[str, Any]) -> Lock:
    plugins: dict[tuple[str, str], Entry] = {}
    for number, record in enumerate(document["plugins"], 1):
        entry = Entry(*_texts(record, Entry._fields, f"in {path}, plugin number {number}"))
        if plugins.setdefault(_identity(entry), entry) is not entry:
            raise ValidationError(f"{path} lists {printable(_label(entry))} twice.")
    records = document.get("unused", [])
    if not isinstance(records, list) or not all(isinstance(each, dict) for each in records):
        raise ValidationError(f'{path} needs a list of objects under "unused".')
    named = (_texts(x, ("name", "distribution"), f"in {path}, each unused plugin") for x in records)
    unused = frozenset(_identity(Entry(name, source, "", "")) for name, source in named)
    version, digest = _texts(document, ("opdock", "digest"), path)
    return Lock(path, version, digest, plugins, unused)


def read(file: str | os.PathLike[str]) -> Lock:
    """Whatever is wrong with it is an error, and never means that there is no lock."""
    if not isinstance(file, str | os.PathLike):
        raise PluginError(f"a lock is the path of a file, but got {file!r}.")
    path = Path(os.path.expanduser(file))
    try:
        return _lock_of(path, read_json(path, FORMAT, NEWEST, "plugins"))
    except ValidationError as error:
        remedy = "" if "Upgrade opdock" in str(error) else f" Restore the file, or {_RENEW}."
        raise PluginError(f"the lock cannot be used: {error}{remedy}") from None
