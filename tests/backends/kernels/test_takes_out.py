"""Python kernels that write into `out`."""

import numpy as np
import pytest

import opdock as od
from opdock.plugin import Elementwise, Operator, numpy_kernel
from opdock.testing import assert_same, check

X = np.int32([1, -2, 3])
POLY = Elementwise("poly", inputs=["x"], dtypes="int32", reference=lambda x: x * x + x)


def in_two_steps(x, out):
    np.multiply(x, x, out=out)
    out += x


@pytest.fixture
def with_kernel(opdock_registry, plugin):
    def register(function):
        kernel = numpy_kernel(POLY, function, name="direct", takes_out=True)
        opdock_registry.register(plugin([POLY], [kernel]), "poly")
        return opdock_registry

    return register


def test_it_gets_the_callers_memory(with_kernel):
    seen, out = [], X * 0
    registry = with_kernel(lambda x, out: seen.append(out) or np.add(x * x, x, out=out))
    assert registry.ops.poly(X, out=out) is out
    assert np.shares_memory(seen[0], out)
    assert_same((out, registry.ops.poly(X)), ([2, 2, 12], [2, 2, 12]))


def test_it_passes_the_kit_even_in_place(with_kernel):
    report = check("poly", registry=with_kernel(in_two_steps))
    assert report, report


def test_a_result_that_is_not_out_is_a_fault(with_kernel):
    with pytest.raises(od.PluginError, match="Write the result into out"):
        with_kernel(lambda x, out: x * x + x).ops.poly(X)


def test_a_result_on_the_host_has_no_out():
    op = Operator("size", inputs=["x"], dtypes="int32", reference=np.size)
    with pytest.raises(od.PluginError, match="has no out"):
        numpy_kernel(op, np.size, takes_out=True)
