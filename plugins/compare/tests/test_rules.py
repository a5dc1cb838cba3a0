"""What the comparisons and where take, and what they refuse."""

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

BYTES = np.array([10, 20, 30], "uint8")
MASK = np.array([True, False, True])

REFUSALS = {
    "two types": ("less", (BYTES, BYTES.astype("int16")), {}, "uint8 but b is int16"),
    "quantized": ("equal", (od.Tensor(BYTES, od.Quant(1)),) * 2, {}, "but got qasymm8"),
    "number too large": ("greater", (BYTES, 300), {}, "300"),
    "fraction": ("greater", (BYTES, 1.5), {}, "1.5"),
    "shapes": ("less", (BYTES, BYTES[:2]), {}, "do not broadcast"),
    "out of the inputs' type": ("less", (BYTES, 5), {"out": BYTES.copy()}, "bool"),
    "condition of bytes": ("where", (BYTES, BYTES, BYTES), {}, "condition.*bool"),
    "two types to choose from": ("where", (MASK, BYTES, MASK), {}, "a is uint8 but b is bool"),
}


@pytest.mark.parametrize(("op", "inputs", "options", "reason"), REFUSALS.values(), ids=REFUSALS)
def test_refuses(op, inputs, options, reason):
    with pytest.raises(od.ValidationError, match=reason) as refusal:
        getattr(od.ops, op)(*inputs, **options)
    assert od.validate(op, *inputs, **options).reason == str(refusal.value)


def test_numbers_take_the_type_of_the_other_value():
    assert_same(od.ops.equal(np.float32([0.1, 0.2]), 0.1), np.array([True, False]))
    assert_same(od.ops.where(MASK, BYTES, 0), np.array([10, 0, 30], "uint8"))
    assert_same(od.ops.where([True, False, True], 7, BYTES), np.array([7, 20, 7], "uint8"))


def test_two_numbers_take_the_type_of_out_or_numpys():
    assert_same(od.ops.where(MASK, 1, 0), np.array([1, 0, 1], "int64"))
    assert_same(od.ops.where(MASK, 1, 0.5), np.array([1, 0.5, 1], "float64"))
    assert_same(od.ops.where(MASK, 255, 0, out=BYTES.copy()), np.array([255, 0, 255], "uint8"))


def test_an_out_that_covers_part_of_a_wider_input():
    x = np.arange(300, dtype="float32")
    assert_same(od.ops.less(x, 150, out=x.view(bool)[-300:]), np.arange(300) < 150)
