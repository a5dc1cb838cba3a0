"""The kit catches each deliberate fault in C and in OpenCL, by the right check."""

import faulthandler
import os
import resource
import signal
from pathlib import Path

import pytest

import opdock as od
from opdock.plugin import native_kernels, opencl_kernel
from opdock.testing import check

pytestmark = pytest.mark.slow

# fault: the check that catches it, and a part of the message
CAUGHT_BY = {
    "wrong tail": ("lengths", "result[8] is"),
    "write past end": ("guard bytes", "4 bytes past the end of out"),
    "write before start": ("guard bytes", "4 bytes before the start of out"),
    "read past end": ("guard pages", "crashed"),
    "ignored stride": ("layouts", "result[1] is"),
    "ignored out stride": ("guard bytes", "between the elements of out"),
    "changed input": ("inputs unchanged", "changed its input x"),
    "lost negative zero": ("special values", "is 0.0, but expected -0.0"),
    "early write": ("aliasing", "is 0.0"),
    "wrong on threads": ("repeatability", "on 2 threads"),
    "crash": ("lengths", "crashed"),
}
ON_OPENCL = ["wrong tail", "write past end", "ignored stride", "changed input", "crash"]
WRONG_RESULTS = [
    "wrong tail",
    "ignored stride",
    "lost negative zero",
    "early write",
    "wrong on threads",
]


def assert_caught(report, fault):
    (outcome,) = report.outcomes
    assert not report
    assert (outcome.status, outcome.check) == ("failed", CAUGHT_BY[fault][0])
    assert CAUGHT_BY[fault][1] in outcome.message
    assert f'kernel="{outcome.kernel}"' in outcome.reproducer


def test_right_kernels_pass(add_fault):
    add_fault("none")
    report = check("faulty")
    assert report
    assert {each.device for each in report.outcomes} == {device.name for device in od.devices()}
    assert all(each.status == "passed" and each.calls > 100 for each in report.outcomes)


@pytest.mark.parametrize("fault", CAUGHT_BY)
def test_fault_in_c(add_fault, fault):
    add_fault(fault)
    assert_caught(check("faulty", devices="cpu"), fault)


@pytest.mark.parametrize("fault", ON_OPENCL)
def test_fault_in_opencl(add_fault, opencl, fault):
    if fault == "crash" and od.Tensor.empty(1, "uint8", device=opencl).device.kind != "cpu":
        pytest.skip("a wild write could disturb the GPU's other users")
    add_fault(fault)
    assert_caught(check("faulty", devices=[opencl]), fault)


def test_only_the_faulty_isa_level_fails(add_fault):
    add_fault("wrong on one ISA", isas=None)
    report = check("faulty", devices="cpu")
    assert [each.kernel.isa for each in report.failures] == ["baseline"]
    assert len(report.outcomes) == len(od.kernels("twice", "float32", "cpu")) - 1
    assert "faulty.opencl" in [kernel.name for kernel in report.not_run]


def test_a_hang_fails_and_is_not_waited_for_again(add_fault, monkeypatch):
    monkeypatch.setattr("_opdock_tools.kit.report._MAX_WORKERS", 1)
    add_fault("hang", dtypes=("float32", "float64"))
    first, second = check("faulty", devices="cpu", timeout=2).failures
    assert (first.check, first.message) == ("lengths", "the call did not return in time")
    assert second.status == "untested"


def test_a_source_that_does_not_compile_fails(plug_in):
    source = Path(__file__).parent / "faulty" / "unbuildable.c"
    plug_in(kernels=native_kernels("floor", source, isas="baseline", dtypes="float32"))
    (outcome,) = check("trial").failures
    assert outcome.check == "build"
    assert "no_such_name" in outcome.message


def test_an_opencl_plugin_that_no_other_process_can_load(
    add_fault, faulty_kernels, plug_in, opencl
):
    source = Path(faulty_kernels.__file__).with_name("twice.cl")
    launch = faulty_kernels.Faulty("wrong tail").launch
    plug_in(kernels=[opencl_kernel("twice", source, run=launch, any_layout=True, dtypes="float32")])
    assert_caught(check("trial", devices=[opencl]), "wrong tail")


@pytest.mark.parametrize("fault", WRONG_RESULTS)
def test_the_reproducer_reproduces(add_fault, fault):
    add_fault(fault)
    (outcome,) = check("faulty", devices="cpu").failures
    assert len(outcome.reproducer) < 800
    threads = od.get_num_threads()
    try:
        with pytest.raises(AssertionError, match="but expected"):
            exec(outcome.reproducer, {})
        exec(outcome.reproducer.replace("faulty.baseline", "owner.numpy"), {})
    finally:
        od.set_num_threads(threads)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_reproducer_of_an_over_read_crashes(add_fault):
    add_fault("read past end")
    (outcome,) = check("faulty", devices="cpu").failures
    if (pid := os.fork()) == 0:
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            faulthandler.disable()
            exec(outcome.reproducer, {})
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGSEGV
