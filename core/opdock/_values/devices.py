"""Finding a device by its name, and a session on it."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence

from .._base.errors import DeviceError, ValidationError, suggest
from . import providers
from .backend import Backend, Session
from .device import HOST, Device, DeviceLike, backend_name


def backend_named(name: str) -> Backend:
    backend: Backend = providers.backends[name]
    return backend


@functools.cache
def backend_of(device: Device) -> Backend:
    return backend_named(backend_name(device))


def families() -> list[str]:
    return [each.device_family for each in providers.backends.values() if each.device_family]


def host() -> Device:
    backend: Backend = next(iter(providers.backends.values()))
    return backend.devices()[0]


def local_devices() -> list[Device]:
    return [device for backend in providers.backends.values() for device in backend.devices()]


def session_of(device: Device) -> Session:
    return backend_of(device).session_of(device)


def means(spelling: str, device: Device) -> bool:
    """Whether a name, a family or "gpu" may stand for the device."""
    kind = ["gpu"] if device.kind == "gpu" and not device.is_host else []
    return spelling.strip().lower() in (device.name, device.name.partition(":")[0], *kind)


def find(device: DeviceLike, among: Sequence[Device] | None = None) -> Device:
    """The device that `device` means, on this machine or `among` those of a profile."""
    if isinstance(device, Device):
        if among is None and device.remote:
            return device
        # It may have been pickled on a richer machine, whose instructions would crash this one.
        device = device.name
    spelling = device.strip().lower() if isinstance(device, str) else ""
    if spelling == HOST and among is None:
        return host()
    if not re.fullmatch(rf"{HOST}|gpu|({'|'.join(families())})(:[0-9]{{1,9}})?", spelling):
        valid = [HOST, "gpu", *(name for each in families() for name in (each, f"{each}:0"))]
        raise ValidationError(f"unknown device {device!r}. {suggest(device, valid)}")

    known = local_devices() if among is None else among
    matches = sorted((x for x in known if means(spelling, x)), key=lambda x: x.kind != "gpu")
    if not matches:
        remedies = [each.remedy() for each in providers.backends.values() if among is None]
        listed = ", ".join(f"{each.name} ({each.model})" for each in known)
        where = "this machine" if among is None else "the profile"
        problem = f"there is no device {spelling!r}; {where} has {listed}."
        raise DeviceError(" ".join([problem, *filter(None, remedies)]))
    if len(matches) > 1 and among is None:
        return next((x for x in matches if not backend_of(x).fault_of(x)), matches[0])
    return matches[0]


def find_local(device: DeviceLike) -> Device:
    """As `find`, for a device that is to run something."""
    found = find(device)
    if found.remote:
        raise DeviceError(
            f"{found.name} ({found.model}) comes from a profile: it answers which, explain and "
            "kernels, but runs nothing. Use a device of od.devices()."
        )
    return found
