"""Changing the tuning file, which other processes and other machines' results may share."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import filelock

from _opdock_backends import tuning
from _opdock_backends.atomic import replacing
from _opdock_backends.json_file import read_json
from _opdock_backends.tuning import Configuration
from opdock._base.errors import ValidationError
from .decision import Improvement

_LOCK_SECONDS = 30


def _lock(path: Path) -> filelock.BaseFileLock:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    return filelock.FileLock(f"{path}.lock", timeout=_LOCK_SECONDS)


def _read(path: Path) -> dict[Configuration, dict[str, Any]]:
    try:
        return tuning.read(path)
    except ValidationError as error:
        raise ValidationError(
            f"{error}\nThe file is left as it is. To start afresh, move it away."
        ) from None


def current_values(path: Path) -> dict[Configuration, int]:
    """Refuses a file that `merge` would refuse, so that no time goes into measuring for it."""
    path = path.resolve()
    with _lock(path):
        return {key: record["value"] for key, record in _read(path).items()}


def _document(path: Path) -> dict[str, Any]:
    return read_json(path, tuning.FORMAT, tuning.VERSION, "results") if path.exists() else {}


def merge(path: Path, changes: Mapping[Configuration, Improvement | None]) -> None:
    """Set these results, and drop those given as None. All else in the file stays."""
    path = path.resolve()  # a link to a shared file stays a link
    with _lock(path):
        before = _read(path)
        after = dict(before)
        for key, improvement in changes.items():
            if improvement is None:
                after.pop(key, None)
            else:
                figures = {"value": improvement.value, "speedup": round(improvement.speedup, 3)}
                after[key] = before.get(key, {}) | attrs.asdict(key) | figures
        if after != before:
            own = {"format": tuning.FORMAT, "version": tuning.VERSION, "results": [*after.values()]}
            with replacing(path) as file:
                file.write(f"{json.dumps(_document(path) | own, indent=1)}\n".encode())
