"""Histograms and their like, on each way that a device or the CPU takes, against ufunc.at."""

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

UFUNCS = {"add": np.add, "sub": np.subtract, "max": np.maximum, "min": np.minimum}
COUNT = 20_011
# dtype, index type, reduce, slots, whether there is one update for all. 5,000 slots outgrow local
# memory, and 30,000 a table.
CASES = [
    ("int64", "uint8", "add", 200, True),
    ("int32", "int64", "add", 1000, True),
    ("int32", "int64", "sub", 5000, True),
    ("int32", "int64", "min", 30_000, False),
    ("float32", "int16", "max", 7, False),
]
MORE = [
    ("int32", "int8", "sub", 100, False),
    ("uint32", "uint16", "max", 4096, False),
    ("uint32", "uint32", "min", 4097, True),
    ("int64", "int32", "add", 2048, False),
    ("int64", "int16", "sub", 30_000, True),
    ("uint64", "uint8", "min", 3, False),
    ("uint64", "uint64", "add", 5000, False),
    ("float32", "int64", "min", 5000, False),
    ("float64", "int32", "max", 5000, False),
]


@pytest.fixture
def device():
    found = [each for each in od.devices() if each.name != "cpu"]
    if not found:
        pytest.skip("no OpenCL device")
    return next((each for each in found if each.kind == "gpu"), found[0])


def draw(rng, dtype, count):
    if np.dtype(dtype).kind == "f":
        nans = np.where(rng.random(count) < 0.5, np.nan, -np.nan)
        return np.where(rng.random(count) < 2 / count, nans, rng.normal(size=count)).astype(dtype)
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)


def check(device, dtype, index_type, reduce, slots, one, count):
    rng = np.random.default_rng(slots)
    indices = rng.integers(-slots * (index_type[0] == "i"), slots, count).astype(index_type)
    indices[rng.random(count) < 0.3] = slots - 1
    src, updates = draw(rng, dtype, slots), draw(rng, dtype, 1 if one else count)

    def expected(kept):
        result = src.copy()
        with np.errstate(all="ignore"):
            UFUNCS[reduce].at(result, indices[kept], np.broadcast_to(updates, count)[kept])
        return result

    def placed(x):
        return od.Tensor(x.copy()).to(device)

    def scatter(start, given, **options):
        return od.ops.scatter(start, given, placed(updates), reduce=reduce, **options)

    def starts_and_outs():
        x, backwards = placed(src), placed(src[::-1].copy())[::-1]
        return [(placed(src), None), (x, x), (backwards, backwards), (placed(src), placed(src))]

    whole = expected(...)
    for start, out in starts_and_outs():
        assert_same(scatter(start, placed(indices), out=out), whole)
    assert_same(scatter(placed(src), placed(np.r_[indices[:1], indices])[1:]), whole)

    for place in (count - 1, count // 2):
        indices[place] = slots
        for start, out in starts_and_outs():
            with pytest.raises(IndexError, match=f"index {slots} at position {place} "):
                scatter(start, placed(indices), out=out)
            assert_same(start if out is None else out, src)
    skipped = scatter(placed(src), placed(indices), out_of_range="skip")
    assert_same(skipped, expected((indices >= 0) & (indices < slots)))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_equals_numpy(device, case):
    check(device, *case, COUNT)


@pytest.mark.parametrize(("index_type", "slots"), [("uint8", 256), ("int8", 128)])
def test_the_slots_that_every_byte_fits(device, index_type, slots):
    indices = np.arange(COUNT).astype(index_type)

    def count(size):
        out = od.Tensor(np.zeros(size, "int64")).to(device)
        return od.ops.scatter(out, (od.Tensor(indices).to(device),), 1, reduce="add", out=out)

    assert_same(count(slots), np.bincount(indices.astype(int) % slots))
    with pytest.raises(IndexError, match=f"index {slots - 1} at position {slots - 1} "):
        count(slots - 1)


def test_a_small_grid(device):
    points, expected = np.random.default_rng(0).integers(0, 3, (2003, 2)), np.zeros((3, 3), "int32")
    np.add.at(expected, tuple(points.T), 1)
    assert_same(od.ops.scatter(expected * 0, points, 1, reduce="add", device=device), expected)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES + MORE, ids=str)
def test_equals_numpy_where_groups_loop(device, case):
    check(device, *case, 9_000_011 // np.dtype(case[1]).itemsize)


@pytest.mark.parametrize(
    "case",
    [
        ("int64", "uint8", "add", 200, True),
        ("uint8", "int8", "sub", 100, True),
        ("int16", "int8", "add", 1, True),
        ("int32", "uint8", "max", 9, True),
        ("int32", "uint8", "add", 9, False),
    ],
    ids=str,
)
def test_indices_of_one_byte_on_the_cpu(case):
    check("cpu", *case, 5 * COUNT)
