"""The wheel of plugin/, prebuilt by a release, under this tree."""

import json

import pytest

START = """
import shutil
from pathlib import Path

import numpy as np
import opdock as od
from opdock.testing import assert_same
from opdock_pinned import PYTHON_CALLS

a, b, c = np.random.default_rng(0).uniform(-99, 99, (3, 67, 67)).astype("float32")
rows = np.arange(67)[::-1].copy()
"""
ELEMENTWISE = """
for dtype in ("int16", "float32"):
    x, y, z = (each.astype(dtype) for each in (a, b.T, c[0]))
    assert_same(od.ops.where(x, y, z, device=device), np.where(x > 0, y, z))
for dtype in ("float16", "float32"):
    x, y = a.astype(dtype), b.astype(dtype)
    expected = x + (y.astype("float32") - x) * np.float32(0.3) + np.float32(7)
    assert_same(od.ops.blend(x, y, weight=0.3, bias=7, device=device), expected.astype(dtype))
assert PYTHON_CALLS == []
"""
WITHOUT_A_COMPILER = f"""
assert not any(map(shutil.which, ["cc", "gcc", "clang"]))
device = "cpu"
{ELEMENTWISE}
plan = od.configure("scatter", a, (rows,), b, out_of_range="skip")
assert (plan.kernel.plugin, plan.kernel.backend) == ("pinned", "native")
assert_same(plan.run(a, (rows,), b), b[::-1])
assert PYTHON_CALLS == []
for source in ("where", "blend", "scatter"):
    assert f"opdock_pinned/_prebuilt/{{source}}" in Path("/proc/self/maps").read_text()

x, y = a.astype("int32"), b.astype("int32")
assert_same(od.ops.scatter(x, (rows,), y, out_of_range="skip"), y[::-1])
assert PYTHON_CALLS == ["scatter"]
"""
# The arrays are square, so the released kernels would take these calls, and replace rows.
ALONG_AN_AXIS = """
import dask.array as da

for dtype in ("float32", "int32"):
    x, y = a.astype(dtype), b.astype(dtype)
    inputs, skip = (x, (rows,), y), {"out_of_range": "skip"}
    assert_same(od.ops.scatter(*inputs, **skip, axis=1), y[:, ::-1])
    assert_same(od.ops.scatter(*inputs, **skip, axis=-1), y[:, ::-1])
    assert_same(od.ops.scatter(x, rows, y[0], **skip, axis=0), np.tile(y[0], (67, 1)))
    lazy = od.ops.scatter(da.from_array(x, 40), (da.from_array(rows, 30),), y, **skip, axis=1)
    assert_same(lazy.compute(scheduler="sync"), y[:, ::-1])
    assert PYTHON_CALLS == []
    released = od.configure("scatter", *inputs, **skip).kernel
    assert released.plugin == "pinned"
    assert not od.validate("scatter", *inputs, **skip, axis=1, kernel=released)
assert_same(od.ops.scatter(*inputs, **skip, axis=None), y[::-1])
assert PYTHON_CALLS == ["scatter"]
"""
FUSED = """
@od.fuse
def job(a, b, c):
    return np.where(a > 0, od.ops.blend(a * 2, b, weight=0.5, bias=1), od.ops.where(c, a, b))


assert_same(job(a, b, c), job.__wrapped__(a, b, c))
(only,) = job.explain(a, b, c).passes
assert [step.kernel.plugin for step in only.steps].count("pinned") == 2
assert {step.kernel.backend for step in only.steps} == {"native"}
assert PYTHON_CALLS == []
assert "opdock_pinned/_prebuilt/blend" in Path("/proc/self/maps").read_text()
"""
BESIDE_OUR_WHERE = """
assert {kernel.plugin for kernel in od.kernels("where")} == {"pinned"}
for name in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"):
    assert od.which(name, "float32").backend == "native"
    assert_same(getattr(od.ops, name)(a, b), getattr(np, name)(a, b))
"""


@pytest.fixture
def host(current, prebuilt_plugin):
    return current.finding(prebuilt_plugin)


def run(python, code):
    python.run("-c", START + code)


def test_it_ran_with_no_compiler_on_the_release(release, prebuilt_plugin, no_compiler):
    run(release.python.finding(prebuilt_plugin).having(**no_compiler), WITHOUT_A_COMPILER)


def test_it_runs_with_no_compiler(host, no_compiler):
    run(host.having(**no_compiler), WITHOUT_A_COMPILER)


def test_its_opencl_sources_build_and_run(host):
    run(host, f"device = 'opencl'{ELEMENTWISE}")


def test_it_displaces_nothing_but_its_namesake(host, current):
    def query(python, subject):
        return json.loads(python.run("-m", "opdock", subject, "--json"))

    assert {each["status"] for each in query(host, "plugins")} == {"loaded"}
    alone, together = (
        {(each["op"], each["name"]) for each in query(python, "kernels")}
        for python in (current, host)
    )
    assert {op for op, _ in alone - together} <= {"where"}


def test_the_rest_of_the_plugin_that_loses_where_works(host):
    run(host, BESIDE_OUR_WHERE)


def test_an_axis_never_reaches_its_scatter_kernels(host):
    run(host, ALONG_AN_AXIS)


def test_its_operators_join_a_pass_with_no_compiler(host, no_compiler):
    # This tree is no wheel, so its own micro-kernels must be in the cache by then.
    run(host.having(OPDOCK_CACHE_DIR=no_compiler["OPDOCK_CACHE_DIR"]), FUSED)
    run(host.having(**no_compiler), FUSED)
