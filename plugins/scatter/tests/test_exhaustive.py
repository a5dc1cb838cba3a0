"""Every pair of bytes, every 16-bit float, and calls that need many threads and work-groups."""

import functools

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same, on_every_kernel

UFUNCS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}
COUNT = 150_001

# The shape of the destination, and its rows that the updates go to.
PATTERNS = {
    "all to one": ((5,), lambda rng: np.full(COUNT, 3)),
    "few": ((100,), lambda rng: rng.integers(-100, 100, COUNT)),
    "many": ((700_003,), lambda rng: rng.integers(0, 700_003, COUNT)),
    "skewed": ((70_001,), lambda rng: rng.zipf(1.3, COUNT) % 70_001),
    "rows": ((1001, 67), lambda rng: rng.integers(0, 1001, 4099)),
    "rows to one": ((2, 3), lambda rng: np.ones(COUNT // 3, int)),
}
QUICK = ("few", "rows")


def accepted(run, src, indices, updates, reductions):
    found = [each for each in reductions if not run.declines(src, indices, updates, reduce=each)]
    if not found:
        pytest.skip(f"{run.kernel} declines {', '.join(reductions)}")
    return found


@on_every_kernel("scatter", "uint8", "int8", device_dtypes=[])
def test_every_pair_of_bytes(run):
    src, updates = np.indices((256, 256), "uint8").reshape(2, -1).view(run.dtype)
    inputs = src, np.arange(src.size), updates
    for reduce in accepted(run, *inputs, UFUNCS):
        exact = UFUNCS[reduce](src.astype(int), updates)
        assert_same(run(*inputs, reduce=reduce), exact.astype(run.dtype))


@pytest.mark.slow
@on_every_kernel("scatter", "float16", "bfloat16")
def test_every_16_bit_float_is_correctly_rounded(run):
    """float64 has over twice their digits, so rounding to it does no harm. No two zeros meet."""
    src = np.arange(1 << 16, dtype="uint16").view(od.TensorInfo((), run.dtype).storage)
    inputs = src, np.arange(src.size), np.roll(np.random.default_rng(0).permutation(src), 1)
    for reduce in accepted(run, *inputs, UFUNCS):
        with np.errstate(all="ignore"):
            expected = UFUNCS[reduce](src.astype(float), inputs[2].astype(float)).astype(src.dtype)
        assert_same(run(*inputs, reduce=reduce), expected)


@functools.cache
def large_inputs(pattern, dtype):
    shape, draw_rows = PATTERNS[pattern]
    rng = np.random.default_rng(0)
    rows = draw_rows(rng)
    src, updates = (
        rng.normal(0, 1e6, each).astype(dtype) for each in (shape, rows.shape + shape[1:])
    )
    return src, (rows,), updates


@functools.cache
def one_by_one(pattern, dtype, reduce):
    src, (rows,), updates = large_inputs(pattern, dtype)
    result = src.copy()
    if reduce == "update":
        for row, position in dict(
            zip((rows % len(src)).tolist(), range(len(rows)), strict=True)
        ).items():
            result[row] = updates[position]
    else:
        UFUNCS[reduce].at(result, rows, updates)
    return result


@pytest.mark.parametrize(
    "pattern",
    [pytest.param(each, marks=[] if each in QUICK else pytest.mark.slow) for each in PATTERNS],
)
@on_every_kernel("scatter", "int32", "float32")
def test_large_calls_keep_the_order(run, pattern):
    src, indices, updates = large_inputs(pattern, run.dtype)
    for reduce in accepted(run, src, indices, updates, ["update", "add", "max"]):
        expected = one_by_one(pattern, run.dtype, reduce)
        for count in (1, 2) if run.kernel.backend == "native" else ():
            assert_same(run.on_threads(count)(src, indices, updates, reduce=reduce), expected)
        target = od.Tensor(src.copy()).to(run.device)
        run.on_threads(7)(target, indices, updates, reduce=reduce, out=target)
        assert_same(target, expected)
