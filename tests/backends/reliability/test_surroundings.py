"""Each missing or broken thing gives a working CPU or a clear error, and the next call works."""

import json
import logging
import logging.handlers
import os
import resource
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import attrs
import numpy as np
import pytest

import opdock as od

pytestmark = pytest.mark.slow

X = np.arange(1001, dtype=np.float32) + 0.5


def floor_works(device="cpu"):
    assert np.array_equal(od.ops.floor(X, device=device), X - 0.5)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"PATH": "/nowhere", "CC": None}, "there is no C compiler"),
        ({"CC": "no-such-compiler"}, "'no-such-compiler', which is not a program"),
        ({"CC": "'cc"}, "which is not a program"),
        ({"CC": "false"}, "does not work"),
        ({"CC": "true"}, "does not work"),
    ],
)
def test_without_a_compiler_numpy_serves_with_one_warning(offset, variables, cause):
    report = offset(**variables).report()
    assert (report["added"], report["backend"]) == (1, "numpy")
    (warning,) = report["warnings"]
    assert cause in warning
    assert cause in report["explanation"]


def test_what_was_built_serves_after_the_compiler_is_gone(offset):
    offset().wait()
    for variables in ({"PATH": "/nowhere", "CC": None}, {"CC": "false"}):
        report = offset(**variables).report()
        assert (report["added"], report["backend"], report["warnings"]) == (1, "native", [])


def without_a_platform():
    import pyopencl

    os.environ["PYOPENCL_HOME"] = os.getcwd()  # where its loader looks for embedded drivers
    with pytest.raises(pyopencl.Error, match="PLATFORM_NOT_FOUND"):
        pyopencl.get_platforms()
    without_a_device()


def without_a_device():
    assert [device.name for device in od.devices()] == ["cpu"]
    for name in ("opencl", "gpu", "opencl:0"):
        with pytest.raises(od.DeviceError, match=r"there is no device.*Install"):
            floor_works(name)
    floor_works()


def test_no_opencl_platform(apart, tmp_path):
    apart(without_a_platform, OCL_ICD_VENDORS=tmp_path, OCL_ICD_FILENAMES=None).wait()


def test_a_platform_without_devices(apart, tmp_path):
    variables = {"OCL_ICD_VENDORS": tmp_path, "OCL_ICD_FILENAMES": None, "POCL_DEVICES": "none"}
    apart(without_a_device, **variables).wait()


def unable_to_build(device, cause):
    assert device in [each.name for each in od.devices()]
    for _ in range(2):
        with pytest.raises(od.DeviceError, match=cause):
            floor_works(device)
    assert np.array_equal(od.Tensor(X).to(device).numpy(), X)
    with warnings.catch_warnings(action="ignore"):
        floor_works()


def test_a_device_that_cannot_build(apart, pocl, cache):
    variables = {"POCL_EXTRA_BUILD_FLAGS": "-Dkernel=broken", "OPDOCK_CACHE_DIR": cache}
    apart(unable_to_build, pocl, r"(?s)cannot build floor\.cl.*'broken'", **variables).wait()


def without_a_linker(device):
    try:
        floor_works(device)  # some builds of PoCL bring their own
    except od.DeviceError:
        unable_to_build(device, "needs the linker")


def test_pocl_without_a_linker_does_not_abort(apart, pocl, cache, tmp_path):
    variables = {"PATH": "/nowhere", "OPDOCK_CACHE_DIR": cache, "POCL_CACHE_DIR": tmp_path}
    apart(without_a_linker, pocl, **variables).wait()


def from_a_warm_cache(device):
    floor_works(device)
    try:
        od.ops.floor(np.zeros(1 << 20, "f4"), device=device)  # which PoCL links apart
    except od.DeviceError as error:
        assert "needs the linker" in str(error)
    floor_works(device)


def test_pocl_runs_from_a_warm_cache_without_a_linker(apart, pocl, cache, tmp_path):
    variables = {"OPDOCK_CACHE_DIR": cache, "POCL_CACHE_DIR": tmp_path / "pocl"}
    apart(floor_works, pocl, **variables).wait()
    apart(from_a_warm_cache, pocl, PATH="/nowhere", **variables).wait()


def with_a_failing_linker(device):
    for _ in range(2):
        with pytest.raises(od.DeviceError, match=r"could not run floor\.cl"):
            floor_works(device)


