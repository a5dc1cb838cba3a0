"""Checks of the OpenCL devices. Each runs in a child process, as a driver may abort or hang."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from _opdock_backends.opencl.backend import how_to_get_opencl
from _opdock_backends.opencl.kernels import caveats_of
from opdock._base.errors import DeviceError
from .finding import Finding

_TIMEOUT_SECONDS = 120
# The loader skips a driver in silence, unless OCL_ICD_DEBUG asks it to speak.
_LOADER_LINE = re.compile(r"^(ocl-icd\(|  => ).*", re.MULTILINE)
_LOADER_ERROR = re.compile(r"error while dlopening the IDL: '(.*)',|(Missing symbols in ICD)")
_DRIVER_REMEDY = (
    "Update or reinstall the OpenCL driver; PoCL also needs a linker (ld) and a cache folder that "
    'it can write to. device="cpu" works without it.'
)


def _ask(*arguments: str) -> tuple[Any, str]:
    """What `probe` answers and prints. Its caches are cold, or they would hide a failing build."""
    with tempfile.TemporaryDirectory(prefix="opdock-") as folder:
        answer = Path(folder, "answer.json")
        environment = {
            "OPDOCK_CACHE_DIR": folder,
            "POCL_KERNEL_CACHE": "0",
            "OCL_ICD_DEBUG": "7",
            "CUDA_CACHE_DISABLE": "1",
            "PYTHONPATH": os.pathsep.join(sys.path),
        }
        try:
            child = subprocess.run(
                [sys.executable, "-P", "-m", f"{__package__}.probe", answer, *arguments],
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=_TIMEOUT_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise DeviceError(f"the driver gave no answer in {_TIMEOUT_SECONDS} seconds") from None
        output = child.stdout.decode(errors="replace")
        if child.returncode == 0 and answer.exists():
            return json.loads(answer.read_bytes()), output
    code = child.returncode
    ending = f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with {code}"
    last_words = _LOADER_LINE.sub("", output).strip().splitlines()[-1:]
    raise DeviceError(": ".join([f"the process that tried it {ending}", *last_words]))


def check_devices() -> Iterator[Finding]:
    try:
        devices, output = _ask()
    except (DeviceError, OSError) as error:
        remedy = "Reinstall pyopencl, or update or remove the OpenCL driver at fault."
        yield Finding("opencl", "fault", f"cannot list the devices: {error}", remedy)
        return
    errors = dict.fromkeys(map("".join, _LOADER_ERROR.findall(output)))
    for message in errors:
        remedy = "Reinstall that driver, or remove its .icd file from the folder OpenCL/vendors."
        yield Finding("opencl", "fault", f"a registered driver does not load: {message}", remedy)
    if not (devices or errors):
        remedy = how_to_get_opencl()
        yield Finding("opencl", "note", "there is no OpenCL device; the CPU needs none", remedy)
    for device in devices:
        yield from _check_device(device)


def _check_device(device: dict[str, Any]) -> Iterator[Finding]:
    name, label = device["name"], f"{device['model']} ({device['driver']})"
    try:
        fault, _ = _ask(name)
    except (DeviceError, OSError) as error:
        fault = str(error)
    if fault:
        yield Finding(name, "fault", f"{label} cannot run a kernel: {fault}", _DRIVER_REMEDY)
    else:
        yield Finding(name, "ok", f"{label} builds and runs a kernel")
    for caveat in caveats_of(device["features"], divides=False):
        yield Finding(name, "note", f"it {caveat}", 'Use device="cpu" where those bits matter.')
    if "cl_khr_fp64" not in device["features"]:
        yield Finding(name, "note", "it lacks cl_khr_fp64", 'Use device="cpu" for float64.')
