"""Reading the versioned JSON files that users keep."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from opdock._base.errors import ValidationError

MAX_BYTES = 16 << 20


def _number(text: str) -> int | float:
    """Some tools save every number with a fraction."""
    value = float(text)
    return int(value) if value.is_integer() else value


def read_json(path: Path, kind: str, newest: int, key: str) -> dict[str, Any]:
    """The checked document {"format": kind, "version": N, key: [objects]}."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
        document = json.loads(data, parse_float=_number)  # UTF-8, -16 or -32, with a BOM or none
    except OSError as error:
        raise ValidationError(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValidationError(
            f"{path} is not {error.encoding.upper()} in line {line}. Save it as UTF-8."
        ) from None
    except (ValueError, RecursionError) as error:
        raise ValidationError(f"{path} is not a JSON file of the {kind} format: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != kind:
        raise ValidationError(f'{path} is not in the {kind} format: it lacks "format": "{kind}".')
    version, records = document.get("version"), document.get(key)
    if type(version) is not int or version < 1:
        raise ValidationError(f'{path} needs a "version" such as {newest}, but has {version!r}.')
    if version > newest:
        raise ValidationError(
            f"{path} has version {version} of the {kind} format, but this opdock reads up to "
            f"{newest}. Upgrade opdock."
        )
    if not isinstance(records, list) or not all(isinstance(each, dict) for each in records):
        raise ValidationError(f'{path} needs a list of objects under "{key}".')
    return document
