"""Every kernel against a plain Python loop, over types, shapes, layouts and thread counts."""

import math

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from opdock.testing import LAYOUTS, assert_same, lay_out, on_every_kernel

seeded = settings(
    derandomize=True,
    database=None,
    suppress_health_check=HealthCheck,
    deadline=None,
    max_examples=12,
)
layouts, threads = st.sampled_from(LAYOUTS), st.sampled_from([1, 2, 7])


def floor(value):
    return math.copysign(math.floor(value), value) if math.isfinite(value) else value


def enlarged(x, count):
    """Repeated along a new first axis, until there is work for `count` threads."""
    return np.broadcast_to(x, (count * 65536 // max(x.nbytes, 1) + 1, *x.shape)) if count > 1 else x


@on_every_kernel("floor")
@seeded
@given(data=st.data(), count=threads)
def test_equals_a_python_loop(run, data, count):
    x = data.draw(arrays.arrays(run.dtype, arrays.array_shapes(min_dims=0, min_side=0, max_side=9)))
    with np.errstate(invalid="ignore"):
        expected = np.array([floor(float(each)) for each in x.flat], run.dtype).reshape(x.shape)
    x = lay_out(enlarged(x, count), data.draw(layouts), run.device)
    assert_same(run.on_threads(count)(x), enlarged(expected, count))
