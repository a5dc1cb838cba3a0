"""The plugins of one registry, as they are installed, registered and set aside."""

from __future__ import annotations

import copy
import re
from types import ModuleType
from typing import Any

from .._base import settings
from .._base.errors import PluginError, suggest, warn, warn_once
from .._values import providers
from . import discovery, loading
from .catalog import Catalog, assemble
from .discovery import Candidate


def _default_name(plugin: Any) -> str:
    name = str(getattr(plugin, "__name__", type(plugin).__name__)).rpartition(".")[2]
    return name.removeprefix("opdock_") if isinstance(plugin, ModuleType) else name.lower()


class PluginSet:
    """Not thread-safe: the registry holds its lock around every method."""

    def __init__(self, lock: providers.Lock | None) -> None:
        self._candidates, self._lock = discovery.installed(), lock
        self._unlisted = lock.verify(self._candidates) if lock else {}
        self._loaded: dict[Candidate, loading.Contribution | str] = {}
        self._reported: set[Candidate] = set()
        named = settings.names("OPDOCK_DISABLE_PLUGINS")
        self._disabled = dict.fromkeys(named, "OPDOCK_DISABLE_PLUGINS names it.")
        known = [each.name.lower() for each in self._candidates]
        for name in sorted(named - set(known)):
            warn_once(f"OPDOCK_DISABLE_PLUGINS names no plugin {name!r}. {suggest(name, known)}")

    def draft(self) -> PluginSet:
        """A copy to edit, so that an edit that fails or is interrupted leaves this set alone."""
        draft = copy.copy(self)
        draft._loaded = dict(self._loaded)
        return draft

    def _load(self, candidate: Candidate) -> loading.Contribution | str:
        if candidate not in self._loaded:
            self._loaded[candidate] = loading.load(candidate)
        return self._loaded[candidate]

    def catalog(self) -> Catalog:
        catalog = self._assemble(self._candidates, self._disabled)
        if self._lock:
            self._lock.require_loaded(catalog.outcomes)
        return catalog

    def _assemble(self, candidates: list[Candidate], disabled: dict[str, str]) -> Catalog:
        def barred(candidate: Candidate) -> str | None:
            return self._unlisted.get(candidate) or disabled.get(candidate.name.lower())

        return assemble(candidates, barred, self._load)

    def report(self, catalog: Catalog) -> None:
        """Warn, once, of each plugin that is set aside. Shadowing a bundled one is no fault."""
        for candidate, outcome in catalog.outcomes.items():
            clash = outcome.status == "shadowed" and not candidate.bundled
            if (clash or outcome.status == "failed") and candidate not in self._reported:
                self._reported.add(candidate)
                warn(f"the plugin {candidate} is set aside: {outcome.reason}")

    def add(self, plugin: Any, name: str | None) -> None:
        """Add a plugin, or raise."""
        name = _default_name(plugin) if name is None else name
        if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
            raise PluginError(f"{name!r} cannot name a plugin. Use letters, digits, _ and -.")
        version = getattr(plugin, "__version__", None)
        candidate = Candidate(name, None, version and str(version), lambda: plugin)
        disabled = {key: why for key, why in self._disabled.items() if key != name.lower()}
        before = self.catalog().outcomes
        candidates = [
            each
            for each in self._candidates
            if each.name.lower() != name.lower() or before[each].status != "disabled"
        ]
        after = self._assemble([*candidates, candidate], disabled).outcomes
        for each, outcome in after.items():
            was_loaded = each is candidate or before[each].status == "loaded"
            if was_loaded and outcome.status != "loaded" and not each.bundled:
                reason = re.sub(r"(, and|; the first) is used", "", str(outcome.reason))
                raise PluginError(f"cannot register the plugin {candidate}: {reason}")
        self._candidates, self._disabled = [*candidates, candidate], disabled

    def remove(self, name: str) -> None:
        """Drop the plugin that holds a name; what it shadowed comes back."""
        outcomes = self.catalog().outcomes
        held = [each for each in outcomes if outcomes[each].status != "disabled"]
        named = [each for each in held if each.name.lower() == str(name).lower()]
        if not named:
            hint = suggest(name, [each.name for each in held])
            raise PluginError(f"there is no plugin {name!r} to unregister. {hint}")
        leaving = min(named, key=lambda each: outcomes[each].status != "loaded")
        self._candidates = [each for each in self._candidates if each is not leaving]
        self._loaded.pop(leaving, None)

    def set_aside(self, candidate: Candidate, reason: str) -> None:
        self._loaded[candidate] = reason
