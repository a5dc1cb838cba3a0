import numpy as np

import opdock as od
from opdock.testing import conformance_tests, on_every_kernel

test_conformance = conformance_tests("count")


@on_every_kernel("count", "float16", "float32", "float64")
def test_nan_counts_and_negative_zero_does_not(run):
    x = np.array([np.nan, -0.0, 0.0, np.inf, -1.5] * 67, run.dtype)
    assert run(x) == 3 * 67


@on_every_kernel("count", "bool", "int8")
def test_narrow_lanes_do_not_overflow(run):
    assert run(np.ones(300_001, run.dtype)) == 300_001


@on_every_kernel("count", "uint8")
def test_an_empty_array_counts_none(run):
    assert run(np.ones((3, 0), np.uint8)) == 0


def test_parts_merge_into_the_whole():
    x = np.eye(10, dtype=np.int32)
    plan = od.configure("count", x)
    assert plan.merge(plan.run(x, window=part) for part in plan.window.split(3)) == 10
