"""assert_same, lay_out, and drawing samples."""

import dataclasses

import numpy as np
import pytest

import opdock as od
from _opdock_tools.kit.sampling import draw
from opdock.plugin import FLOATS, INTEGERS, Indices, Sample, Values
from opdock.testing import LAYOUTS, assert_same, lay_out, on_every_kernel


@dataclasses.dataclass
class Pair:
    count: int
    where: np.ndarray


BYTES = np.array([1, 255], "uint8")
SAME = [
    (np.array([np.nan]), np.array([-np.nan])),
    (np.array([1, 2], ">i4"), np.array([1, 2], "<i4")),
    (BYTES, [1, 255]),
    (np.float16(0.1), 0.1),
    (od.Tensor(BYTES), BYTES),
    (np.array([1, 2**64 - 1], "uint64"), [1, 2**64 - 1]),
    (Pair(1, BYTES), Pair(np.int64(1), BYTES.copy())),
    ((np.float32(1), None), (1, None)),
]
DIFFERENT = [
    (np.array(0.0), np.array(-0.0)),
    (np.array(np.nan), np.array(np.inf)),
    (BYTES, BYTES.astype("int16")),
    (BYTES, BYTES[None]),
    (BYTES, [1, -1]),
    (BYTES, [1.5, 255]),
    (np.array([2], "uint8").view(bool), np.array([True])),
    (od.Tensor(BYTES, od.Quant(1)), od.Tensor(BYTES, od.Quant(2))),
    (Pair(1, BYTES), Pair(1, BYTES[::-1])),
    ((1, 2), (1, 2, 3)),
    (None, BYTES),
]


@pytest.mark.parametrize(("actual", "expected"), SAME)
def test_same(actual, expected):
    assert_same(actual, expected)
    assert_same(expected, actual)


@pytest.mark.parametrize(("actual", "expected"), DIFFERENT)
def test_different(actual, expected):
    for pair in ((actual, expected), (expected, actual)):
        with pytest.raises(AssertionError, match="but expected"):
            assert_same(*pair)


def test_tolerance_is_relative_above_one_and_absolute_below():
    assert_same(np.array([1009, 0.009, np.inf]), [1000, 0, np.inf], 0.01)
    for actual, expected in [(1011, 1000), (0.011, 0), (1e308, np.inf), (np.nan, 1)]:
        with pytest.raises(AssertionError):
            assert_same(np.float64(actual), expected, 0.01)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shape", [(), (0, 2), (5,), (2, 3, 4)])
def test_layouts_keep_the_elements(layout, shape):
    x = np.arange(np.prod(shape), dtype="int32").reshape(shape)
    for device, edge in [
        *((each, None) for each in od.devices()),
        ("cpu", "start"),
        ("cpu", "end"),
    ]:
        assert_same(lay_out(x, layout, device, edge), x)


def test_layouts_are_what_they_are_called():
    x = np.tile(np.arange(3, dtype="int32"), (2, 1))
    strides = {
        "strided": (24, 8),
        "cropped": (32, 4),
        "reversed": (-12, -4),
        "fortran": (4, 8),
        "broadcast": (0, 4),
    }
    assert {layout: lay_out(x, layout).strides for layout in strides} == strides
    assert lay_out(x, "offset").ctypes.data % 64 == 4
    assert not lay_out(x, "unaligned").flags.aligned
    assert not lay_out(x, "read-only").flags.writeable
    assert lay_out(x, "big-endian").dtype == ">i4"
    with pytest.raises(od.ValidationError, match="Did you mean 'strided'"):
        lay_out(x, "stride")


@pytest.mark.parametrize("special", [False, True])
@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_draws_keep_their_bounds(dtype, special):
    sample = Sample(Values(500, (0.5, 100)), (Indices(500, 1000, -3, "int8"),), None)
    values, (indices,), absent = draw(sample, dtype, np.random.default_rng(0), special)
    assert (values.dtype, indices.dtype, absent) == (dtype, "int8", None)
    assert 0.5 <= values.min() < values.max() <= 100
    assert -3 <= indices.min() < 0 < 100 < indices.max()


@pytest.mark.parametrize("dtype", FLOATS)
def test_only_special_draws_have_special_values(dtype):
    (plain,), (special,) = (
        draw(Sample(Values(999)), dtype, np.random.default_rng(0), each) for each in (False, True)
    )
    assert np.isfinite(plain).all()
    assert {"nan", "inf", "-inf", "-0.0"} <= set(map(str, special))


def test_a_type_that_the_operator_lacks_is_an_error_and_not_an_empty_test():
    with pytest.raises(od.ValidationError, match="but not int8"):
        on_every_kernel("floor", "int8")
