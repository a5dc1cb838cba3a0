"""The tuner's results: their file format, and looking one up for a plan."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from opdock._base import settings
from opdock._base.errors import ValidationError, warn_once
from opdock._declare.call import Call
from opdock._declare.kernel import Kernel
from opdock._plans.engine import Tuning
from .json_file import read_json

FORMAT = "opdock-tuning"
VERSION = 1

SIZE_CLASSES = {"small": 1 << 16, "medium": 1 << 22, "large": math.inf}
"""Each takes windows of fewer elements than this."""

_MAX_VALUE = 1 << 62
_text = attrs.validators.instance_of(str)


@attrs.frozen
class Configuration:
    """What a result holds for. Nothing in it is particular to one of several like machines."""

    op: str = attrs.field(validator=_text)
    kernel: str = attrs.field(validator=_text)
    dtype: str = attrs.field(validator=_text)
    size_class: str = attrs.field(validator=_text)
    """"any" for a minimum workload, which is itself a size."""
    device: str = attrs.field(validator=_text)
    driver: str = attrs.field(validator=_text)


def configuration_of(kernel: Kernel, call: Call) -> Configuration:
    size = math.prod(call.shape)
    size_class = next(name for name, bound in SIZE_CLASSES.items() if size < bound)
    if kernel.backend != "opencl":
        size_class = "any"
    device = call.device
    return Configuration(call.op, kernel.name, call.dtype, size_class, device.model, device.driver)


def location() -> Path:
    return settings.cache_folder() / "tuning.json"


def read(path: Path) -> dict[Configuration, dict[str, Any]]:
    """Each result's whole record, which has a "value". A missing file holds none."""
    if not path.exists():
        return {}
    results = {}
    for record in read_json(path, FORMAT, VERSION, "results")["results"]:
        try:
            key = Configuration(*(record[field.name] for field in attrs.fields(Configuration)))
            if type(record["value"]) is not int or not 1 <= record["value"] <= _MAX_VALUE:
                raise TypeError
        except (KeyError, TypeError):
            raise ValidationError(
                f"{path} has a damaged result: {json.dumps(record)[:200]}"
            ) from None
        results[key] = record
    return results


def read_values() -> dict[Configuration, int]:
    """What plans use. A file that cannot be read costs speed at most, so it only warns."""
    try:
        return {key: record["value"] for key, record in read(location()).items()}
    except (ValidationError, OSError) as error:
        warn_once(f"ignoring the tuning results: {error}")
        return {}


def lookup(values: Mapping[Configuration, int]) -> Tuning:
    return lambda kernel, call: values.get(configuration_of(kernel, call)) if values else None
