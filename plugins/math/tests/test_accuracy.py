"""Errors against a wider type and against mpmath. tools/accuracy.py goes through all of float32."""

import functools
import runpy
from pathlib import Path

import numpy as np
import pytest

from opdock.plugin import Ulps
from opdock.testing import assert_same, input_grid, on_every_kernel

TOOL = runpy.run_path(str(Path(__file__).parents[1] / "tools/accuracy.py"))
ALL, BINARY = list(TOOL["FUNCTIONS"]), TOOL["BINARY"]
UNARY = [op for op in ALL if op not in BINARY]
WIDE = ["float32", "float64"]


def assert_within_bound(run, inputs):
    result = run(*inputs)
    with np.errstate(all="ignore"):
        worst = TOOL["worst_of"](run.kernel.op, inputs, result)
    assert worst.error <= TOOL["bound_of"](run.kernel.op, run.dtype), worst
    return result


@functools.cache
def samples(op, dtype):
    with np.errstate(all="ignore"):
        return TOOL["draw"](op, input_grid(dtype, 4)[0].dtype, seed=1, count=4096)


@on_every_kernel(UNARY, "float16", "bfloat16", device_dtypes=WIDE)
def test_every_16_bit_input(run):
    assert_within_bound(run, input_grid(run.dtype))


@on_every_kernel(ALL, device_dtypes=WIDE)
def test_edges_and_samples(run):
    op = run.kernel.op
    a, b = input_grid(run.dtype, 2)
    for inputs in ([a, b] if op in BINARY else [b[:500]], samples(op, run.dtype)):
        assert_within_bound(run, inputs)


@on_every_kernel(["sin", "cos", "tan"], *WIDE)
def test_beside_right_angles(run):
    """Here the reduction cancels most. The multiples go on to where it changes its method."""
    multiples = np.concatenate([np.arange(1, 5000), np.geomspace(5000, 2e12, 8000).round()])
    nearest = (multiples * np.arccos(np.longdouble(0))).astype(run.dtype)
    x = np.concatenate([nearest, np.nextafter(nearest, 0), np.nextafter(nearest, np.inf)])
    largest = np.abs(assert_within_bound(run, [x])).max()
    assert largest == 1 or run.kernel.op == "tan"


@on_every_kernel(["exp", "exp2", "expm1", "sinh", "cosh"], *WIDE)
def test_where_results_overflow_and_vanish(run):
    limits = np.finfo(run.dtype)
    log = np.log2 if run.kernel.op == "exp2" else np.log
    ends = log(np.array([limits.max, limits.tiny, limits.smallest_subnormal], np.longdouble))
    steps = np.concatenate([np.arange(-20, 21) * limits.eps * 64, np.linspace(-3, 3, 200)])
    assert_within_bound(run, [np.add.outer(ends, steps).astype(run.dtype).ravel()])


@on_every_kernel(["hypot", "arctan2"], *WIDE)
def test_sides_of_every_size(run):
    """Their squares overflow or vanish long before they do."""
    limits = np.finfo(run.dtype)
    sizes = np.ldexp(1.0, np.arange(limits.minexp - limits.nmant, limits.maxexp))[:, None]
    a, b = sizes * [1.9, 1.3, -1.7, 0.0], sizes * [1.9, -0.7, 1e-5, 1.1]
    assert_within_bound(run, [each.astype(run.dtype).ravel() for each in (a, b)])


@functools.cache
def by_mpmath(op, dtype):
    """Finite inputs with real results of ordinary size, and those results."""
    mpmath = pytest.importorskip("mpmath")
    inputs = np.array(samples(op, dtype))[:, :300]
    with np.errstate(all="ignore"):
        inputs = inputs[:, np.isfinite(inputs).all(0)]
        rough = np.abs(TOOL["FUNCTIONS"][op](*inputs))
    inputs = np.ascontiguousarray(inputs[:, (rough > 0) & (rough < np.finfo(dtype).max)])
    assert inputs.shape[1] > 60
    unlike = {
        "exp2": lambda x: mpmath.power(2, x),
        "log2": lambda x: mpmath.log(x, 2),
        "cbrt": lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)),
    }
    function = unlike.get(op) or getattr(mpmath, op.replace("arc", "a"))
    with mpmath.workprec(200):
        exact = [float(each) for each in map(function, *inputs.tolist())]
    return inputs, np.array(exact, dtype)


@on_every_kernel(ALL, *WIDE)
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
