"""Small inputs that similar libraries have got wrong. At 67 elements they reach body and tail."""

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same, on_every_kernel

short_and_long = pytest.mark.parametrize("length", [None, 67])
INF, NAN = np.inf, np.nan

# The inputs and then the result, for each operator.
OF_INT32 = {
    "floor_divide": ([-(2**31), 7, -7, 0], [-1, 0, 2, -3], [-(2**31), 0, -4, 0]),
    "remainder": ([-(2**31), 7, -7, 7], [-1, 0, 2, -2], [0, 0, 1, -1]),
    "mul": ([2**16, -(2**31), 2**31 - 1], [2**16, -1, 2], [0, -(2**31), -2]),
    "abs": ([-(2**31), -5], [-(2**31), 5]),
}
OF_FLOAT32 = {
    "floor_divide": (
        [1, -1, 0.0, -0.0, -1, 1, INF, 3e38, 0, 1],
        [0.1, 0.1, -3, 3, INF, -0.0, 2, 1e-30, 0, INF],
        [9, -10, -0.0, -0.0, -1, -INF, NAN, INF, NAN, 0],
    ),
    "remainder": (
        [6, -6, -1, 1, 1, INF, 2.0**127, -1e-30, 2.0**127],
        [-3, 3, INF, INF, 0, 2, 3, 1, 3 * 2.0**-149],
        [-0.0, 0, INF, 1, NAN, NAN, 2, 1, 2.0**-149],
    ),
    "minimum": ([0.0, -0.0, NAN, 1], [-0.0, 0.0, 1, NAN], [-0.0, -0.0, NAN, NAN]),
    "maximum": ([0.0, -0.0, NAN, 1], [-0.0, 0.0, 1, NAN], [0.0, 0.0, NAN, NAN]),
    "clip": ([NAN, 1, 1, -0.0, 5], [0, NAN, 0, 0, 9], [1, 2, NAN, 1, 2], [NAN, NAN, NAN, 0.0, 2]),
    "div": ([1, -1, 0, 5], [-0.0, INF, 0, 3], [-INF, -0.0, NAN, 1.6666666]),
    "sqrt": ([-0.0, -1, INF, 2.0**-148], [-0.0, NAN, INF, 2.0**-74]),
    "neg": ([0.0, -INF], [-0.0, INF]),
}


def array(values, dtype, length):
    return np.resize(np.array(values, dtype), length or len(values))


@short_and_long
@on_every_kernel(OF_INT32, "int32")
def test_integers_wrap_and_never_trap(run, length):
    *inputs, expected = (array(each, run.dtype, length) for each in OF_INT32[run.kernel.op])
    assert_same(run(*inputs), expected)


@short_and_long
@on_every_kernel(OF_FLOAT32, "float32")
def test_zeros_infinities_and_huge_quotients(run, length):
    *inputs, expected = (array(each, run.dtype, length) for each in OF_FLOAT32[run.kernel.op])
    assert_same(run(*inputs), expected)


@short_and_long
@on_every_kernel("add", "int8")
def test_overflow(run, length):
    a, b = array([120, -120, 5], "int8", length), array([20, -20, -9], "int8", length)
    assert_same(run(a, b), array([-116, 116, -4], "int8", length))
    assert_same(run(a, b, policy="saturate"), array([127, -128, -4], "int8", length))


@short_and_long
@on_every_kernel("add", "qasymm8")
def test_a_broadcast_operand_keeps_its_own_quantization_and_ties_go_to_even(run, length):
    a = od.Tensor(np.array([30], "uint8"), od.Quant(0.5, 10))
    b = od.Tensor(array([8, 5, 7, 255], "uint8", length), od.Quant(0.25, 4))
    expected = array([122, 120, 122, 246], "uint8", length)
    assert_same(run(a, b, out_quant=od.Quant(0.5, 100)), expected)


@short_and_long
@on_every_kernel("add", "qsymm16", device_dtypes=[])
def test_the_largest_ratio_clamps_before_it_converts(run, length):
    a, b = (
        od.Tensor(array(values, "int16", length), od.Quant(2.0**100))
        for values in ([32767, -32768, 5, 1], [32767, -32768, -5, 0])
    )
    expected = array([32767, -32768, 0, 32767], "int16", length)
    assert_same(run(a, b, out_quant=od.Quant(2.0**-11)), expected)


@on_every_kernel(["floor_divide", "remainder"], "int32")
def test_a_divisor_serves_its_own_row_and_call_alone(run):
    exact = {"floor_divide": np.floor_divide, "remainder": np.remainder}[run.kernel.op]
    a = np.arange(-3000, 3000, dtype="int32").reshape(4, -1)
    for b in (7, a | 1, np.int32([[3], [-5], [1], [1000]]), a[0] | 1, -7):
        assert_same(run(a, b), exact(a, b))
    assert_same(run(100_000, a | 1), exact(100_000, a | 1))
