import os
import subprocess
import sys
import textwrap

import pytest

import opdock as od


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
