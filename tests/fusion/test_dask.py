"""Fused functions of Dask arrays."""

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

X = np.random.default_rng(0).normal(0, 9, (12, 10)).astype("f4")
ROW = np.arange(10, dtype="u1")


def everything(x, row):
    centred = (x - x.mean(0)) * np.sqrt(row.astype("f4"))
    steps = centred[1:] - centred[:-1]
    bins = np.clip(abs(x), 0, 9).astype("u1")
    counts = od.ops.scatter(None, bins.ravel(), 1, reduce="add", shape=(10,))
    return (
        centred,
        centred > 0,
        np.stack([steps, -steps], -1),
        x.T.argmax(),
        x.std(),
        counts,
        row * 2,
        row[bins],
        np.broadcast_to(x[:1] * 2, (3, 2, 10)).reshape(4, 15),
        x,
    )


@pytest.mark.parametrize("chunks", [-1, (5, 3), (1, 10)])
def test_equals_the_call_in_memory(chunks):
    results = od.fuse(everything)(da.from_array(X, chunks), ROW)
    assert [isinstance(each, da.Array) for each in results] == [n != 6 for n in range(10)]
    assert_same(dask.compute(*results), od.fuse(everything)(X, ROW))


def test_a_chunks_whole_chain_is_one_task():
    x = da.from_array(X, (6, 5))
    result = od.fuse(lambda x: np.sqrt(abs(x * 2 + 1)).astype("u1") >> 1)(x)
    assert len(result.dask) == 2 * np.prod(x.numblocks)


def test_calls_that_differ_do_not_share_tasks():
    x, scale = da.ones((2, 2), chunks=1), od.fuse(lambda x, k: x * k)
    square = np.arange(4.0).reshape(2, 2)
    factors = [2, 3, 0.0, -0.0, square, square.T]
    assert_same(
        dask.compute(*(scale(x, k) for k in factors)), tuple(np.ones((2, 2)) * k for k in factors)
    )


def test_the_mean_is_folded_chunk_by_chunk():
    lazy = od.ops.mean(da.from_array(X, 4), 0)
    assert any("part" in str(key) for key in lazy.dask)
    assert_same(lazy.compute(), od.ops.mean(X, 0))


@pytest.mark.slow
def test_in_other_processes():
    results = od.fuse(everything)(da.from_array(X, 6), ROW)
    assert_same(
        dask.compute(*results, scheduler="processes", num_workers=2), od.fuse(everything)(X, ROW)
    )


def test_what_dask_allows_works():
    def function(x):
        y = x * 2
        before = y[1:]
        y[y > 3] = 0
        y[2] = x[0]
        x[0, 0] = 100
        y += np.zeros(10)
        z = np.cumsum(y.rechunk(4), 0) + np.ones(x.shape, "f4")
        return y, before, (z if x.any() else -z), x.cumsum(1), y[y < -3], x.chunks

    x, own = da.from_array(X.copy(), 6), da.from_array(X.copy(), 6)
    results = od.fuse(function)(x)
    assert all(isinstance(each, da.Array) for each in results[:-1])
    assert_same(dask.compute(*results, x), dask.compute(*function(own), own))


def test_out_is_refused():
    x = da.from_array(X, 6)
    with pytest.raises(od.ValidationError, match="out= cannot be used"):
        od.fuse(lambda x: -x)(x, out=X.copy())
