"""Small inputs that similar libraries have got wrong. At 67 elements they reach body and tail."""

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same, on_every_kernel

short_and_long = pytest.mark.parametrize("copies", [1, 67])


def side_by_side(copies, dtype, src, indices, updates, expected):
    """The same case `copies` times, each on its own part of the destination."""
    starts = np.repeat(np.arange(copies) * len(src), len(indices))
    indices = np.tile(indices, copies)
    indices += starts - (indices < 0) * (copies - 1) * len(src)
    src, updates, expected = (
        np.tile(np.array(each, dtype), copies) for each in (src, updates, expected)
    )
    return (src, indices, updates), expected


@short_and_long
@on_every_kernel("scatter", "int32", "float32")
def test_duplicates_all_count(run, copies):
    inputs, expected = side_by_side(
        copies, run.dtype, [0] * 3, [2, 0, 2, 2], [1, 5, 10, 100], [5, 0, 111]
    )
    assert_same(run(*inputs, reduce="add"), expected)


@short_and_long
@on_every_kernel("scatter", "int32", "float32")
def test_the_last_duplicate_wins(run, copies):
    inputs, expected = side_by_side(
        copies, run.dtype, [7] * 3, [2, 0, 2, 2], [1, 5, 100, 10], [5, 7, 10]
    )
    assert_same(run(*inputs), expected)


@short_and_long
@on_every_kernel("scatter", "int32", "float32")
def test_negative_indices(run, copies):
    inputs, expected = side_by_side(copies, run.dtype, [10, 20, 30], [-1, -3], [1, 2], [12, 20, 31])
    indices = inputs[1].copy()
    assert_same(run(*inputs, reduce="add"), expected)
    assert_same(inputs[1], indices)
    assert_same(run(*inputs, reduce="add", out_of_range="skip"), inputs[0])


@short_and_long
@on_every_kernel("scatter", "float32")
def test_a_uint8_index_is_not_negative(run, copies):
    result = run(np.zeros(400, "float32"), np.full(copies, 250, "uint8"), 1)
    assert_same(result, [0] * 250 + [1] + [0] * 149)


@short_and_long
@pytest.mark.parametrize("reduce", ["update", "add"])
@on_every_kernel("scatter", "int32")
def test_each_axis_is_checked_though_the_flat_offset_exists(run, reduce, copies):
    with pytest.raises(IndexError, match=r"index 3 .* axis 1 of size 3"):
        run(np.zeros((2, 3), "int32"), [[0, 3]] * copies, 1, reduce=reduce)


@short_and_long
@pytest.mark.parametrize("reduce", ["max", "min"])
@on_every_kernel("scatter", "float16", "float32")
def test_nan_propagates(run, reduce, copies):
    expected = [np.nan, 2 if reduce == "max" else 1]
    for nan in (np.nan, -np.nan):
        inputs, both = side_by_side(copies, run.dtype, [1, 1], [0, 0, 1], [nan, 5, 2], expected)
        assert_same(run(*inputs, reduce=reduce), both)


@short_and_long
@on_every_kernel("scatter", "float16", "float32")
def test_negative_zero_is_less_than_zero(run, copies):
    inputs, zeros = side_by_side(copies, run.dtype, [0.0, -0.0], [0, 1], [-0.0, 0.0], [0.0, 0.0])
    assert_same(run(*inputs, reduce="max"), zeros)
    assert_same(run(*inputs, reduce="min"), -zeros)


@short_and_long
@on_every_kernel("scatter", "int32")
def test_one_array_as_src_indices_and_out(run, copies):
    d = np.tile([1, 2, 0], copies) + np.repeat(np.arange(copies) * 3, 3)
    for place in (od.Tensor(d.astype("int32")).to(run.device), d.astype("int32")):
        run(place, place, 5, reduce="add", out=place)
        assert_same(place, (d + 5).tolist())


@short_and_long
@on_every_kernel("scatter", "float16")
def test_float16_rounds_after_each_update(run, copies):
    inputs, expected = side_by_side(copies, "float16", [2048], [0, 0], [1, 1], [2048])
    assert_same(run(*inputs, reduce="add"), expected)


@short_and_long
@on_every_kernel("scatter", "bfloat16", device_dtypes=[])
def test_bfloat16_rounds_after_each_update(run, copies):
    dtype = od.TensorInfo((), run.dtype).storage
    inputs, expected = side_by_side(copies, dtype, [256, -0.0], [0, 0, 1], [1, 1, 0], [256, 0])
    assert_same(run(*inputs, reduce="max"), expected)
    if not run.declines(*inputs, reduce="add"):
        assert_same(run(*inputs, reduce="add"), expected)


@pytest.mark.parametrize("count", [256, 257, 2000])
@on_every_kernel("scatter", "int32", "float16", "float32")
def test_a_long_run_of_one_index(run, count):
    result = run(np.zeros(2, run.dtype), np.ones(count, int), 1, reduce="add")
    assert_same(result, np.array([0, count]).astype(run.dtype))
