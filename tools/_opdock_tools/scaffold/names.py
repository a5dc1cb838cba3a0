"""Which names a new plugin may have."""

from __future__ import annotations

import keyword
import re

from opdock._api.registry import Registry
from opdock._base.errors import ValidationError

MAX_LENGTH = 64


def _folded(name: str) -> str:
    """As pip compares the names of projects."""
    return re.sub(r"[-_.]+", "-", name).lower()


def _fault(name: str, registry: Registry) -> str | None:
    if len(name) > MAX_LENGTH:
        return f"it is longer than {MAX_LENGTH} characters"
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        return "a name is an identifier of ASCII letters, digits and _ that starts with a letter"
    if name.endswith("_"):
        return "pip takes no project whose name ends with _"
    if name.lower() in map(str.lower, keyword.kwlist):
        return "it is a Python keyword"
    for plugin in registry.plugins():
        if _folded(name) == _folded(plugin.name):
            return f"it is taken by the plugin {plugin.name} ({plugin.distribution})"
        if _folded(f"opdock-{name}") == _folded(plugin.distribution or ""):
            return f"it is taken by the installed project {plugin.distribution}"
    for operator in registry.operators():
        if name.lower() == operator.name.lower():
            return f"it is taken by the operator {operator.name} of the plugin {operator.plugin}"
    return None


def check_free(name: str, registry: Registry) -> None:
    """The name serves for a project, a package, a plugin and an operator, so it must suit all."""
    if fault := _fault(name, registry):
        shown = name if len(name) <= MAX_LENGTH else f"{name[:MAX_LENGTH]}..."
        raise ValidationError(f"{shown!r} cannot name a new plugin: {fault}. Choose another name.")
