"""What the arithmetic operators take, and what they refuse."""

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

BYTES = np.array([10, 20, 250], "uint8")
HALF = od.Quant(0.5, 10)
QUANTIZED = od.Tensor(BYTES, HALF)
COARSE = od.Tensor(BYTES, od.Quant(2.0**100))

REFUSALS = {
    "bool": ("add", (np.ones(3, bool),) * 2, {}, "but got bool"),
    "div of integers": ("div", (BYTES, BYTES), {}, "but got uint8"),
    "sqrt of integers": ("sqrt", (BYTES,), {}, "but got uint8"),
    "quantized mul": ("mul", (QUANTIZED,) * 2, {}, "but got qasymm8"),
    "two types": ("maximum", (BYTES, BYTES.astype("int16")), {}, "uint8 but b is int16"),
    "shapes": ("clip", (BYTES, 0, BYTES[:2]), {}, "do not broadcast"),
    "bound too large": ("clip", (BYTES, 0, 300), {}, "300"),
    "fraction": ("mul", (BYTES, 1.5), {}, "1.5"),
    "unknown policy": ("add", (BYTES, 1), {"policy": "saturated"}, "Did you mean 'saturate'"),
    "quantized wrap": ("add", (QUANTIZED,) * 2, {"policy": "wrap", "out_quant": HALF}, "saturates"),
    "no out_quant": ("add", (QUANTIZED,) * 2, {}, "out_quant"),
    "out_quant on plain data": ("add", (BYTES, BYTES), {"out_quant": HALF}, "inputs are uint8"),
    "number beside quantized": ("add", (QUANTIZED, 1), {"out_quant": HALF}, "quantize"),
    "ratio": ("add", (QUANTIZED, COARSE), {"out_quant": od.Quant(2.0**-12)}, r"of b .*2\*\*111"),
}


@pytest.mark.parametrize(("op", "inputs", "options", "reason"), REFUSALS.values(), ids=REFUSALS)
def test_refuses(op, inputs, options, reason):
    with pytest.raises(od.ValidationError, match=reason) as refusal:
        getattr(od.ops, op)(*inputs, **options)
    assert od.validate(op, *inputs, **options).reason == str(refusal.value)


def test_the_policy_has_no_effect_on_floats():
    largest = np.full(3, np.finfo("float16").max)
    assert_same(od.ops.add(largest, largest, policy="saturate"), [np.inf] * 3)


def test_out_gives_the_quantization_and_the_result_saturates():
    out = od.Tensor.empty(3, "qasymm8", quant=od.Quant(0.5, 3))
    assert od.ops.add(QUANTIZED, QUANTIZED, out=out) is out
    assert_same(out, [3, 23, 255])


def test_numbers_and_lists_take_the_arrays_type():
    assert_same(od.ops.mul(BYTES, 2), np.array([20, 40, 244], "uint8"))
    assert_same(od.ops.clip(BYTES, low=15, high=[99, 19, 99]), np.array([15, 19, 99], "uint8"))
    assert_same(od.ops.div(1, np.float16([2, 3])), np.float16([0.5, 1 / 3]))


def test_in_place():
    x = np.array([-7, 7], "int16")
    assert od.ops.floor_divide(x, 2, out=x) is x
    assert_same(x, [-4, 3])
