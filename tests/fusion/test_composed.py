"""NumPy functions that have no operator of their own, on awkward data, against NumPy."""

import warnings

import ml_dtypes
import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

# Expressions of two arrays x and y and a mask m. These give NumPy's bits.
EXACT = """
np.radians(x); np.deg2rad(x); np.degrees(x); np.rad2deg(x); np.fmin(x, y); np.fmax(x, 2)
np.fmax(np.nan, x); np.fmin(x, 300); np.copysign(x, y); np.copysign(1, x); np.signbit(x.T)
np.nan_to_num(x); np.nan_to_num(x, nan=3, posinf=1e30, neginf=y); np.nan_to_num(x, False) is x
np.nan_to_num(x + y, False, 7); np.nan_to_num(x.max(), False); np.nan_to_num(x.max())
np.isclose(x, y); np.isclose(x, 2, atol=1, equal_nan=True); np.isclose(1, x, abs(y))
np.allclose(x, x); np.select([m, x > 0], [x, y]); np.select([m, x > 0], [1, 2.5], y)
np.select([True, m], [x, 2]); np.select([x], [y]); np.select([m, m], [y]); np.select([], [], x)
np.diff(x, 2, 0, prepend=0); np.gradient(x); np.gradient(x, 0.3, axis=0, edge_order=2)
np.gradient(x, [0, 1, 3, 7], axis=0); np.gradient(x, np.arange(4) ** 2, axis=0, edge_order=2)
np.polyval([1, 2.5, 3], x); np.polyval(y.ravel()[:3], x); np.polyval(x.ravel()[:3], 2.0)
np.add(x, y, out=y, where=m); np.divide(x, y, out=np.zeros(x.shape), where=y != 0)
np.add(1, 2, out=x, where=m); np.where(m, np.add(x, 1, out=None, where=m), 0)
np.add(1, 2, out=None, where=m).shape; np.add(x, 1, out=None, where=x).shape
np.nansum(x); np.nansum(x, None, "f8", keepdims=True, initial=2, where=m)
np.add.reduce(x); np.add.reduce(x, None, "f8", keepdims=True, initial=2, where=m)
np.add.reduce([x, y]); np.add.reduce(x, -1, out=np.add.reduce(y, -1)); np.maximum.reduce(x)
np.minimum.reduce(x, -1, initial=1, where=m); np.maximum.reduce(x, where=m); np.fmax.reduce(x, None)
np.fmin.reduce([x, y], dtype="f8", initial=3); np.logical_and.reduce(x, initial=1, keepdims=True)
np.logical_or.reduce([m, x > 0]); np.logical_xor.reduce(x, -1, where=m, initial=True)
np.logical_or.reduce(x, dtype="i4"); np.add.reduce(x, initial=y); np.add.reduce(x, initial=[2])
np.maximum.reduce(x, initial=y); np.copysign(1 << 1100, x); np.nan_to_num(x=x)
np.gradient([x, y], axis=0)
"""
# These round what they sum.
CLOSE = """
np.nanmean(x); np.nanmean(x, where=m, keepdims=True); np.nanmean([x, y], 0); np.nanstd([x, y], 0)
np.nanmean(x, dtype="i4"); np.nanvar(x[None], -1); np.nanvar(x, dtype="f8")
np.nanstd(x[None], 0, ddof=1); np.nanstd(x, where=m, correction=1)
np.nanvar(x, ddof=1, correction=1); np.average(x); np.average(x, 0, returned=True)
np.average(x, weights=m); np.average(x, 0, [1, 2, 3, 2], True); np.average(x, weights=m * 0)
np.average(x, (1, 0), m.T + 1, keepdims=True); np.linalg.norm(x); np.linalg.norm(x, keepdims=True)
np.linalg.norm(x, axis=0); np.linalg.norm(x, 1, -1, True); np.linalg.norm(x, np.inf, 0)
np.linalg.norm(x, -np.inf, 0); np.linalg.norm(x, 0, 0); np.linalg.norm(x, 3, 0)
np.linalg.norm(x.ravel(), -1); np.linalg.norm(x, "fro"); np.linalg.norm([x, y], axis=0)
np.linalg.norm(x=x)
"""
TOLERANCES = {2: 4e-3, 4: 1e-6, 8: 1e-7}  # a float64 result may come from float32 squares
SAMPLES = [
    ("f4", (4, 6), "C"),
    ("f2", (4, 6), "F"),
    ("f8", (4, 6), "F"),
    ("u1", (4, 6), "C"),
    ("i8", (4,), "C"),
    ("?", (4, 6), "C"),
    ("f4", (), "C"),
    ("f4", (0, 3), "C"),
    ("c8", (4, 6), "C"),
]


def split(table):
    return [each.strip() for line in table.strip().splitlines() for each in line.split(";")]


def define(expression, folder):
    path = folder / "job.py"
    path.write_text(f"def job(x, y, m):\n    return {expression}\n")
    scope = {"np": np, "__name__": "job"}
    exec(compile(path.read_text(), str(path), "exec"), scope)
    return scope["job"]


