"""`opdock doctor`, in sound and in broken surroundings."""

import shutil

import numpy as np
import pytest

import opdock as od
from _opdock_tools import doctor
from opdock.plugin import Elementwise, native_kernels

needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")

# Stands in for the doctor's child process, which imports sitecustomize first.
FAKE_DRIVER = """
import json, os, signal, sys

answer, *name = sys.argv[1:]
if name == ["opencl:0"]:
    print("the driver's last words", flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
devices = [
    {{"name": f"opencl:{{n}}", "model": "Fake", "driver": "1.0", "features": []}}
    for n in range({count})
]
with open(answer, "w") as file:
    json.dump({{"opencl:1": "cannot build", "opencl:2": None}}[name[0]] if name else devices, file)
os._exit(0)
"""


@pytest.fixture
def examine(cli, monkeypatch):
    """The exit code and the findings of one name, with only the one check run."""

    def run(check, name):
        def findings():
            found = check()
            return [found] if isinstance(found, doctor.Finding) else list(found)

        monkeypatch.setattr(doctor, "examine", findings)
        outcome = cli("doctor", "--json")
        found = [each for each in outcome.json() if each["name"].startswith(name)]
        assert all(each["remedy"] for each in found if each["status"] == "fault")
        return outcome.code, [each["status"] for each in found], str(found)

    return run


@pytest.mark.slow
@needs_compiler
def test_a_sound_machine(cli):
    outcome = cli("doctor")
    assert outcome.code == 0, outcome.out
    passed = [" ".join(line.split()[1:3]) for line in outcome.out.splitlines() if line[:2] == "ok"]
    names = ["compiler", "cache", "tuning", *(f"plugin {each.name}" for each in od.plugins())]
    for name in [*names, *(device.name for device in od.devices())]:
        assert any(line.startswith(name) for line in passed), name
    assert outcome.out.endswith("No faults found.\n")


def test_every_fault_is_reported_in_one_run(cli_process, install):
    site = install("guest", "import absent_module", "opdock-guest")
    (site / "pyopencl.py").write_text("raise ImportError('libOpenCL.so.1 is missing')")
    outcome = cli_process(
        *("doctor", "--json"),
        PYTHONPATH=site,
        OPDOCK_NUM_THREADS="many",
        OPDOCK_DISABLE_ISA="avx3",
        OPDOCK_DISABLE_PLUGINS="flor",
        OPDOCK_NUM_THREAD="2",
    )
    faults = [each for each in outcome.json() if each["status"] == "fault"]
    assert outcome.code == 1
    causes = ["avx3", "flor", "many", "absent_module", "libOpenCL"]
    for cause, fault in zip(causes, faults, strict=True):
        assert cause in fault["detail"]
        assert fault["remedy"]
    assert "Did you mean 'OPDOCK_NUM_THREADS'?" in outcome.out


def test_the_cache(examine, monkeypatch, tmp_path):
    def check(folder):
        monkeypatch.setenv("OPDOCK_CACHE_DIR", str(tmp_path / folder))
        return examine(doctor.host.check_cache, "cache")

    assert check("not/made/yet")[:2] == (0, ["ok"])
    (tmp_path / "file").touch()
    code, _, text = check("file")
    assert code == 1
    assert "cannot write" in text
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o777)
    code, _, text = check("open")
    assert code == 1
    assert "other users" in text


def test_a_damaged_tuning_file(examine, monkeypatch, tmp_path):
    monkeypatch.setenv("OPDOCK_CACHE_DIR", str(tmp_path))
    (tmp_path / "tuning.json").write_text("{")
    code, statuses, text = examine(doctor.host.check_tuning, "tuning")
    assert (code, statuses) == (1, ["fault"])
    assert "tuning.json" in text


@pytest.fixture
def add_unbuilt_kernel(register, tmp_path):
    def add():
        (tmp_path / "guest.c").write_text("#error not finished\n")
        operator = Elementwise("unbuilt", inputs=["x"], dtypes="F32", reference=np.copy)
        register(operator, kernels=native_kernels(operator, tmp_path / "guest.c"))

    return add


@needs_compiler
@pytest.mark.slow
def test_no_compiler_is_a_fault_only_if_something_is_unbuilt(
    examine, monkeypatch, add_unbuilt_kernel
):
    assert examine(doctor.plugins.check_plugins, "plugin")[0] == 0  # which builds all that is there
    monkeypatch.setenv("CC", "absent-compiler")
    assert examine(doctor.plugins.check_compiler, "compiler")[:2] == (0, ["note"])
    add_unbuilt_kernel()
    code, statuses, text = examine(doctor.plugins.check_compiler, "compiler")
    assert (code, statuses) == (1, ["fault"])
    assert "absent-compiler" in text
    assert "unbuilt" in text


@needs_compiler
@pytest.mark.slow
def test_a_plugin_that_does_not_compile(examine, add_unbuilt_kernel):
    add_unbuilt_kernel()
    code, statuses, text = examine(doctor.plugins.check_plugins, "plugin guest")
    assert (code, statuses) == (1, ["fault"])
    assert "not finished" in text


def test_no_opencl_is_a_note(examine, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(FAKE_DRIVER.format(count=0))
    monkeypatch.syspath_prepend(tmp_path)
    assert examine(doctor.opencl.check_devices, "opencl")[:2] == (0, ["note"])


def test_each_device_is_judged_though_a_driver_dies(examine, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(FAKE_DRIVER.format(count=3))
    monkeypatch.syspath_prepend(tmp_path)
    code, statuses, text = examine(doctor.opencl.check_devices, "opencl")
    assert (code, statuses[::3]) == (1, ["fault", "fault", "ok"])
    for phrase in ("was killed", "last words", "cannot build", "denormals", "cl_khr_fp64"):
        assert phrase in text
