"""Every pair of bytes, and the edges of the wider types, against Python's comparisons."""

import functools
import operator

import numpy as np
import pytest

from opdock.testing import assert_same, input_grid, on_every_kernel

ORACLES = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}


def as_numbers(x):
    with np.errstate(invalid="ignore"):
        return (x if x.dtype.kind in "biu" else x.astype(float)).tolist()


@functools.cache
def inputs_and_results(op, dtype):
    a, b = input_grid(dtype, 2)
    if op in ORACLES:
        return (a, b), np.array(list(map(ORACLES[op], as_numbers(a), as_numbers(b))))
    condition = np.random.default_rng(0).choice(np.uint8([0, 0, 0, 1, 2, 0x80]), a.size)
    expected = b.copy()
    expected[condition > 0] = a[condition > 0]
    if dtype == "bool":
        expected = expected.view("uint8") > 0
    return (condition.view(bool), a, b), expected


def check_the_grid(run):
    inputs, expected = inputs_and_results(run.kernel.op, run.dtype)
    assert_same(run(*inputs), expected)


@on_every_kernel(
    [*ORACLES, "where"], "bool", "uint8", "int64", "bfloat16", "float32", device_dtypes=["float32"]
)
def test_some_types(run):
    check_the_grid(run)


@pytest.mark.slow
@on_every_kernel([*ORACLES, "where"])
def test_all_types(run):
    check_the_grid(run)
