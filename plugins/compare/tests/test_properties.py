"""Every kernel against a plain Python loop, over types, shapes, layouts and thread counts."""

import operator

from opdock.testing import assert_elementwise, on_every_kernel

# One type of each size: the loops depend on the sizes alone.
SIZES = ("uint8", "float16", "float32", "int64")


@on_every_kernel("less", *SIZES, device_dtypes=["uint8", "float32"])
def test_a_comparison_equals_a_python_loop(run):
    assert_elementwise(run, operator.lt, out_dtype="bool")


@on_every_kernel("where", *SIZES, device_dtypes=["float32"])
def test_where_equals_a_python_loop(run):
    types = ["bool", run.dtype, run.dtype]
    assert_elementwise(run, lambda condition, a, b: a if condition else b, input_dtypes=types)
