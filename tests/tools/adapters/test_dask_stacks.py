"""Reductions over a stack of images with a chunk for each, where outputs far outnumber chunks."""

import math
import tracemalloc

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

da = pytest.importorskip("dask.array")


def stack(dates, dtype, shape=(40, 53)):
    """Both signs, with a few elements of any size at all."""
    random = np.random.default_rng(dates)
    x = random.normal(0, 100, (dates, *shape)).astype(dtype)
    limits = np.finfo(dtype)
    for value in (limits.max / 2, -limits.max / 2, limits.smallest_subnormal, np.inf, np.nan):
        x.flat[random.integers(x.size, size=3)] = value
    return x


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("dates", [12, 53, 600])
def test_the_bits_are_those_in_memory(dates, dtype):
    x = stack(dates, dtype)
    lazy = da.from_array(x, (1, -1, -1))
    for op in (od.ops.sum, od.ops.mean, od.ops.argmax):
        assert_same(op(lazy, 0).compute(), op(x, 0))


def test_a_long_sum_is_exact():
    x = np.random.default_rng(0).normal(0, 1, (700, 1100)) * np.logspace(-30, 30, 700)[:, None]
    assert od.ops.sum(da.from_array(x, (3, -1)), 0).compute().tolist() == list(map(math.fsum, x.T))


@pytest.mark.parametrize(("axis", "chunks"), [((0, 2), (1, -1, 1, -1)), (2, (-1, 30, 1, -1))])
def test_other_axes(axis, chunks):
    x = stack(5, "float64", (33, 40, 50))
    lazy = od.ops.sum(da.from_array(x, chunks), axis, keepdims=True)
    assert_same(lazy.compute(), od.ops.sum(x, axis, keepdims=True))


def peak_bytes(lazy):
    tracemalloc.start()
    try:
        lazy.compute(scheduler="sync")
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
@pytest.mark.parametrize("dates", [12, 47, 160])
@pytest.mark.parametrize("op", ["mean", "max", "any"])
def test_memory_stays_near_that_of_dasks_own(op, dates):
    """One exact sum of float64 has the room of 68 images."""
    x = da.random.default_rng(0).random((dates, 400, 400), chunks=(1, -1, -1)) - 0.5
    getattr(od.ops, op)(x[:, :2], 0).compute()  # builds the kernels
    assert peak_bytes(getattr(od.ops, op)(x, 0)) < 3 * peak_bytes(getattr(x, op)(0))
