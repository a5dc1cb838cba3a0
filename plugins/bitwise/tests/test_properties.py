"""Every kernel against a plain Python loop, over types, shapes, layouts and thread counts."""

import math
import operator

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
    max_examples=6,
)
layouts, threads = st.sampled_from(LAYOUTS), st.sampled_from([1, 2, 7])

shape_pairs = arrays.mutually_broadcastable_shapes(num_shapes=2, max_dims=3, min_side=0, max_side=9)

FUNCTIONS = {"bitwise_and": operator.and_, "bitwise_or": operator.or_, "bitwise_xor": operator.xor}
ON_DEVICES = ["bool", "uint8"]


def enlarged(x, count, shape):
    """Repeated along a new first axis, until a result of `shape` has work for `count` threads."""
    copies = count * 65536 // max(math.prod(shape) * x.itemsize, 1) + 1
    return np.broadcast_to(x, (copies, *shape)) if count > 1 else x


@on_every_kernel(FUNCTIONS, device_dtypes=ON_DEVICES)
@seeded
@given(data=st.data(), shapes=shape_pairs, count=threads)
def test_equals_a_python_loop(run, data, shapes, count):
    shape, function = shapes.result_shape, FUNCTIONS[run.kernel.op]
    a, b = (data.draw(arrays.arrays(run.dtype, each)) for each in shapes.input_shapes)
    values = [function(x.item(), y.item()) for x, y in np.broadcast(a, b)]
    expected = np.array(values, run.dtype).reshape(shape)
    a, b = (
        lay_out(each, data.draw(layouts), run.device) for each in (enlarged(a, count, shape), b)
    )
    assert_same(run.on_threads(count)(a, b), enlarged(expected, count, shape))


@on_every_kernel("bitwise_not", device_dtypes=ON_DEVICES)
@seeded
@given(data=st.data(), count=threads)
def test_not_equals_a_python_loop(run, data, count):
    x = data.draw(arrays.arrays(run.dtype, arrays.array_shapes(min_dims=0, min_side=0, max_side=9)))
    all_ones = {"b": 1, "i": -1, "u": 256**x.itemsize - 1}[x.dtype.kind]
    expected = np.array([all_ones - int(each) for each in x.flat], run.dtype).reshape(x.shape)
    given = lay_out(enlarged(x, count, x.shape), data.draw(layouts), run.device)
    assert_same(run.on_threads(count)(given), enlarged(expected, count, x.shape))
