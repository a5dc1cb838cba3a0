"""Faults that random data on one thread never shows: narrow counters, and shared scratch."""

import os
import shlex

import numpy as np
import pytest

import opdock as od
from opdock.plugin import Operator, Reduction, native_kernels, opencl_kernel
from opdock.testing import check

pytestmark = pytest.mark.slow

# In the order of counting.c.
FAULTS = [
    *("none", "byte lanes", "short lanes", "short shares", "shared block"),
    *("shared block on the heap", "shared totals", "shared bins left clean", "table filled once"),
]
ZEROS = Operator("zeros", inputs=["x"], dtypes="uint8", reference=lambda x: (x == 0).sum())


@pytest.fixture
def checked(plug_in):
    def run(fault, **options):
        params = {"fault": lambda call: FAULTS.index(fault)}
        source = "faulty/counting.c"
        kernels = native_kernels(ZEROS, source, params=params, isas="baseline", **options)
        plug_in(operators=[ZEROS], kernels=kernels)
        return check("trial", devices="cpu")

    return run


def assert_overflows(report):
    (outcome,) = report.failures
    assert outcome.check == "long runs"
    assert ".repeat([" in outcome.reproducer
    with pytest.raises(AssertionError, match="but expected"):
        exec(outcome.reproducer, {})


@pytest.fixture(autouse=True)
def one_thread():
    before = od.get_num_threads()
    od.set_num_threads(1)
    yield
    od.set_num_threads(before)


@pytest.mark.parametrize("fault", ["none", "table filled once"])
def test_a_right_count_passes(checked, fault):
    report = checked(fault)
    assert report, report


@pytest.mark.parametrize("fault", ["byte lanes", "short lanes", "short shares"])
def test_a_counter_that_overflows(checked, fault):
    assert_overflows(checked(fault))


def test_a_counter_that_overflows_in_a_reduction(plug_in):
    def reference(x, axis, keepdims):
        return (x == 0).sum(axis, keepdims=keepdims)

    op = Reduction("zeros", dtypes="uint8", out_dtype="int64", reference=reference)
    defines = {"OP_ZEROS": 1}
    kernels = native_kernels(op, "faulty/planted.c", defines=defines, isas="baseline")
    plug_in(operators=[op], kernels=kernels)
    assert_overflows(check("trial", devices="cpu"))


def launch(launcher, x):
    if not x.size:
        return np.int64(0)
    groups = max(4096 // launcher.group_size, 1)
    counts = launcher.empty(groups * launcher.group_size, "int64")
    launcher.launch("count_zeros", groups, x, x.size, counts)
    return counts.numpy().sum()


def test_a_counter_that_overflows_in_a_work_item(plug_in, opencl):
    plug_in(operators=[ZEROS], kernels=[opencl_kernel(ZEROS, "faulty/counting.cl", run=launch)])
    assert_overflows(check("trial", devices=[opencl]))


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("shared block", "to the static variable shared_block"),
        ("shared block on the heap", "through the static variable heap_block"),
        ("shared totals", "to the static variable shared_totals"),
        ("shared bins left clean", "to the static variable shared_bins"),
    ],
)
def test_static_scratch_is_named(checked, fault, words):
    (outcome,) = checked(fault).failures
    assert outcome.check == "shared state"
    assert words in outcome.message


@pytest.mark.parametrize(
    ("fault", "passes"), [("table filled once", True), ("shared block", False)]
)
def test_a_stripped_library_is_watched_too(checked, monkeypatch, fault, passes):
    monkeypatch.setenv("CC", shlex.join([*shlex.split(os.environ.get("CC", "cc")), "-s"]))
    report = checked(fault, defines={"STRIPPED": 1})
    assert bool(report) == passes
    assert ("to a static variable" in str(report)) != passes
