"""What the bitwise operators take, and what they refuse."""

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

BYTES = np.array([0x0F, 0x35, 0xFF], "uint8")
FLOATS = np.ones(3, "float32")

REFUSALS = {
    "floats": ((FLOATS, FLOATS), "but got float32"),
    "quantized": ((od.Tensor(BYTES, od.Quant(1)),) * 2, "but got qasymm8"),
    "two types": ((BYTES, np.ones(3, bool)), "uint8 but b is bool"),
    "shapes": ((BYTES, BYTES[:2]), "do not broadcast"),
    "number too large": ((BYTES, 256), "256"),
    "negative number": ((BYTES, -1), "-1"),
}


@pytest.mark.parametrize("op", ["bitwise_and", "bitwise_or", "bitwise_xor"])
@pytest.mark.parametrize(("inputs", "reason"), REFUSALS.values(), ids=REFUSALS)
def test_refuses(op, inputs, reason):
    with pytest.raises(od.ValidationError, match=reason) as refusal:
        getattr(od.ops, op)(*inputs)
    assert od.validate(op, *inputs).reason == str(refusal.value)


def test_not_refuses_floats():
    with pytest.raises(od.ValidationError, match="but got float32"):
        od.ops.bitwise_not(FLOATS)


@pytest.mark.parametrize("dtype", ["bool", "float32"])
def test_shifts_take_only_integers(dtype):
    with pytest.raises(od.ValidationError, match=f"but got {dtype}"):
        od.ops.shift_left(np.ones(3, dtype), 1)


def test_numbers_take_the_arrays_type():
    assert_same(od.ops.bitwise_and(BYTES, 0xF0), np.array([0, 0x30, 0xF0], "uint8"))
    assert_same(od.ops.bitwise_xor(True, np.array([True, False])), np.array([False, True]))


def test_in_place():
    x = BYTES.copy()
    assert od.ops.bitwise_not(x, out=x) is x
    assert_same(x, [0xF0, 0xCA, 0])
