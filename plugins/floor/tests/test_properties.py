"""Every kernel against a plain Python loop, over types, shapes, layouts and thread counts."""

import math

from opdock.testing import assert_elementwise, on_every_kernel


@on_every_kernel("floor", device_dtypes=["float16", "float32"])
def test_equals_a_python_loop(run):
    assert_elementwise(run, lambda x: math.copysign(math.floor(x), x) if math.isfinite(x) else x)
