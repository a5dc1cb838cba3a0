"""The mean, against plain Python."""

import math

import ml_dtypes
import numpy as np
import pytest

import opdock as od
from opdock.testing import LAYOUTS, assert_same, lay_out, on_every_kernel

# A type, the one that its mean is computed in, and the result's.
TYPES = {
    "bool": ("float64", "float64"),
    "uint8": ("float64", "float64"),
    "int64": ("float64", "float64"),
    "float16": ("float32", "float16"),
    "bfloat16": ("float32", ml_dtypes.bfloat16),
    "float32": ("float32", "float32"),
}


@on_every_kernel("mean", *TYPES, device_dtypes=["float32"])
def test_is_the_rounded_sum_over_the_count(run):
    wide, own = TYPES[np.dtype(run.dtype).name]
    # So few digits that fsum's float64 is exact, and the sum is rounded only once.
    x = np.random.default_rng(0).integers(0, 60_000, (3, 67)).astype(run.dtype)
    x[1, ::2] = 0
    for axis, lines in [(0, x.T), (1, x), (None, x.ravel()[None])]:
        sums = np.array([math.fsum(line) for line in lines.astype("float64")]).astype(wide)
        expected = (sums / lines.shape[1]).astype(own)
        for layout in LAYOUTS:
            mean = run(lay_out(x, layout), axis=axis, keepdims=True)
            assert_same(mean.ravel(), expected)


@on_every_kernel("mean", "float32")
def test_special_values(run):
    x = np.float32([[1e30, 3, -1e30], [-0.0, -0.0, -0.0], [3e38, 3e38, 0], [np.inf, -np.inf, 0]])
    assert_same(run(x, axis=1), [1, 0, np.inf, np.nan])
    assert_same(run(x[:, :0], axis=1), [np.nan] * 4)


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        (np.float16([6e4, 6e4]), np.float16(6e4)),
        (np.int64([2**62] * 4), np.float64(2**62)),
        (np.broadcast_to(np.float32(1), 2**24 + 1), np.float32(2**24 / (2**24 + 1))),
    ],
    ids=["a sum past float16", "a sum past int64", "a count past float32"],
)
def test_what_the_inputs_type_cannot_hold(x, expected):
    assert_same(od.ops.mean(x), expected)
