"""Every 16-bit float, and every exponent of the wider types."""

import functools
import math

import numpy as np
import pytest

from opdock.testing import assert_same, input_grid, on_every_kernel

ORACLES = {"floor": math.floor, "ceil": math.ceil, "trunc": math.trunc, "round": round}


@functools.cache
def inputs_and_results(op, dtype):
    (x,) = input_grid(dtype)
    with np.errstate(invalid="ignore"):
        results = [
            math.copysign(ORACLES[op](each), each) if math.isfinite(each) else each
            for each in x.astype(float).tolist()
        ]
        return x, np.array(results).astype(x.dtype)


@on_every_kernel(ORACLES, device_dtypes=["float32"])
def test_every_leading_bit_pattern(run):
    x, expected = inputs_and_results(run.kernel.op, run.dtype)
    assert_same(run(x), expected)


@pytest.mark.slow
@on_every_kernel(ORACLES)
def test_all_types_on_every_device(run):
    x, expected = inputs_and_results(run.kernel.op, run.dtype)
    assert_same(run(x), expected)
