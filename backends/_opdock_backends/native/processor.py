"""The host's processor as a Device."""

from __future__ import annotations

import functools

from opdock._base import settings
from opdock._base.errors import ValidationError, suggest
from opdock._values.device import Device
from . import _runtime, isa

_VENDORS = {"GenuineIntel": "Intel", "AuthenticAMD": "AMD"}


def masked_levels() -> frozenset[str]:
    return _masked(settings.text("OPDOCK_DISABLE_ISA"))


@functools.cache
def _masked(_setting: str) -> frozenset[str]:
    named = settings.names("OPDOCK_DISABLE_ISA")
    for name in sorted(named - set(isa.LEVELS)):
        raise ValidationError(
            f"OPDOCK_DISABLE_ISA names the unknown level {name!r}. {suggest(name, isa.LEVELS)}"
        )
    return frozenset(name for name in isa.LEVELS if named.intersection(isa.lineage(name)))


@functools.cache
def supported_levels() -> tuple[str, ...]:
    flags = set(_runtime.describe_processor()[2])
    return tuple(
        name
        for name in isa.LEVELS
        if all(flags.issuperset(isa.LEVELS[level].needs) for level in isa.lineage(name))
    )


def host() -> Device:
    return _describe(masked_levels())


@functools.cache
def _describe(masked: frozenset[str]) -> Device:
    raw_vendor, raw_model, flags = _runtime.describe_processor()
    vendor, model = (text.decode(errors="replace").strip() for text in (raw_vendor, raw_model))
    levels = [name for name in supported_levels() if name not in masked]
    hidden = {flag for name in masked for flag in isa.LEVELS[name].needs} | set(isa.LEVELS)
    features = [*levels, *(flag for flag in flags if flag not in hidden)]
    return Device("cpu", "cpu", _VENDORS.get(vendor, vendor), model or isa.machine(), features)
