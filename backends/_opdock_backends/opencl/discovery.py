"""The OpenCL devices of this machine, and a session on each."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

import numpy as np
import pyopencl as cl

from opdock._base import settings
from opdock._base.errors import DeviceError
from opdock._base.locks import ForkSafeLock
from opdock._values.device import Device
from ..native._runtime import in_default_float_mode
from . import fork, pocl
from .session import Session
from .session import _sessions as _every_session

_lock = ForkSafeLock()
_found: dict[Device, Any] | None = None
_sessions: dict[Device, Session] = {}


def describe(name: str, handle: Any) -> Device:
    kinds = {cl.device_type.GPU: "gpu", cl.device_type.CPU: "cpu"}
    kind = next((word for bit, word in kinds.items() if handle.type & bit), "accelerator")
    features = sorted(handle.extensions.split())
    if handle.single_fp_config & cl.device_fp_config.DENORM:
        features.append("denormals")
    # Named for the fault, since profiles that were saved without this feature must not show it.
    if not handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT:
        features.append("inexact_division")
    driver = f"{handle.platform.name.strip()} {handle.driver_version.strip()}"
    return Device(name, kind, handle.vendor.strip(), handle.name.strip(), features, driver)


@pocl.usable_folder()
def _list_devices() -> dict[Device, Any]:
    found: dict[Device, Any] = {}
    try:
        platforms = cl.get_platforms()
    except cl.Error as error:
        settings.log.info("no OpenCL platform: %s", error)
        return found
    for platform in platforms:
        try:
            pocl.require_room_to_start(platform)
            for handle in platform.get_devices():
                found[describe(f"opencl:{len(found)}", handle)] = handle
        except (cl.Error, DeviceError) as error:
            settings.log.info("an OpenCL platform lists no devices: %s", error)
    return found


def handles() -> dict[Device, Any]:
    """PyOpenCL's device for each of ours."""
    global _found
    with _lock:
        if _found is None:
            # A driver's threads inherit the floating-point mode of the thread that starts them.
            _found = {} if fork.inherited else in_default_float_mode(_list_devices)
        return _found


def session_of(device: Device) -> Session:
    fork.refuse_if_inherited()
    with _lock:
        if device not in _sessions:
            if device not in handles():
                raise DeviceError(f"this machine has no {device.name} that is a {device.model}.")
            if not handles()[device].endian_little:
                raise DeviceError(f'{device} ({device.model}) is big-endian; use device="cpu".')
            try:
                context = in_default_float_mode(cl.Context, [handles()[device]])
                _sessions[device] = Session(device, cl.CommandQueue(context), device.kind == "gpu")
            except cl.Error as error:
                raise DeviceError(f"cannot open {device} ({device.model}): {error}") from None
        return _sessions[device]


def synchronize(device: Device) -> None:
    """Wait for the device's queues: opdock's own, and those of callers' arrays."""
    for session in list(_every_session):
        if session.device == device:
            session.synchronize()


@functools.cache
def fault_of(device: Device) -> str | None:
    """Why the device cannot build and run a small kernel, or None if it can."""
    probe = np.arange(67, dtype=np.uint32)
    try:
        copied = session_of(device).upload(probe)[::-1].numpy()
    except DeviceError as error:
        return str(error)
    return None if np.array_equal(copied, probe[::-1]) else f"{device} computes wrong results."


@fork.at_exit.append
def _finish_queued_work() -> None:
    """A driver that is still compiling or running when the process unloads it may crash."""
    for session in list(_every_session):  # on callers' queues too
        with contextlib.suppress(DeviceError):
            session.synchronize()
