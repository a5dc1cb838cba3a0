"""Small inputs that similar libraries have got wrong. At 67 elements they reach body and tail."""

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same, on_every_kernel

short_and_long = pytest.mark.parametrize("length", [None, 67])

# a, b, a - b wrapped, and a - b saturated
OVERFLOWS = {
    "uint8": (5, 9, 252, 0),
    "int8": (-120, 20, 116, -128),
    "int32": (0, -(2**31), -(2**31), 2**31 - 1),
    "int64": (-2, 2**63 - 1, 2**63 - 1, -(2**63)),
    "uint64": (2**63, 2**63 + 1, 2**64 - 1, 0),
}


def array(values, dtype, length):
    return np.resize(np.array(values, dtype), length or len(values))


@short_and_long
@on_every_kernel("sub", *OVERFLOWS)
def test_overflow(run, length):
    a, b, wrapped, saturated = (array([each], run.dtype, length) for each in OVERFLOWS[run.dtype])
    assert_same(run(a, b), wrapped)
    assert_same(run(a, b, policy="wrap"), wrapped)
    assert_same(run(a, b, policy="saturate"), saturated)


@short_and_long
@on_every_kernel("sub", "qasymm8")
def test_a_broadcast_operand_keeps_its_own_quantization(run, length):
    a = od.Tensor(np.array([30], "uint8"), od.Quant(0.5, 10))
    b = od.Tensor(array([8, 20, 64], "uint8", length), od.Quant(0.25, 4))
    assert_same(run(a, b, out_quant=od.Quant(0.5, 100)), array([118, 112, 90], "uint8", length))


@short_and_long
@on_every_kernel("sub", "qasymm8_signed")
def test_quantized_ties_go_to_even(run, length):
    a = od.Tensor(array([1, 3, 5, -1, -5], "int8", length), od.Quant(1))
    zeros = od.Tensor(np.zeros(a.shape, "int8"), od.Quant(1))
    assert_same(run(a, zeros, out_quant=od.Quant(2)), array([0, 2, 2, 0, -2], "int8", length))


@short_and_long
@on_every_kernel("sub", "qsymm16")
def test_the_largest_ratio_clamps_before_it_converts(run, length):
    a, b = (
        od.Tensor(array(values, "int16", length), od.Quant(2.0**100))
        for values in ([32767, -32768, 5, 1], [-32768, 32767, 5, 0])
    )
    expected = array([32767, -32768, 0, 32767], "int16", length)
    assert_same(run(a, b, out_quant=od.Quant(2.0**-11)), expected)


@pytest.mark.parametrize("length", [4, 67])
@on_every_kernel("sub", "int32", "float32")
def test_differences_in_place_read_the_old_values(run, length):
    squares = np.arange(1, length + 1, dtype=run.dtype) ** 2
    for x in (od.Tensor(squares.copy()).to(run.device), squares):
        run(x[1:], x[:-1], out=x[1:])
        assert_same(x, list(range(1, 2 * length, 2)))


@pytest.mark.parametrize("width", [3, 67])
@on_every_kernel("sub", "int16", "float32")
def test_mixed_orders_and_byte_orders(run, width):
    b = np.arange(2 * width, dtype=run.dtype).reshape(2, width)
    assert_same(run(np.asfortranarray(3 * b), b), 2 * b)
    assert_same(run(3 * b, b.astype(b.dtype.newbyteorder(">"))), 2 * b)


@on_every_kernel("sub", "uint8")
def test_empty(run):
    assert_same(run(np.empty((0, 3), "uint8"), 1), np.empty((0, 3), "uint8"))
