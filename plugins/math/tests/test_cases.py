"""C's special values, and results that must be exact. At 67 elements they reach body and tail."""

import itertools
import math
from math import inf, nan

import numpy as np
import pytest

from opdock.plugin import Ulps
from opdock.testing import assert_same, input_grid, on_every_kernel

WIDE = ["float32", "float64"]
NOT_FINITE = [(inf, nan), (-inf, nan), (nan, nan)]
SPECIAL = {
    "exp": [(0.0, 1), (-0.0, 1), (inf, inf), (-inf, 0), (nan, nan), (6e4, inf), (-6e4, 0)],
    "log": [(1, 0), (0.0, -inf), (-0.0, -inf), (-1, nan), (inf, inf), (-inf, nan), (nan, nan)],
    "tanh": [(95, 1), (-inf, -1), (-0.0, -0.0), (0.0, 0.0), (inf, 1), (-6e4, -1), (nan, nan)],
    "sin": [(0.0, 0.0), (-0.0, -0.0), *NOT_FINITE],
    "cos": [(0.0, 1), (-0.0, 1), *NOT_FINITE],
}


def array(run, values, length=None):
    storage = input_grid(run.dtype, 4)[0].dtype
    return np.resize(np.array(values, float).astype(storage), length or len(values))


@pytest.mark.parametrize("length", [None, 67])
@on_every_kernel(SPECIAL, device_dtypes=WIDE)
def test_special_values(run, length):
    x, expected = (array(run, each, length) for each in zip(*SPECIAL[run.kernel.op], strict=True))
    assert_same(run(x), expected)


def c_power(a, b):
    """Python raises where C gives a NaN or an infinity."""
    try:
        return math.pow(a, b)
    except ValueError:
        return nan if a else math.copysign(inf, a if b % 2 == 1 else 1)


@on_every_kernel("power", device_dtypes=WIDE)
def test_special_powers(run):
    sizes = [0.0, 0.5, 1.0, 2.0, 2.5, 3.0, 255.0, 256.0, inf, nan]
    pairs = [
        (a, b)
        for a, b in itertools.product([*sizes, *(-size for size in sizes)], repeat=2)
        if abs(a) in (0, 1, inf) or abs(b) in (0, inf) or math.isnan(a * b) or (a < 0 and b % 1)
    ]
    a, b = (array(run, each) for each in zip(*pairs, strict=True))
    assert_same(run(a, b), array(run, list(itertools.starmap(c_power, pairs))))


@on_every_kernel("power", device_dtypes=WIDE)
def test_a_half_power_is_no_square_root(run):
    assert_same(run(array(run, [-0.0, -inf], 67), 0.5), array(run, [0, inf], 67))


@on_every_kernel("power", *WIDE)
def test_small_whole_powers_are_exact(run):
    pairs = [(a, b) for a in range(-12, 13) for b in range(7)]
    a, b = (array(run, each) for each in zip(*pairs, strict=True))
    assert_same(run(a, b), array(run, [a**b for a, b in pairs]))


@on_every_kernel("power", *WIDE)
def test_every_power_of_two_is_exact(run):
    limits = np.finfo(run.dtype)
    exponents = np.arange(limits.minexp - limits.nmant, limits.maxexp)
    expected = np.ldexp(array(run, [1]), exponents)
    assert_same(run(2, exponents.astype(run.dtype)), expected)


@on_every_kernel("power", *WIDE)
def test_the_last_odd_exponents(run):
    last = 2.0 ** (np.finfo(run.dtype).nmant + 1)
    b = array(run, [last / 2 - 0.5, last / 2 + 1, last - 2, last - 1, last, last + 2])
    assert_same(run(-1, b), array(run, [nan, -1, 1, -1, 1, 1]))


@on_every_kernel("power", *WIDE)
def test_infinity_to_the_lowest_int64(run):
    assert_same(run(array(run, [-inf]), -(2.0**63)), [0])


@on_every_kernel(["tanh", "sin"], *WIDE)
def test_denormals_pass_through(run):
    limits = np.finfo(run.dtype)
    x = array(run, [limits.smallest_subnormal, -limits.tiny / 3], 67)
    assert_same(run(x), x)


@on_every_kernel("cos", "float64")
def test_the_angle_nearest_to_a_right_one(run):
    x = np.array([math.ldexp(6381956970095103, 797)])
    assert_same(run(x), [-4.687165924254628e-19], Ulps(3))
