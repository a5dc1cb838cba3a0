"""These tests crash, fork and starve processes, so they run in interpreters of their own."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import opdock as od

HERE = Path(__file__).parent
HANG_SECONDS = 240


class Child:
    """A process in a group of its own, so that whatever it leaves behind can be ended."""

    def __init__(self, command, folder, variables):
        merged = {"OPENBLAS_NUM_THREADS": 1, "PYTHONFAULTHANDLER": 1, **os.environ, **variables}
        merged["PYTHONDONTWRITEBYTECODE"] = None  # compiling would be most of each child's time
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            env={name: str(value) for name, value in merged.items() if value is not None},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )

    def wait(self, status=0):
        try:
            self.output, self.errors = self.process.communicate(timeout=HANG_SECONDS)
        except subprocess.TimeoutExpired:
            self.signal(signal.SIGABRT)  # the fault handler prints every thread's stack
            pytest.fail(f"the process hangs:\n{self.process.communicate()[1]}")
        assert self.process.returncode == status, self.output + self.errors
        return self

    def report(self):
        return json.loads(self.wait().output)

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)


@pytest.fixture
def start(tmp_path):
    """start(*command, VARIABLE=value). A value of None unsets the variable."""
    children = []

    def start(*command, **variables):
        children.append(Child(command, tmp_path, variables))
        return children[-1]

    yield start
    for child in children:
        if child.process.returncode is None:
            child.signal(signal.SIGKILL)
            child.process.communicate()


@pytest.fixture
def apart(start):
    """apart(function, *texts, VARIABLE=value) starts a test module's function in a new process."""

    def apart(function, *arguments, **variables):
        call = "import runpy, sys; runpy.run_path(sys.argv[1])[sys.argv[2]](*sys.argv[3:])"
        where = function.__code__.co_filename, function.__name__
        return start(sys.executable, "-c", call, *where, *map(str, arguments), **variables)

    return apart


@pytest.fixture
def sources(tmp_path):
    """A copy of the offset plugin, which a test may edit."""
    return shutil.copytree(HERE / "offset", tmp_path / "plugin f\u00f6lder")


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def offset(start, sources, cache):
    """offset(device, VARIABLE=value) starts the offset plugin's program, maybe `under` another."""

    def offset(device="cpu", under=(), **variables):
        command = [*under, sys.executable, sources / "offset.py", device]
        return start(*command, **{"OPDOCK_CACHE_DIR": cache, **variables})

    return offset


@pytest.fixture
def unprivileged():
    """A command to run `under`, so that permission bits hold even for root."""
    if os.geteuid():
        return ()
    if not shutil.which("setpriv"):
        lacking("util-linux's setpriv")
    return "setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this machine lacks {what}")


@pytest.fixture
def opencl():
    """The name of the default OpenCL device."""
    if len(od.devices()) == 1:
        lacking("an OpenCL device")
    return od.Tensor.empty(1, "uint8", device="opencl").device.name


@pytest.fixture
def pocl(opencl):
    """The name of PoCL's device, whose limits and faults the environment can set."""
    names = [device.name for device in od.devices() if "Portable Computing" in device.driver]
    return names[0] if names else pytest.skip("this needs PoCL")
