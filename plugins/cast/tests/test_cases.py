"""Small inputs that similar libraries have got wrong. At 67 elements they reach body and tail."""

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same, on_every_kernel

short_and_long = pytest.mark.parametrize("length", [None, 67])


def array(values, dtype, length):
    return np.resize(np.array(values, dtype), length or len(values))


@short_and_long
@on_every_kernel("cast", "float32")
def test_floats_saturate_and_nan_is_zero(run, length):
    x = array([np.nan, np.inf, -3, 255.9], "float32", length)
    assert_same(run(x, "uint8"), array([0, 255, 0, 255], "uint8", length))
    assert_same(run(array([2**31], "float32", length), "int32"), array([2**31 - 1], "i4", length))


@short_and_long
@on_every_kernel("cast", "float64")
def test_the_highest_int64_is_no_float(run, length):
    assert_same(run(array([2**63], "float64", length), "int64"), array([2**63 - 1], "i8", length))


@short_and_long
@on_every_kernel("cast", "float64")
def test_a_way_through_float32_would_round_twice(run, length):
    for dtype, bits in [("float16", 10), ("bfloat16", 7)]:
        result = run(array([1 + 2 ** -(bits + 1) + 2**-30], "float64", length), dtype)
        assert_same(result, [1 + 2**-bits] * (length or 1))


@short_and_long
@on_every_kernel("cast", "float32")
def test_rounding_to_bfloat16_keeps_every_nan(run, length):
    x = array([0x7F800100, 0x7FFFFFFF], "uint32", length).view("float32")
    assert_same(run(x, "bfloat16"), [np.nan] * (length or 2))


@short_and_long
@on_every_kernel("cast", "float32")
def test_quantizing_rounds_to_even_before_it_adds_the_zero_point(run, length):
    x = array([0.25, 0.75, -0.25, 1e10, np.nan], "float32", length)
    result = run(x, "qasymm8", out_quant=od.Quant(0.5, 3))
    assert_same(result, od.Tensor(array([3, 5, 3, 255, 3], "uint8", length), od.Quant(0.5, 3)))


@on_every_kernel("cast", "uint8")
def test_empty(run):
    assert_same(run(np.empty((0, 3), "uint8"), "float32"), np.empty((0, 3), "float32"))