def sample(dtype, shape, order):
    """Small numbers, so that NumPy's own sums are exact too."""
    rng = np.random.default_rng(0)
    x, y = (np.array(rng.integers(-8, 9, shape), order=order).astype(dtype) for _ in range(2))
    if x.dtype.kind == "f" and x.size > 8:
        x.flat[[0, 3, 5, 6]] = np.nan, -0.0, -np.nan, 2.5
        y.flat[:4] = np.nan, np.inf, -np.inf, 1
        x.flat[9:11] = (np.inf, -np.inf) if order == "F" else 0
    return x, y, np.array(rng.random(shape) > 0.3)


def outcome(function, arguments):
    """The result and the arguments afterwards, or the class of the error."""
    with warnings.catch_warnings(action="ignore"):
        try:
            result = function(*arguments)
        except (ValueError, TypeError, IndexError, ArithmeticError) as error:
            return type(error)
    return [*(result if type(result) is tuple else [result]), *arguments]


def assert_agree(results, expected, expression):
    for ours, theirs in zip(results, expected, strict=True):
        is_close = expression in split(CLOSE) and theirs.dtype.kind == "f"
        assert_same(ours, theirs, TOLERANCES[theirs.itemsize] if is_close else 0)


@pytest.mark.parametrize("expression", split(EXACT) + split(CLOSE))
def test_equals_numpy_with_no_hand_over(expression, tmp_path):
    job = define(expression, tmp_path)
    for each in SAMPLES:
        expected = outcome(job, sample(*each))
        # What NumPy refuses is handed over so that it can, and complex numbers have no kernels.
        strict = type(expected) is list and each[0] != "c8"
        results = outcome(od.fuse(job, strict=strict), sample(*each))
        if type(expected) is not list or type(results) is not list:
            assert results is expected, each
            continue
        assert_agree(results, expected, expression)
        for ours, theirs in zip(results, expected, strict=True):
            assert type(ours) is type(theirs), each
            assert np.isfortran(np.asarray(ours)) == np.isfortran(np.asarray(theirs)), each


@pytest.mark.slow
@pytest.mark.parametrize("expression", split(EXACT) + split(CLOSE))
def test_equals_numpy_on_a_device(expression, opencl, tmp_path):
    job = define(expression, tmp_path)
    expected = outcome(job, sample(*SAMPLES[0]))
    tensors = [od.Tensor(each).to(opencl) for each in sample(*SAMPLES[0])]
    results = outcome(od.fuse(job, strict=type(expected) is list), tensors)
    if type(expected) is list:
        assert_agree(results, expected, expression)
    else:
        assert results is expected


def test_elementwise_functions_share_one_pass(device):
    def function(x, y, m):
        angle = np.copysign(np.radians(np.fmax(x, y)), np.nan_to_num(y))
        curve = np.select([np.isclose(x, y), np.signbit(x)], [np.polyval(np.float32([1, 2]), x), y])
        return np.add(angle, 1, out=curve, where=m), np.maximum.reduce(np.degrees(y))

    arguments, fused = sample(*SAMPLES[0]), od.fuse(function, strict=True)
    assert_same(fused(*arguments, device=device), function(*arguments))
    assert len(fused.explain(*arguments, device=device).passes) == 1


@pytest.mark.parametrize(
    ("function", "reads"),
    [(np.nansum, 1), (np.nanmean, 1), (np.nanstd, 2), (np.linalg.norm, 1), (np.add.reduce, 1)],
)
def test_a_reduction_reads_its_data_once_for_each_sum(function, reads):
    passes = od.fuse(lambda x: function(x * 2, axis=1)).explain(od.TensorInfo((5, 7), "f32")).passes
    assert [each.shape for each in passes].count((5, 7)) == reads


@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16])
def test_every_16_bit_float(dtype):
    def function(x):
        angles = np.radians(x), np.deg2rad(x), np.degrees(x), np.rad2deg(x)
        return angles, np.signbit(x), np.copysign(x, x[::-1]), np.nan_to_num(x)

    x = np.arange(2**16, dtype="u2").view(dtype)
    with np.errstate(all="ignore"):
        assert_same(od.fuse(function, strict=True)(x), function(x))


def test_the_methods_of_one_ufunc_are_told_apart():
    def function(x):
        return [each(x) for each in (np.add.reduce, np.add.accumulate, np.maximum.reduce) * 2]

    x = np.arange(6).reshape(2, 3)
    assert_same(od.fuse(function)(x), function(x))


@pytest.mark.parametrize(
    "function", [lambda x: np.gradient(x, axis=0), lambda x: np.average(x, weights=x)]
)
def test_what_branches_or_writes_stays_lazy_in_dask(function):
    def refuse(*args, **keywords):
        raise AssertionError("it was computed")

    dask, da = pytest.importorskip("dask"), pytest.importorskip("dask.array")
    x = np.arange(8.0) ** 2
    with dask.config.set(scheduler=refuse):
        result = od.fuse(lambda x: function(x + 1))(da.from_array(x, 4))
    assert_same(result.compute(), function(x + 1))


def test_arrays_inside_the_views_of_a_dict():
    def function(x):
        rules = {"low": x < 0, "high": x > 2}
        picked = np.select([x > 0], {"same": x}.values())
        return np.select(rules.values(), [-x, x * 2]), picked, np.arange(3, like=x)

    x = np.array([1.0, -2, 3])
    assert_same(od.fuse(function)(x), function(x))
