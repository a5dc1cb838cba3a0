"""C's special values. At 67 elements they reach body and tail."""

import itertools
import math
from math import inf, nan, pi

import numpy as np
import pytest

from opdock.plugin import Ulps
from opdock.testing import assert_same, input_grid, on_every_kernel

WIDE = ["float32", "float64"]
NOT_FINITE = [(inf, nan), (-inf, nan), (nan, nan)]
ZEROS = [(0.0, 0.0), (-0.0, -0.0)]
ODD = [*ZEROS, (inf, inf), (-inf, -inf), (nan, nan)]
SATURATING = [*ZEROS, (95, 1), (inf, 1), (-inf, -1), (-6e4, -1), (nan, nan)]
EXP = [(0.0, 1), (-0.0, 1), (inf, inf), (-inf, 0), (nan, nan), (6e4, inf), (-6e4, 0)]
LOG = [(1, 0), (0.0, -inf), (-0.0, -inf), (-1, nan), (inf, inf), (-inf, nan), (nan, nan)]
SPECIAL = {
    "exp": EXP,
    "exp2": EXP,
    "expm1": [*ZEROS, (inf, inf), (-inf, -1), (nan, nan), (6e4, inf), (-6e4, -1), (-50, -1)],
    "log": LOG,
    "log2": LOG,
    "log10": LOG,
    "log1p": [*ZEROS, (-1, -inf), (-1.5, nan), (inf, inf), (-inf, nan), (nan, nan)],
    "sin": [*ZEROS, *NOT_FINITE],
    "cos": [(0.0, 1), (-0.0, 1), *NOT_FINITE],
    "tan": [*ZEROS, *NOT_FINITE],
    "arcsin": [*ZEROS, (1, pi / 2), (-1, -pi / 2), (1.5, nan), (-1.5, nan), *NOT_FINITE],
    "arccos": [(1, 0.0), (0.0, pi / 2), (-0.0, pi / 2), (-1, pi), (-1.5, nan), *NOT_FINITE],
    "arctan": [*ZEROS, (1, pi / 4), (-1, -pi / 4), (inf, pi / 2), (-inf, -pi / 2), (nan, nan)],
    "sinh": [*ODD, (6e4, inf), (-6e4, -inf)],
    "cosh": [(0.0, 1), (-0.0, 1), (inf, inf), (-inf, inf), (-6e4, inf), (nan, nan)],
    "tanh": SATURATING,
    "erf": SATURATING,
    "cbrt": [*ODD, (-27, -3)],
}


def array(run, values, length=None):
    storage = input_grid(run.dtype, 4)[0].dtype
    return np.resize(np.array(values, float).astype(storage), length or len(values))


@pytest.mark.parametrize("length", [None, 67])
@on_every_kernel(SPECIAL, device_dtypes=WIDE)
def test_special_values(run, length):
    x, expected = (array(run, each, length) for each in zip(*SPECIAL[run.kernel.op], strict=True))
    assert_same(run(x), expected)


@on_every_kernel(["arctan2", "hypot"], device_dtypes=WIDE)
def test_special_pairs(run):
    values = [0.0, -0.0, 3.0, -3.0, inf, -inf, nan]
    pairs = list(itertools.product(values, repeat=2))
    if run.kernel.op == "hypot":
        pairs = [(a, b) for a, b in pairs if abs(a * b) != 9]
    function = {"arctan2": math.atan2, "hypot": math.hypot}[run.kernel.op]
    a, b = (array(run, each) for each in zip(*pairs, strict=True))
    assert_same(run(a, b), array(run, list(itertools.starmap(function, pairs))))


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
def test_the_last_odd_exponents(run):
    last = 2.0 ** (np.finfo(run.dtype).nmant + 1)
    b = array(run, [last / 2 - 0.5, last / 2 + 1, last - 2, last - 1, last, last + 2])
    assert_same(run(-1, b), array(run, [nan, -1, 1, -1, 1, 1]))


@on_every_kernel("power", *WIDE)
def test_infinity_to_the_lowest_int64(run):
    assert_same(run(array(run, [-inf]), -(2.0**63)), [0])


@on_every_kernel(["expm1", "log1p", "sin", "tan", "arcsin", "arctan", "sinh", "tanh"], *WIDE)
def test_denormals_pass_through(run):
    limits = np.finfo(run.dtype)
    x = array(run, [limits.smallest_subnormal, -limits.tiny / 3], 67)
    assert_same(run(x), x)


@on_every_kernel("cos", "float64")
def test_the_angle_nearest_to_a_right_one(run):
    x = np.array([math.ldexp(6381956970095103, 797)])
    assert_same(run(x), [-4.687165924254628e-19], Ulps(3))
