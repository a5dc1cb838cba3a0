"""What sub takes, and what it refuses."""

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same, on_every_kernel

BYTES = np.array([10, 20, 30], "uint8")
HALF = od.Quant(0.5, 10)
QUANTIZED = od.Tensor(BYTES, HALF)
COARSE = od.Tensor(BYTES, od.Quant(2.0**100))

REFUSALS = {
    "bool": ((np.ones(3, bool),) * 2, {}, "but got bool"),
    "two types": ((BYTES, BYTES.astype("int16")), {}, "uint8 but b is int16"),
    "shapes": ((BYTES, BYTES[:2]), {}, "do not broadcast"),
    "unknown policy": ((BYTES, BYTES), {"policy": "saturated"}, "Did you mean 'saturate'"),
    "number too large": ((BYTES, 300), {}, "300"),
    "fraction": ((BYTES, 1.5), {}, "1.5"),
    "quantized wrap": ((QUANTIZED,) * 2, {"policy": "wrap", "out_quant": HALF}, "always saturates"),
    "no out_quant": ((QUANTIZED,) * 2, {}, "out_quant"),
    "plain out": ((QUANTIZED,) * 2, {"out": BYTES.copy()}, "out_quant"),
    "two quantizations": (
        (QUANTIZED,) * 2,
        {"out": od.Tensor(BYTES.copy(), HALF), "out_quant": od.Quant(1)},
        "agree",
    ),
    "out_quant on plain data": ((BYTES, BYTES), {"out_quant": HALF}, "inputs are uint8"),
    "number beside quantized": ((QUANTIZED, 1), {"out_quant": HALF}, "Tensor.quantize"),
    "array beside quantized": ((QUANTIZED, BYTES), {"out_quant": HALF}, "Tensor.quantize"),
    "zero point": ((QUANTIZED,) * 2, {"out_quant": od.Quant(1, 256)}, "0 to 255"),
    "ratio of a": ((COARSE, QUANTIZED), {"out_quant": od.Quant(2.0**-12)}, r"of a .*2\*\*111"),
    "ratio of b": ((QUANTIZED, COARSE), {"out_quant": od.Quant(2.0**-40)}, r"of b .*2\*\*111"),
}


@pytest.mark.parametrize(("inputs", "options", "reason"), REFUSALS.values(), ids=REFUSALS)
def test_refuses(inputs, options, reason):
    with pytest.raises(od.ValidationError, match=reason) as refusal:
        od.ops.sub(*inputs, **options)
    assert od.validate("sub", *inputs, **options).reason == str(refusal.value)


@on_every_kernel("sub", "float16", "float32", "float64", device_dtypes=["float32"])
def test_the_policy_has_no_effect_on_floats(run):
    largest = np.full(67, np.finfo(run.dtype).max)
    for policy in (None, "wrap", "saturate"):
        assert_same(run(largest, -largest, policy=policy), [np.inf] * 67)


@pytest.mark.parametrize("options", [{}, {"out_quant": od.Quant(1, 3)}, {"policy": "saturate"}])
def test_out_gives_the_quantization_and_the_result_saturates(options):
    out = od.Tensor.empty(3, "qasymm8", quant=od.Quant(1, 3))
    assert od.ops.sub(QUANTIZED, QUANTIZED[::-1], out=out, **options) is out
    assert_same(out, [0, 3, 13])


def test_the_result_carries_out_quant():
    assert od.ops.sub(QUANTIZED, QUANTIZED, out_quant=od.Quant(2, 7)).quant == od.Quant(2, 7)


def test_numbers_and_lists_take_the_arrays_type():
    assert_same(od.ops.sub(BYTES, 15), np.array([251, 5, 15], "uint8"))
    assert_same(od.ops.sub([15, 15, 15], BYTES, policy="saturate"), np.array([5, 0, 0], "uint8"))
