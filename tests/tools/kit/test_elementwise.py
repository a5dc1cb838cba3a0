"""What the suites of elementwise operators share: `input_grid` and `assert_elementwise`."""

import operator

import numpy as np
import pytest

import opdock as od
from opdock.plugin import Elementwise
from opdock.testing import assert_elementwise, input_grid, on_every_kernel


@pytest.mark.parametrize(("dtype", "count"), [("F16", 1), ("qsymm16", 1), ("S8", 2), ("bool", 2)])
def test_a_narrow_grid_leaves_nothing_out(dtype, count):
    patterns = np.stack(input_grid(dtype, count), axis=1).view("uint16")
    assert np.array_equal(np.sort(patterns, axis=None), np.arange(1 << 16))


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_a_wide_grid_has_the_edges_in_each_input(count):
    for x in input_grid("int64", count):
        assert np.isin([-(2**63), 2**63 - 1, -1, 0, 1], x).all()
    limits = np.finfo("float32")
    edges = np.array([-0.0, 0.0, np.nan, -np.inf, limits.max, limits.smallest_subnormal], "float32")
    for x in input_grid("float32", count):
        assert np.isin(edges.view("uint32"), x.view("uint32")).all()


def test_a_wide_grid_pairs_every_edge_with_every_other():
    a, b = input_grid("int32", 2)
    assert len(set(zip(a.tolist(), b.tolist(), strict=True))) == len(set(a.tolist())) ** 2


def test_a_grid_refuses_a_count_that_no_operator_has():
    with pytest.raises(od.ValidationError, match="1 to 4 inputs, but got 0"):
        input_grid("uint8", 0)


def run_of(plugin, reference):
    plus = Elementwise("plus", inputs=["a", "b"], dtypes=["int16"], reference=reference)
    registry = od.Registry()
    registry.register(plugin([plus]), "plus")
    runs = on_every_kernel("plus", registry=registry).args[1]
    if not runs:
        pytest.skip("the CPU is not among the devices under test")
    return runs[0]


FAULTS = {
    "at an edge": lambda a, b: np.where(abs(a) > 32000, a, a + b),
    "on two threads": lambda a, b: a - b if od.get_num_threads() == 2 else a + b,
    "on seven threads": lambda a, b: a - b if od.get_num_threads() == 7 else a + b,
    "when broadcasting": lambda a, b: a + b if a.shape == b.shape else a - b,
    "when reversed": lambda a, b: a - b if min(a.strides + b.strides, default=0) < 0 else a + b,
}


def test_a_right_kernel_passes_and_the_oracle_wraps(plugin):
    assert_elementwise(run_of(plugin, np.add), operator.add)


@pytest.mark.parametrize("reference", FAULTS.values(), ids=FAULTS)
def test_a_wrong_kernel_fails(plugin, reference):
    with pytest.raises(AssertionError, match=r"but expected .* threads, from\n\S+ int16"):
        assert_elementwise(run_of(plugin, reference), operator.add)
