"""Quotients and roots have the CPU's bits, also on a device whose own are some places off."""

import subprocess
import sys

import attrs
import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

# In place of the device's quotient and root: a reciprocal, and the errors that OpenCL allows.
ESTIMATES = {
    "reciprocal": ("a * (1 / b)", "x * (1 / sqrt(x))"),
    "too high": ("as_float(as_int(a / b) + 2)", "as_float(as_int(sqrt(x)) + 3)"),
    "too low": ("as_float(as_int(a / b) - 2)", "as_float(as_int(sqrt(x)) - 3)"),
}
EDGES = np.float32([0, 1e-45, 3e-45, 1.1754942e-38, 1.1754944e-38, 1, 2, 3, 41, 82, 3.4028235e38])
EDGES = np.concatenate([EDGES, -EDGES, np.float32([np.inf, -np.inf, np.nan])])


def operands(count):
    """Any bits, special values, whole numbers, and quotients near midpoints and among denormals."""
    random = np.random.default_rng(0)
    a, b = random.integers(2**32, size=(2, count), dtype="u4").view("f4")
    whole, times = random.integers(1, 4000, (2, count)).astype("f4")
    q, d = random.uniform(1, 2, (2, count)).astype("f4")
    midway = ((q + 2.0**-24 * np.ones(count)) * d).astype("f4")
    tiny = ((whole + np.float64(0.5)) * 2.0**-49 * d).astype("f4")
    pairs = (a, b), (whole * times, whole), (midway, d), (tiny, d * np.float32(2**100))
    pairs += ((np.repeat(EDGES, len(EDGES)), np.tile(EDGES, len(EDGES))),)
    return map(np.concatenate, zip(*pairs, strict=True))


def check(device, count=50_000):
    a, b = operands(count)
    with np.errstate(all="ignore"):
        assert_same(od.ops.div(a, b, device=device), a / b)
        assert_same(od.ops.sqrt(a, device=device), np.sqrt(a))
        assert_same(od.ops.remainder(a, b, device=device), a % b)
        assert_same(od.ops.floor_divide(a, b, device=device), a // b)
        assert_same(od.fuse(lambda a, b: np.sqrt(a / b))(a, b, device=device), np.sqrt(a / b))
    assert od.ops.remainder(np.float32([41]), 41, device=device).tolist() == [0]
    assert od.ops.floor_divide(np.float32([41, 82]), 41, device=device).tolist() == [1, 2]
    for scale in np.float32([41, 0.0235, 3]):
        halves = (np.arange(255, dtype="f4") + np.float32(0.5)) * scale
        stored = od.ops.cast(halves, "qasymm8", out_quant=od.Quant(scale), device=device)
        assert_same(stored.numpy(), np.rint(halves / scale).astype("u1"))


def test_on_the_device_as_it_is(device):
    check(device)


def simulate(quotient, root):
    """Runs in a new Python, since devices are listed once."""
    from _opdock_backends.opencl import discovery, program

    def describe(name, handle, truly=discovery.describe):
        device = truly(name, handle)
        return attrs.evolve(device, features=[*device.features, "inexact_division"])

    def sized(text, group_size, truly=program._sized):
        for own, estimate in [
            ("float b) { return a / b; }", quotient),
            ("float x) { return sqrt(x); }", root),
        ]:
            assert text.count(own) == 1
            text = text.replace(own, f"{own.partition('{')[0]} {{ return {estimate}; }}")
        return truly(text, group_size)

    discovery.describe, program._sized = describe, sized
    check("opencl")


@pytest.mark.slow
@pytest.mark.parametrize("estimates", ESTIMATES.values(), ids=ESTIMATES)
def test_on_a_simulated_device_that_errs(opencl, estimates):
    script = f"import runpy; runpy.run_path({__file__!r})['simulate'](*{estimates!r})"
    command = [sys.executable, "-Werror::RuntimeWarning", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
