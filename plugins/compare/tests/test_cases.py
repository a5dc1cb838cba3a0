"""Small inputs that similar libraries have got wrong. At 67 elements they reach body and tail."""

import numpy as np
import pytest

from opdock.testing import assert_same, on_every_kernel

short_and_long = pytest.mark.parametrize("length", [None, 67])


def array(values, dtype, length):
    return np.resize(np.array(values, dtype), length or len(values))


@short_and_long
@on_every_kernel("greater", "float64")
def test_a_bool_out_does_not_give_the_inputs_their_type(run, length):
    out = np.empty(length or 2, bool)
    assert run(array([1.5, 3], float, length).tolist(), 2.0, out=out) is out
    assert_same(out, array([False, True], bool, length))


@short_and_long
@on_every_kernel("less", "uint64", device_dtypes=[])
def test_unsigned_values_keep_their_top_and_bottom_bits(run, length):
    a, b = array([1, 2**63, 2**64 - 2], "u8", length), array([2**63, 1, 2**64 - 1], "u8", length)
    assert_same(run(a, b), array([True, False, True], bool, length))


@short_and_long
@on_every_kernel("equal", "bool")
def test_all_true_bytes_are_equal(run, length):
    a, b = (array(each, "uint8", length).view(bool) for each in ([2, 0x80, 0], [1, 0xFF, 4]))
    assert_same(run(a, b).view("uint8"), array([1, 1, 0], "uint8", length))


@short_and_long
@on_every_kernel("where", "float32")
def test_what_is_not_chosen_leaves_no_trace(run, length):
    condition = array([2, 0, 0x80], "uint8", length).view(bool)
    a, b = array([-0.0, np.nan, 1e-45], "f4", length), array([np.inf, -0.0, np.nan], "f4", length)
    assert_same(run(condition, a, b), array([-0.0, -0.0, 1e-45], "f4", length))


@on_every_kernel("less", "uint8")
def test_empty(run):
    assert_same(run(np.empty((0, 3), "uint8"), 1), np.empty((0, 3), bool))
