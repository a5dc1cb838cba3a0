import importlib
import os
import subprocess
import sys
import textwrap

import pytest

import opdock as od
from opdock.plugin import hookimpl

PREAMBLE = """\
import numpy as np
import opdock as od
from opdock.plugin import *

OPDOCK_API = 1

def constant(name, value):
    fill = lambda x: np.full_like(x, value)
    return Elementwise(name, inputs=["x"], dtypes=["float32"], reference=fill)
"""


@pytest.fixture
def python():
    """Runs a script in a new interpreter, with extra variables, and returns what it printed."""

    def run(script, **variables):
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(script)],
            env={**os.environ, **variables},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def opencl():
    if len(od.devices()) == 1:
        pytest.skip("no OpenCL device")
    return "opencl"


@pytest.fixture(params=["cpu", "opencl"])
def device(request):
    return request.param if request.param == "cpu" else request.getfixturevalue("opencl")


@pytest.fixture
def on_path(monkeypatch):
    """Puts a folder first on sys.path, and afterwards forgets what was imported from it."""
    folders = []

    def add(folder):
        folders.append(str(folder))
        monkeypatch.syspath_prepend(folder)

    yield add
    for name, module in list(sys.modules.items()):
        if name.startswith("opdock_") and str(module.__file__).startswith(tuple(folders)):
            del sys.modules[name]


@pytest.fixture
def announce(on_path):
    """Makes a folder look as if pip had installed a plugin there."""

    def write(folder, distribution, entry_point):
        info = folder / f"{distribution.replace('-', '_')}-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.2\n"
        )
        (info / "entry_points.txt").write_text(f"[opdock.plugins]\n{entry_point}\n")
        on_path(folder)
        importlib.invalidate_caches()

    return write


@pytest.fixture
def install(tmp_path, announce):
    """Installs a plugin from its code, ahead of those before it, and returns its folder."""

    def write(name, code, distribution=None):
        distribution = distribution or f"fake-{name}"
        folder, module = tmp_path / distribution, f"opdock_{distribution.replace('-', '_')}"
        folder.mkdir()
        (folder / f"{module}.py").write_text(PREAMBLE + textwrap.dedent(code))
        announce(folder, distribution, f"{name} = {module}")
        return folder

    return write


@pytest.fixture(scope="session")
def plugin():
    """Makes an object for `register`."""

    def make(operators=(), kernels=(), validate=lambda call: None):
        class Plugin:
            OPDOCK_API = 1
            opdock_operators = hookimpl(lambda self: operators)
            opdock_kernels = hookimpl(lambda self: kernels)
            opdock_validate = hookimpl(lambda self, call: validate(call))

        return Plugin()

    return make


@pytest.fixture(scope="session")
def every_kernel():
    """Gives the options that force each compiled kernel of an operator, on each device."""

    def options(registry, op, dtype):
        found = [
            {"kernel": kernel.name, "device": device}
            for device in registry.devices()
            for kernel in registry.kernels(op, dtype, device)
            if kernel.backend != "numpy"
        ]
        assert found
        return found

    return options
