"""Small inputs that similar libraries have got wrong. At 67 elements they reach body and tail."""

import numpy as np
import pytest

from opdock.testing import assert_same, on_every_kernel

short_and_long = pytest.mark.parametrize("length", [None, 67])

HALVES = [0.5, 1.5, 2.5, -0.5, -1.5, 0.49999997, 8388607.5, -1e-40]
ROUNDED = {
    "floor": [0, 1, 2, -1, -2, 0, 8388607, -1],
    "ceil": [1, 2, 3, -0.0, -1, 1, 8388608, -0.0],
    "trunc": [0, 1, 2, -0.0, -1, 0, 8388607, -0.0],
    "round": [0, 2, 2, -0.0, -2, 0, 8388608, -0.0],
}


def array(values, dtype, length):
    return np.resize(np.array(values, dtype), length or len(values))


@short_and_long
@on_every_kernel("floor", "float32", "float64")
def test_keeps_large_values_negative_zero_and_infinity(run, length):
    x = array([3e9, -0.0, -0.25, np.inf, -1e19, np.nan, -np.inf], run.dtype, length)
    assert_same(run(x), array([3e9, -0.0, -1, np.inf, -1e19, np.nan, -np.inf], run.dtype, length))


@short_and_long
@on_every_kernel(ROUNDED, "float32")
def test_ties_and_the_sign_of_zero(run, length):
    expected = array(ROUNDED[run.kernel.op], "float32", length)
    assert_same(run(array(HALVES, "float32", length)), expected)


@short_and_long
@on_every_kernel("floor", "float32")
def test_a_negative_denormal_is_below_zero(run, length):
    assert_same(run(array([-1e-40], "float32", length)), array([-1], "float32", length))


@on_every_kernel("floor", "float32")
def test_empty(run):
    assert_same(run(np.empty((0, 3), run.dtype)), np.empty((0, 3), run.dtype))
