"""The math functions, fused with no hand-over, against NumPy and SciPy."""

import ml_dtypes
import numpy as np
import pytest

import opdock as od
from opdock.plugin import Ulps
from opdock.testing import assert_same

UNARY = """exp exp2 expm1 log log2 log10 log1p sin cos tan arcsin arccos arctan sinh cosh tanh
cbrt""".split()  # noqa: SIM905
SPECIAL = [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 120, -120]
# NumPy's own results are up to 4 ULP from the truth.
CLOSE = Ulps(7)


def pair(dtype):
    rng = np.random.default_rng(0)
    x, y = np.concatenate(
        [np.reshape(np.meshgrid(SPECIAL, SPECIAL), (2, -1)), rng.normal(0, 2, (2, 99))], 1
    )
    with np.errstate(invalid="ignore"):
        return x.astype(dtype), y.astype(dtype)


def everything(x, y):
    return (
        [getattr(np, name)(x) for name in UNARY],
        np.arctan2(x, y),
        np.hypot(x, y),
        np.hypot(3, y),
    )


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ml_dtypes.bfloat16, "i1", "u2", "i8", "?"])
def test_each_has_numpys_type_and_nearly_its_value(dtype):
    with np.errstate(all="ignore"):
        expected = everything(*pair(dtype))
    assert_same(od.fuse(everything, strict=True)(*pair(dtype)), expected, CLOSE)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_device_gives_the_same_bits(dtype, opencl):
    fused = od.fuse(everything, strict=True)
    assert_same(fused(*pair(dtype), device=opencl), fused(*pair(dtype)))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_logaddexp(dtype, device):
    def function(x, y):
        return np.logaddexp(x, y), np.logaddexp(0, x)

    x, y = pair(dtype)
    results = od.fuse(function, strict=True)(x, y, device=device)
    with np.errstate(all="ignore"):
        for ours, theirs in zip(results, function(x, y), strict=True):
            assert ours.dtype == theirs.dtype
            # The two terms may cancel, here as in NumPy.
            eps = np.finfo(dtype).eps
            np.testing.assert_allclose(ours, theirs, rtol=4 * eps, atol=2 * eps)
        assert_same(results[1], np.logaddexp(0, x), CLOSE)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i2"])
def test_scipys_erf_and_expit(dtype, device):
    special = pytest.importorskip("scipy.special")

    def function(x):
        return special.erf(x), special.expit(x)

    x, _ = pair(dtype)
    assert_same(od.fuse(function, strict=True)(x, device=device), function(x), CLOSE)


def test_the_digits_of_ten():
    digits = od.fuse(lambda v: np.floor(np.log(v) / np.log(10)), strict=True)
    assert_same(digits(np.array([10.0])), [1])
