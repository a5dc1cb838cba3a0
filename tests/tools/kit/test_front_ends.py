"""`opdock check`, and the kit under pytest."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SUITE = """
import opdock as od
import faulty_kernels
from opdock.plugin import Elementwise
from opdock.testing import conformance_tests, on_every_kernel
import pytest

od.register(faulty_kernels, "owner")
od.register(faulty_kernels.Faulty("crash"), "faulty")
test_crashing = conformance_tests("faulty")
test_sound = conformance_tests("owner", "float32")
test_absent = conformance_tests("ownr")

@on_every_kernel("twice", "F32")
def test_forced(run):
    assert run.configure(od.TensorInfo(3, run.dtype)).kernel == run.kernel

@pytest.fixture
def run():
    return "the user's own"

def test_own_fixture(run, opdock_registry):
    assert run == "the user's own"
    assert "twice" not in dir(opdock_registry.ops)
"""


def python(*arguments, folder=None):
    path = [
        str(Path(__file__).with_name("faulty")),
        str(folder or ""),
        os.environ.get("PYTHONPATH", ""),
    ]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, path))}
    return subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )


def test_a_crash_exits_with_1_after_the_report(add_fault, cli):
    add_fault("crash")
    status, out, _ = cli("check", "faulty", "--device", "cpu")
    assert status == 1
    for part in ("FAILED lengths (float32)", "crashed", "x = np.array([", "FAILED: 1 of 1 kernel."):
        assert part in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["flor"], "Did you mean 'floor'"),
        (["floor", "--dtype", "f4"], "unknown type"),
        (["floor", "--device", "tpu"], "unknown device"),
    ],
)
def test_unknown_names_exit_with_1(cli, arguments, message):
    cli("check", *arguments).refuses(message)


@pytest.mark.slow
def test_a_plugin_that_failed_to_load_exits_with_1(tmp_path):
    metadata = tmp_path / "broken-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: broken\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[opdock.plugins]\nbroken = no_such_module\n")
    for arguments in (["broken"], ["--device", "cpu", "--dtype", "qsymm16"]):
        done = python("-m", "opdock", "check", *arguments, folder=tmp_path)
        assert done.returncode == 1
        assert "the plugin broken failed to load" in done.stdout + done.stderr


def test_on_the_cpu_it_needs_no_pytest_hypothesis_or_pyopencl():
    done = python(
        "-c",
        "import sys; sys.modules.update(pytest=None, hypothesis=None, pyopencl=None)\n"
        "from opdock.testing import *\n"
        "from _opdock_tools.cli import main\n"
        "main(['check', 'floor', '--device', 'cpu', '--dtype', 'F16'])",
    )
    assert done.returncode == 0, done.stderr
    assert "floor.baseline" in done.stdout
    assert "Passed" in done.stdout


def test_a_pytest_run_survives_a_crash(tmp_path):
    (tmp_path / "test_suite.py").write_text(SUITE)
    done = python(
        "-m", "pytest", "--opdock-device", "cpu", "-p", "no:cacheprovider", folder=tmp_path
    )
    assert done.returncode == 1
    for part in ("2 failed, 4 passed", "crashed", "x = np.array([", "Did you mean 'owner'"):
        assert part in done.stdout


def test_the_pytest_plugin_loads_no_plugin_and_no_kit():
    done = python("-c", "import _opdock_tools.kit.pytest_plugin, sys; print(*sys.modules)")
    loaded = done.stdout.split()
    assert [name for name in loaded if name.startswith("_opdock_tools.kit.")] == [
        "_opdock_tools.kit.pytest_plugin"
    ]
    assert not [name for name in loaded if name.startswith(("pyopencl", "opdock._bundled"))]
