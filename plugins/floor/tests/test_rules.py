"""What floor takes, and what it refuses."""

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "int64"])
def test_takes_only_floats(dtype):
    x = np.ones(3, dtype)
    with pytest.raises(
        od.ValidationError, match=f"float16, bfloat16, float32, float64, but got {dtype}"
    ) as refusal:
        od.ops.floor(x)
    assert od.validate("floor", x).reason == str(refusal.value)


def test_refuses_quantized_data():
    with pytest.raises(od.ValidationError, match="qasymm8"):
        od.ops.floor(od.Tensor(np.ones(3, "uint8"), od.Quant(0.5)))


@pytest.mark.parametrize("out", [np.full(4, 7, "float32"), np.full(3, 7, "float64")])
def test_a_wrong_out_is_refused_and_left_alone(out):
    with pytest.raises(od.ValidationError, match="out is"):
        od.ops.floor(np.ones(3, "float32"), out=out)
    assert (out == 7).all()


def test_in_place():
    x = np.array([1.5, -1.5], "float16")
    assert od.ops.floor(x, out=x) is x
    assert_same(x, [1, -2])


def test_numbers_and_lists_are_float64():
    assert_same(od.ops.floor(-2.5), np.array(-3.0))
    assert_same(od.ops.floor([0.5, -0.5]), np.array([0.0, -1.0]))
