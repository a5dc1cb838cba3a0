"""What the math operators take, and what they refuse."""

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

X = np.array([1, 2, 4], "float32")


@pytest.mark.parametrize("op", ["exp", "log10", "tanh", "sin", "erf"])
def test_refuses_integers(op):
    with pytest.raises(od.ValidationError, match="but got int32"):
        getattr(od.ops, op)(np.arange(3, dtype="int32"))


def test_power_never_promotes():
    with pytest.raises(od.ValidationError, match="float32 but b is float64"):
        od.ops.power(X, X.astype("float64"))


def test_power_broadcasts_and_takes_numbers():
    assert_same(od.ops.power(X[:2, None], X), np.array([[1, 1, 1], [2, 4, 16]], "float32"))
    assert_same(od.ops.power(X, -1), np.array([1, 0.5, 0.25], "float32"))
    assert_same(od.ops.power(3, X), np.array([3, 9, 81], "float32"))


def test_in_place():
    x = X.copy()
    assert od.ops.log(x, out=x) is x
    assert_same(x, od.ops.log(X))
