"""Small functions that a compiler would be tempted to get wrong."""

import logging

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

CASES = {
    "no cancelling": (lambda x: x * x / x, [np.float16([400])], np.float16([np.inf])),
    "casts stay": (lambda x: x.astype("f2").astype("f4"), [np.float32([2049])], np.float32([2048])),
    "no contraction": (lambda a, b: a * a - b * b, [np.float32([4097])] * 2, np.float32([0])),
    "no widening": (lambda a, b: (a + b) >> 1, [np.uint8([200]), np.uint8([100])], np.uint8([22])),
    "adding zero": (lambda x: 1 / (x + 0), [np.float32([-0.0])], np.float32([np.inf])),
    "times zero": (lambda x: x * 0, [np.float32([np.inf])], np.float32([np.nan])),
    "true values": (lambda x: x > -6, [np.uint8([0, 250])], np.array([True, True])),
    "huge numbers": (lambda x: x >= 2**70, [np.int64([0, 2**63 - 1])], np.array([False, False])),
    "signs": (np.less, [np.int64([-1, 2**63 - 1]), np.uint64([0, 2**63])], np.array([True, True])),
    "true division": (lambda x: x / 255, [np.uint8([0, 250])], np.array([0, 250 / 255])),
    "idle bounds": (lambda x: np.clip(x, -5, 300), [np.uint8([0, 250])], np.uint8([0, 250])),
    "whole powers": (lambda x: x**5, [np.int8([3, -2])], np.int8([-13, -32])),
    "bools": (lambda a, b: (a + b) * a, [np.array([True, False])] * 2, np.array([True, False])),
}


@pytest.mark.parametrize("name", CASES)
def test_the_right_value(name, device):
    function, inputs, expected = CASES[name]
    for length in (len(expected), 67):
        result = od.fuse(function)(*(np.resize(each, length) for each in inputs), device=device)
        assert_same(result, np.resize(expected, length))


@pytest.mark.parametrize("exponent", [2, 0.5, -1])
def test_powers_that_numpy_has_shortcuts_for(exponent):
    x = np.random.default_rng(0).integers(2**32, size=5000, dtype="u4").view("f4")
    with np.errstate(all="ignore"):
        assert_same(od.fuse(lambda x: x**exponent)(x), x**exponent)


def test_nothing_goes_stale_and_nothing_is_built_again(device, caplog):
    k = 3
    times = od.fuse(lambda x: x * k + 0)
    assert_same(times(np.array([1, 2]), device=device), [3, 6])
    k = 5
    with caplog.at_level(logging.INFO, "opdock"):
        assert_same(times(np.array([1, 2]), device=device), [5, 10])
        assert_same(times(np.array([1, 2, 3]), device=device), [5, 10, 15])
    assert "built" not in caplog.text


@pytest.mark.parametrize(
    "step",
    [
        lambda i, a, b: od.ops.gather([a, b], (i,)),
        lambda i, a, b: od.ops.gather([(a,), (b,)], (i,)),
        lambda i, a, b: od.ops.where(i == 0, [a], [b]),
        lambda i, a, b: od.ops.where(i == 0, [a, b], 0),
        lambda i, a, b: od.ops.where(i == 0, a, b),
    ],
)
def test_a_type_that_depends_on_the_values_does_not_go_stale(step):
    fused, i = od.fuse(step), np.array([0])
    for a, b in [(5, 1), (2**60 + 1, 1), (5, 2**60 + 1), (5, 1)]:
        assert_same(fused(i, np.uint64(a), b), step(i, np.uint64(a), b))


def test_zero_keeps_its_sign_and_one_its_type():
    times = od.fuse(lambda x, k: x * k)
    for k in (0.0, -0.0, 0, 1, 1.0, True, np.float64(1)):
        for x in (np.float32([2]), np.int8([2])):
            assert_same(times(x, k), x * k)


def test_out_over_a_shifted_argument(device):
    x = od.Tensor(np.array([1, 2, 3, 4])).to(device)
    od.fuse(lambda a, b: 2 * a + b)(x[:-1], x[1:], out=x[1:])
    assert_same(x, [1, 4, 7, 10])


def test_results_that_swap_their_arguments(device):
    a, b = (od.Tensor(np.full(3000, value, "f4")).to(device) for value in (1, 2))
    od.fuse(lambda a, b: (a + b, a - b))(a, b, out=(a, b))
    od.fuse(lambda a, b: (b, a))(a, b, out=(a, b))
    assert_same((a, b), (np.full(3000, -1, "f4"), np.full(3000, 3, "f4")))


def test_a_second_fold_reads_what_the_inputs_were(device):
    x = od.Tensor(np.resize(np.float32([2**60, 1, -(2**60), 2**-60]), 4000)).to(device)
    _, total = od.fuse(lambda x: (x * 0, (x * 2).sum()))(x, out=(x, None))
    assert_same(total, np.float32(2000))
    assert not x.numpy().any()


def test_seventy_arguments(device):
    inputs = [np.full(67, value, "i4") for value in range(1, 71)]
    assert_same(od.fuse(lambda *all: sum(all))(*inputs, device=device), np.full(67, 2485, "i4"))


def test_a_thousand_steps(device):
    @od.fuse
    def count(x):
        for _ in range(1000):
            x = x + 1
        return x

    assert_same(count(np.zeros(67, "i2"), device=device), np.full(67, 1000, "i2"))


def test_forty_results():
    x = np.arange(100, dtype="f4")
    many = od.fuse(lambda x: [f(x + n) for n in range(20) for f in (np.positive, np.max)])
    assert_same(many(x), many.__wrapped__(x))