def test_a_kernel_that_fails_to_link_gives_no_result(apart, pocl, tmp_path):
    (driver,) = (each.driver for each in od.devices() if each.name == pocl)
    if "Language 7" not in driver:
        pytest.skip("PoCL 3.0 aborts")
    (tmp_path / "ld").symlink_to(shutil.which("false"))
    path = f"{tmp_path}:{os.environ['PATH']}"
    apart(with_a_failing_linker, pocl, PATH=path, POCL_CACHE_DIR=tmp_path / "pocl").wait()


def test_pocl_works_where_only_cc_is_wrong(offset, pocl):
    assert offset(pocl, CC="no-such-compiler").report()["added"] == 1


@pytest.mark.parametrize("state", ["read-only", "missing", "unset", "shared"])
def test_pocl_works_without_a_home_of_its_own(offset, pocl, tmp_path, unprivileged, state):
    (home := tmp_path / "home").mkdir()
    (temporary := tmp_path / "temporary").mkdir()
    home.chmod(0o777 if state == "shared" else 0o500)
    variables = {
        "HOME": {"missing": home / "gone", "unset": None}.get(state, home),
        "TMPDIR": temporary,
        "XDG_CACHE_HOME": None,
        "POCL_CACHE_DIR": None,
    }
    assert offset(pocl, under=unprivileged, **variables).report()["added"] == 1
    assert not list(home.rglob("*.so"))
    assert not list(temporary.iterdir())


def test_a_damaged_cache_of_pyopencl(offset, opencl, tmp_path):
    variables = {"XDG_CACHE_HOME": tmp_path / "caches", "PYOPENCL_NO_CACHE": None}
    offset(opencl, **variables).wait()
    (database,) = tmp_path.glob("caches/pytools/*.sqlite")
    database.write_bytes(b"damaged" * 999)
    assert offset(opencl, **variables).report()["added"] == 1


def pretend_to_lack(feature):
    from _opdock_backends.opencl import discovery

    def describe(name, handle, truly=discovery.describe):
        device = truly(name, handle)
        return attrs.evolve(device, features=[each for each in device.features if each != feature])

    discovery.describe = describe


def without_float64(device):
    pretend_to_lack("cl_khr_fp64")
    doubles = X.astype(np.float64)
    assert "cl_khr_fp64" in od.validate("floor", doubles, device=device).reason
    with pytest.raises(od.NoKernelError, match="float64 needs cl_khr_fp64"):
        od.ops.floor(doubles, device=device)
    assert np.array_equal(od.Tensor(doubles).to(device)[::-1].numpy(), doubles[::-1])
    floor_works(device)


def test_a_device_without_float64(apart, opencl):
    apart(without_float64, opencl).wait()


def without_denormals(device):
    pretend_to_lack("denormals")
    with pytest.warns(RuntimeWarning, match="flushes") as caught:
        floor_works(device)
        od.ops.floor(X[:5], device=device)
    assert len(caught) == 1
    assert "flushes" in " ".join(od.explain("floor", "float32", device).notes)


def test_a_device_that_flushes_denormals(apart, opencl):
    apart(without_denormals, opencl).wait()


def with_small_groups(device):
    floor_works(device)
    x = np.resize(X, 5000)
    found = od.ops.minmax_location(x, device=device)
    assert found.max_locations.ravel().tolist() == [1000, 2001, 3002, 4003]
    indices, sums = np.arange(x.size) * 7 % 1001, X.copy()
    np.add.at(sums, indices, x)
    assert np.array_equal(od.ops.scatter(X, indices, x, reduce="add", device=device), sums)


def test_a_small_work_group_limit(apart, pocl):
    apart(with_small_groups, pocl, POCL_MAX_WORK_GROUP_SIZE=3).wait()


def test_an_allocation_past_the_limit_of_the_device(opencl):
    column = od.Tensor(np.zeros((2**21, 1), np.float32)).to(opencl)
    for too_much in [
        lambda: od.Tensor.empty(2**50, "uint8", opencl),
        lambda: od.ops.sub(column, column[:, 0]),
    ]:
        with pytest.raises(od.DeviceError, match="allocates at most"):
            too_much()
        floor_works(opencl)


