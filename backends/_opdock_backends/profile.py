"""Device profiles: what `opdock devices --json` writes, for queries about another machine."""

from __future__ import annotations

import re
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from opdock._base.errors import ValidationError
from opdock._values.device import HOST, KINDS, Device
from opdock._values.devices import families
from .json_file import read_json

FORMAT = "opdock-profile"
VERSION = 1

_TEXT_FIELDS = ("name", "kind", "vendor", "model", "driver")


def to_document(devices: Iterable[Device]) -> dict[str, Any]:
    records = [
        {**{field: getattr(each, field) for field in _TEXT_FIELDS}, "features": list(each.features)}
        for each in devices
    ]
    return {"format": FORMAT, "version": VERSION, "devices": records}


def read(profile: str | PathLike[str]) -> list[Device]:
    if not isinstance(profile, str | PathLike):
        raise ValidationError(f"profile is the path of a file, but got {type(profile).__name__}.")
    path = Path(profile).expanduser()
    records = read_json(path, FORMAT, VERSION, "devices")["devices"]
    devices = [_device(record, path) for record in records]
    names = [device.name for device in devices]
    if not names or len(set(names)) < len(names):
        raise ValidationError(
            f"{path} needs one or more devices of distinct names, but has {names}."
        )
    return devices


def _device(record: dict[str, Any], path: Path) -> Device:
    def refuse(field: str, expected: str) -> ValidationError:
        found = repr(record.get(field))[:80]
        return ValidationError(f'{path}: a device\'s "{field}" is {expected}, but got {found}.')

    for field in _TEXT_FIELDS:
        if not isinstance(record.get(field, ""), str):
            raise refuse(field, "text")
    name, kind, vendor, model, driver = (record.get(field, "").strip() for field in _TEXT_FIELDS)
    features = record.get("features")
    if not re.fullmatch(rf"{HOST}|({'|'.join(families())}):[0-9]+", name.lower()):
        raise refuse("name", " or ".join([f'"{HOST}"', *(f'"{each}:N"' for each in families())]))
    if kind.lower() not in KINDS:
        raise refuse("kind", f"one of {', '.join(KINDS)}")
    if not isinstance(features, list) or not all(isinstance(each, str) for each in features):
        raise refuse("features", "a list of names")
    features = [each.strip().lower() if name.lower() == HOST else each.strip() for each in features]
    return Device(name.lower(), kind.lower(), vendor, model, features, driver, remote=True)
