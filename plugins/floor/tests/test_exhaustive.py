"""Every float16, and every exponent of the wider types."""

import functools
import math

import numpy as np

from opdock.testing import assert_same, on_every_kernel


@functools.cache
def inputs_and_floors(dtype):
    """Each value of the top 16 bits, with the other bits all clear and all set."""
    spare = np.dtype(dtype).itemsize * 8 - 16
    top = np.arange(1 << 16, dtype=f"uint{spare + 16}") << spare
    x = np.unique([top, top | ((1 << spare) - 1)]).view(dtype)
    floors = [
        math.copysign(math.floor(each), each) if math.isfinite(each) else each
        for each in x.tolist()
    ]
    with np.errstate(invalid="ignore"):
        return x, np.array(floors, dtype)


@on_every_kernel("floor")
def test_every_leading_bit_pattern(run):
    x, expected = inputs_and_floors(run.dtype)
    assert_same(run(x), expected)