def test_a_result_past_the_memory_of_the_host(device):
    vast = np.broadcast_to(np.float32(1), (2**24, 2**24))
    for _ in range(2):
        with pytest.raises(od.DeviceError, match="bytes"):
            od.ops.floor(vast, device=device)
    floor_works(device)


def leave_address_space(nbytes):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limit = resource.RLIM_INFINITY if nbytes is None else used + nbytes
    resource.setrlimit(resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))


def with_little_memory():
    large = np.broadcast_to(np.float32(1), (2**28,))
    floor_works()
    od.ops.minmax_location(X)
    leave_address_space(2**28)
    for operator in (od.ops.floor, od.ops.minmax_location):
        with pytest.raises(od.DeviceError, match="memory") as caught:
            operator(large)
        assert isinstance(caught.value, MemoryError)
        floor_works()


def test_an_allocation_that_the_system_refuses(apart):
    apart(with_little_memory, OPDOCK_NUM_THREADS=1).wait()


def without_room_for_a_copy():
    x = np.zeros(2**26, np.float32)
    floor_works()
    leave_address_space(2**26)
    for call in [
        lambda: od.ops.floor(x[::-1], out=x),
        lambda: od.Tensor(x).copy_from(x[::-1]),
        lambda: od.Tensor(x).reshape(2, -1).T.reshape(-1),
        lambda: np.from_dlpack(od.Tensor(x)[::-1]),
    ]:
        with pytest.raises(od.DeviceError, match="out of memory") as caught:
            call()
        assert isinstance(caught.value, MemoryError)


def test_no_memory_for_the_copy_of_an_input(apart):
    apart(without_room_for_a_copy, OPDOCK_NUM_THREADS=1).wait()


def with_little_address_space(device):
    import pyopencl as cl
    import pyopencl.array

    from _opdock_backends.opencl import discovery

    od.Tensor(X).to(device)
    leave_address_space(2**27)
    with pytest.raises(od.DeviceError, match=r"to build a kernel.*ulimit -v"):
        floor_works(device)
    leave_address_space(None)
    floor_works(device)
    handles = [each for own, each in discovery.handles().items() if own.name == device]
    column = pyopencl.array.to_device(
        cl.CommandQueue(cl.Context(handles)), np.zeros((2**13, 1), "f4")
    )
    leave_address_space(2**27)
    for too_much in [
        lambda: od.Tensor.full(2**28, 1, "uint8", device),
        lambda: od.ops.sub(column, column.T),
    ]:
        with pytest.raises(od.DeviceError, match="out of memory"):
            too_much()
        floor_works(device)


def test_pocl_out_of_address_space(apart, pocl):
    apart(with_little_address_space, pocl).wait()


def without_room_for_a_driver():
    import pyopencl  # noqa: F401

    leave_address_space(2**25)
    with pytest.raises(od.DeviceError, match="ulimit -v"):
        floor_works("opencl")


def test_a_driver_that_does_not_fit_the_address_space(apart, pocl):
    apart(without_room_for_a_driver).wait()


def test_warnings_of_a_compiler_go_to_the_log_only(offset, sources, device):
    (sources / "offset.h").write_text('#warning "mind the gap"\n#define OFFSET 1\n')
    report = offset(device, POCL_KERNEL_CACHE=0).report()
    assert (report["added"], report["warnings"]) == (1, [])
    assert "mind the gap" in report["log"]


def compile_each_bundled_kernel(device):
    from _opdock_backends.opencl import program
    from _opdock_tools.kit.sampling import draw

    # Past both caches, which keep no log, and without the slow step of making a binary.
    program._build, log = program.compile_text, logging.handlers.BufferingHandler(10_000)
    logging.getLogger("opdock").addHandler(log)
    logging.getLogger("opdock").setLevel(logging.INFO)
    for operator in od.operators():
        dtype = "float16" if "float16" in operator.dtypes else operator.dtypes[0]
        for kernel in od.kernels(operator.name, dtype, device):
            for sample in operator.sample_calls(dtype, (67,)):
                inputs = draw(sample, dtype, np.random.default_rng(0))
                options = {**sample.attributes, "kernel": kernel, "device": device}
                if od.validate(operator.name, *inputs, **options):
                    od.configure(operator.name, *inputs, **options)
                    break
    # NVIDIA's note about inlining, which it gives for every kernel, starts with a capital.
    assert not [line for record in log.buffer if "warning:" in (line := record.getMessage())]


