"""The installed wheel where it meets other things: libraries' arrays, files, drivers and limits."""

import re

import pytest
from checks import staging

# Each file or folder, with the tests to take from it if not all.
TESTS = {
    # Dask's names, stacks and query planning; autograd, torch.compile and tensors without storage;
    # the manual's custom op; masks, units, labels and Arrow; and PyOpenCL's contexts, pools and
    # read-only buffers.
    "tests/tools/adapters": (),
    "tests/backends/kernels/test_division.py": (),
    "tests/core/test_habits.py": (),
    "tests/fusion/test_calls.py": (),
    "tests/fusion/test_meaning.py": (),
    "tests/core/test_advice.py": (),
    "tests/core/test_tensor.py": (),  # overlapping copies, and DLPack of a device tensor
    "tests/core/test_tensor_views.py": (),
    "tests/tools/cli/test_files.py": (),  # TIFF, 16-bit colour, and .npz
    "tests/tools/cli/test_main.py": ("test_closed_streams_do_no_harm",),
    "tests/backends/reliability/test_interrupts.py": (),  # Ctrl-C inside register
    "tests/backends/reliability/test_limits.py": (),  # a cgroup's swap, and where PoCL has a wheel
    "tests/backends/reliability/test_surroundings.py": (
        "test_pyopencl_cannot_be_imported",
        "test_doctor_shows_why_a_driver_does_not_load",
        "test_pocl_runs_from_a_warm_cache_without_a_linker",
        "test_pocl_with_only_noexec_folders",
        "test_pocl_out_of_address_space",
        "test_a_driver_that_does_not_fit_the_address_space",
        "test_no_memory_for_the_copy_of_an_input",
        "test_a_plugin_inside_a_zip",
    ),
}
SELECTION = [
    "--ignore=tests/tools/adapters/test_dask_cluster.py",  # slow, and `make test-processes` has it
    *(path for path, names in TESTS.items() if not names),
    *(f"{path}::{name}" for path, names in TESTS.items() for name in names),
]


@pytest.fixture(scope="module")
def pytest_report(installed, dist):
    (wheel,) = dist.glob("*.whl")
    installed.run("pip", "install", "--no-compile", f"{wheel}[interop]")

    def run(folder, *selection):
        options = ("-q", "-rs", "-pno:cacheprovider")
        report = installed.run(
            "pytest", *options, *selection, cwd=folder, PYTHONDONTWRITEBYTECODE="1"
        )
        print(report)
        assert " passed" in report
        return report

    return run


def test_no_library_is_missing_and_all_pass(pytest_report, tree):
    report = pytest_report(tree, *SELECTION)
    assert not re.findall(r"could not import.*|SKIPPED.*OpenCL device", report)


def test_the_benchmarks_agree_with_their_peers(pytest_report):
    """In the checkout itself, since one of them needs the history."""
    assert "skipped" not in pytest_report(staging.ROOT, "tests/test_benchmarks.py")
