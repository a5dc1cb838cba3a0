"""Errors against a wider type and against mpmath. tools/accuracy.py goes through all of float32."""

import functools
import runpy
from pathlib import Path

import numpy as np
import pytest

from opdock.plugin import Ulps
from opdock.testing import assert_same, input_grid, on_every_kernel

TOOL = runpy.run_path(str(Path(__file__).parents[1] / "tools/accuracy.py"))
UNARY = ["exp", "log", "tanh", "sin", "cos"]
WIDE = ["float32", "float64"]


def assert_within(run, inputs, bound):
    result = run(*inputs)
    with np.errstate(all="ignore"):
        worst = TOOL["worst_of"](run.kernel.op, inputs, result)
    assert worst.error <= bound, worst
    return result


@functools.cache
def samples(op, dtype):
    with np.errstate(all="ignore"):
        return TOOL["draw"](op, input_grid(dtype, 4)[0].dtype, seed=1, count=4096)


@on_every_kernel(UNARY, "float16", "bfloat16", device_dtypes=WIDE)
def test_every_16_bit_input(run):
    assert_within(run, input_grid(run.dtype), 1)


@on_every_kernel([*UNARY, "power"], device_dtypes=WIDE)
def test_edges_and_samples(run):
    op = run.kernel.op
    a, b = input_grid(run.dtype, 2)
    for inputs in ([a, b] if op == "power" else [b[:500]], samples(op, run.dtype)):
        assert_within(run, inputs, 3 if run.dtype in WIDE else 1)


@on_every_kernel(["sin", "cos"], *WIDE)
def test_beside_right_angles(run):
    """Here the reduction cancels most. The multiples go on to where it changes its method."""
    multiples = np.concatenate([np.arange(1, 5000), np.arange(5000, 1_100_000, 499)])
    nearest = (multiples * np.arccos(np.longdouble(0))).astype(run.dtype)
    x = np.concatenate([nearest, np.nextafter(nearest, 0), np.nextafter(nearest, np.inf)])
    assert np.abs(assert_within(run, [x], 3)).max() == 1


@on_every_kernel("exp", *WIDE)
def test_where_exp_overflows_and_vanishes(run):
    limits = np.finfo(run.dtype)
    ends = np.log(np.array([limits.max, limits.tiny, limits.smallest_subnormal], np.longdouble))
    steps = np.concatenate([np.arange(-20, 21) * limits.eps * 64, np.linspace(-3, 3, 200)])
    assert_within(run, [np.add.outer(ends, steps).astype(run.dtype).ravel()], 3)


@functools.cache
def by_mpmath(op, dtype):
    """Finite inputs with real results of ordinary size, and those results."""
    mpmath = pytest.importorskip("mpmath")
    inputs = np.array(samples(op, dtype))[:, :300]
    with np.errstate(all="ignore"):
        inputs = inputs[:, np.isfinite(inputs).all(0)]
        rough = np.abs(getattr(np, op)(*inputs))
    inputs = np.ascontiguousarray(inputs[:, np.isfinite(rough) & (rough > 0)])
    assert inputs.shape[1] > 100
    with mpmath.workprec(200):
        exact = [float(each) for each in map(getattr(mpmath, op), *inputs.tolist())]
    return inputs, np.array(exact, dtype)


@on_every_kernel([*UNARY, "power"], *WIDE)
def test_against_mpmath(run):
    inputs, expected = by_mpmath(run.kernel.op, run.dtype)
    assert_same(run(*inputs), expected, Ulps(3))


@pytest.mark.parametrize(
    ("op", "x", "result", "error"),
    [
        ("exp", 0, 1 + 2**-22, 2),
        ("exp", -(2**-30), 1 - 2**-23, 2 - 2**-6),
        ("exp", 100, np.inf, 0),
        ("exp", 100, np.finfo("float32").max, 1),
        ("exp", -200, 3 * 2**-149, 3),
        ("sin", -0.0, 0, np.inf),
        ("log", -1, np.nan, 0),
        ("log", -1, 0, np.inf),
        ("log", 1, np.nan, np.inf),
    ],
)
def test_the_measure_of_error(op, x, result, error):
    with np.errstate(all="ignore"):
        found = TOOL["errors"](op, [np.float32([x])], np.float32([result]))
    assert found[0] == pytest.approx(error)
