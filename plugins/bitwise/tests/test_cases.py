"""Small inputs that similar libraries have got wrong. At 67 elements they reach body and tail."""

import numpy as np
import pytest

from opdock.testing import assert_same, on_every_kernel

short_and_long = pytest.mark.parametrize("length", [None, 67])


def array(values, dtype, length):
    return np.resize(np.array(values, dtype), length or len(values))


@short_and_long
@on_every_kernel("bitwise_xor", "uint8")
def test_both_operands_broadcast(run, length):
    a = np.arange(2 * (length or 3), dtype="uint8").reshape(2, 1, -1)
    b = np.array([[1], [6], [0xF0], [0xFF]], "uint8")
    assert_same(run(a, b), a ^ b)


@short_and_long
@on_every_kernel("bitwise_and", "bool")
def test_true_bytes_with_no_bit_in_common(run, length):
    a, b = (array([byte], "uint8", length).view(bool) for byte in (2, 1))
    assert_same(run(a, b).view("uint8"), array([1], "uint8", length))


@short_and_long
@on_every_kernel(["shift_left", "shift_right"], "int32")
def test_a_count_out_of_range_shifts_everything_out(run, length):
    expected = array([0, -1] if run.kernel.op == "shift_right" else [0, 0], "int32", length)
    for count in (32, 33, 256, -1, -(2**31)):
        assert_same(run(array([5, -5], "int32", length), count), expected)


@on_every_kernel("bitwise_not", "uint8")
def test_empty(run):
    assert_same(run(np.empty((0, 3), "uint8")), np.empty((0, 3), "uint8"))