def test_bundled_opencl_kernels_build_without_warnings(apart, opencl):
    apart(compile_each_bundled_kernel, opencl).wait()


def with_a_faulty_source(sources, device):
    sys.path.insert(0, sources)
    import offset

    od.register(offset)
    with pytest.raises(od.DeviceError, match=r"(?s)cannot build offset.*undeclared"):
        od.ops.offset(np.int32([1]), device=device)
    floor_works(device)


def test_a_failed_build_gives_the_log_of_the_compiler(apart, sources, device):
    (sources / "offset.h").write_text("#define OFFSET missing\n")
    apart(with_a_faulty_source, sources, device).wait()


def without_pyopencl():
    Path("pyopencl.py").write_text("raise ImportError('libOpenCL.so.1 is missing')")
    sys.path.insert(0, os.getcwd())
    assert [device.name for device in od.devices()] == ["cpu"]
    for name in ("opencl", "gpu", "opencl:0"):
        with pytest.raises(od.DeviceError, match=r"libOpenCL\.so\.1 is missing"):
            floor_works(name)
    floor_works()


def test_pyopencl_cannot_be_imported(apart):
    apart(without_pyopencl).wait()


def test_doctor_shows_why_a_driver_does_not_load(start, tmp_path):
    (tmp_path / "gone.icd").write_text(f"{tmp_path}/libgone.so\n")
    doctor = start(sys.executable, "-m", "opdock", "doctor", "--json", OCL_ICD_VENDORS=tmp_path)
    assert "libgone.so: cannot open shared object file" in doctor.wait(1).output


@pytest.fixture
def noexec(tmp_path):
    """A folder, and a command to run `under` that mounts it noexec for that process alone."""
    (folder := tmp_path / "noexec").mkdir()
    mount = 'mount -t tmpfs -o noexec,mode=700 none "$0" && exec "$@"'
    under = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, folder]
    if not shutil.which("unshare") or subprocess.run([*under, "true"]).returncode:
        pytest.skip("this needs mount namespaces")
    return folder, under


def test_pocl_moves_out_of_a_noexec_cache(offset, pocl, noexec):
    folder, under = noexec
    assert offset(pocl, under=under, POCL_CACHE_DIR=folder).report()["added"] == 1


def test_pocl_with_only_noexec_folders(offset, start, pocl, noexec):
    folder, under = noexec
    variables = dict.fromkeys(["POCL_CACHE_DIR", "OPDOCK_CACHE_DIR", "TMPDIR"], folder)
    errors = offset(pocl, under=under, **variables).wait(1).errors
    assert "DeviceError" in errors and "mounted noexec" in errors
    doctor = start(*under, sys.executable, "-m", "opdock", "doctor", "--json", **variables)
    findings = json.loads(doctor.wait(1).output)
    assert {"cache", pocl} <= {each["name"] for each in findings if "noexec" in each["detail"]}


def test_a_group_that_fails_the_build_is_made_smaller(offset, sources, opencl):
    (sources / "offset.h").write_text(
        '#if OD_GROUP_SIZE > 64\n#error "too much shared data"\n#endif\n'
        "#define OFFSET OD_GROUP_SIZE\n"
    )
    assert offset(opencl).report()["added"] == 64


def with_a_slow_compiler(sources, device, terminal):
    from _opdock_backends import waiting

    sys.path.insert(0, sources)
    import offset

    od.register(offset)
    waiting._PATIENCE_SECONDS = 0
    sys.stderr.isatty = lambda: terminal == "True"
    od.ops.offset(np.int32([1]), device=device)


@pytest.mark.parametrize("terminal", [True, False])
def test_a_long_build_is_announced_on_a_terminal(apart, sources, cache, device, terminal):
    child = apart(with_a_slow_compiler, sources, device, terminal, OPDOCK_CACHE_DIR=cache).wait()
    assert ("opdock: building offset.c" in child.errors) is terminal


def from_a_zip(archive):
    sys.path.insert(0, archive)
    with pytest.raises(od.PluginError, match=r"inside the zip .*packed\.zip"):
        od.register(__import__("offset"))


def test_a_plugin_inside_a_zip(apart, sources, tmp_path):
    apart(from_a_zip, shutil.make_archive(tmp_path / "packed", "zip", sources)).wait()
