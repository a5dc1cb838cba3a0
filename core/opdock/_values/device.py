"""The description of a device."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

import attrs

from .._base.errors import DeviceError
from . import providers

HOST = "cpu"
KINDS = ("cpu", "gpu", "accelerator")


def _as_features(features: Iterable[str]) -> tuple[str, ...]:
    return tuple(features)


@attrs.frozen(cache_hash=True)
class Device:
    """The host's processor ("cpu") or an OpenCL device ("opencl:N").

    `kind` is "cpu", "gpu" or "accelerator". `features` holds ISA levels and processor flags, or
    OpenCL extensions, "denormals" and "inexact_division". A `remote` device comes from a profile:
    it answers queries and runs nothing.
    """

    name: str
    kind: str
    vendor: str
    model: str
    features: tuple[str, ...] = attrs.field(converter=_as_features, repr=False)
    driver: str = attrs.field(default="", repr=False)
    remote: bool = attrs.field(default=False, repr=False)

    @property
    def is_host(self) -> bool:
        return self.name == HOST

    def synchronize(self) -> None:
        """Wait until every call that was made on this device has finished."""
        if self.remote:
            raise DeviceError(f"{self.name} comes from a profile, so nothing runs on it.")
        providers.backends[backend_name(self)].synchronize(self)

    def __str__(self) -> str:
        return self.name


DeviceLike: TypeAlias = str | Device


def backend_name(device: Device) -> str:
    """Of the back end that has the device."""
    family = None if device.is_host else device.name.partition(":")[0]
    return next(name for name, each in providers.backends.items() if each.device_family == family)
