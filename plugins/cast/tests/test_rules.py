"""What cast takes, and what it refuses."""

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

REALS = np.array([-1.5, 2.5, 300], "float32")
BYTES = np.array([0, 2, 255], "uint8")
HALF = od.Quant(0.5, 10)

REFUSALS = {
    "no type": ((REALS,), {}, "type is missing"),
    "unknown type": ((REALS, "uint9"), {}, "uint9"),
    "byte code": ((REALS, "f4"), {}, "float32"),
    "two types": ((REALS, "int8"), {"out": BYTES.copy()}, "uint8"),
    "a float wraps": ((REALS, "uint8"), {"policy": "wrap"}, "always saturates"),
    "a quantized input wraps": ((od.Tensor(BYTES, HALF), "int8"), {"policy": "wrap"}, "saturates"),
    "a quantized result wraps": (
        (BYTES, "qasymm8"),
        {"policy": "wrap", "out_quant": HALF},
        "satur",
    ),
    "floor to a float": ((REALS, "float16"), {"rounding": "floor"}, "Leave rounding out"),
    "unknown rounding": ((REALS, "uint8"), {"rounding": "neerest"}, "Did you mean 'nearest'"),
    "no out_quant": ((REALS, "qasymm8"), {}, "out_quant"),
    "out_quant for a plain type": ((REALS, "uint8"), {"out_quant": HALF}, "Ask for qasymm8"),
    "zero point": ((REALS, "qsymm16"), {"out_quant": HALF}, "zero point"),
}


@pytest.mark.parametrize(("inputs", "options", "reason"), REFUSALS.values(), ids=REFUSALS)
def test_refuses(inputs, options, reason):
    with pytest.raises(od.ValidationError, match=reason) as refusal:
        od.ops.cast(*inputs, **options)
    assert od.validate("cast", *inputs, **options).reason == str(refusal.value)


@pytest.mark.parametrize("dtype", ["uint8", "U8", "u8", np.uint8, np.dtype("uint8")])
def test_any_spelling_of_the_type_with_or_without_its_name(dtype):
    for _ in range(2):
        assert_same(od.ops.cast(REALS, dtype), BYTES)
        assert_same(od.ops.cast(REALS, dtype=dtype), BYTES)


def test_out_gives_the_type_and_the_quantization():
    assert_same(od.ops.cast(REALS, out=np.empty(3, "uint8")), BYTES)
    out = od.Tensor.empty(3, "qasymm8", quant=HALF)
    assert od.ops.cast(REALS, out=out) is out
    assert_same(out, [7, 15, 255])


def test_out_does_not_give_a_list_its_type():
    assert_same(od.ops.cast([-1.5, 2.5, 300], out=np.empty(3, "uint8")), BYTES)


def test_integers_wrap_by_default():
    assert_same(od.ops.cast(BYTES, "int8"), np.array([0, 2, -1], "int8"))


def test_a_cast_to_the_same_type_is_a_copy():
    result = od.ops.cast(BYTES, "uint8")
    assert_same(result, BYTES)
    assert not np.shares_memory(result, BYTES)


def test_widening_over_its_own_input():
    out = np.zeros(1000, "float32")
    x = out.view("uint8")[:1000]
    x[:] = np.arange(1000) % 251
    assert_same(od.ops.cast(x, out=out), np.arange(1000, dtype="float32") % 251)
