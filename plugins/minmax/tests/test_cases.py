"""Small inputs that similar libraries have got wrong. At 67 elements they reach body and tail."""

import numpy as np
import pytest

from opdock.testing import assert_same, on_every_kernel

short_and_long = pytest.mark.parametrize("length", [None, 67])
BOTH = ["minmax", "minmax_location"]
on_floats = on_every_kernel(
    BOTH, "float16", "bfloat16", "float32", "float64", device_dtypes=["float16", "float32"]
)


def array(values, dtype, length):
    return np.resize(np.array(values, dtype), length or len(values))


def assert_extremes(result, expected, dtype):
    assert_same((result.min, result.max), tuple(np.array(expected, dtype)))


@short_and_long
@on_every_kernel(BOTH, "uint8", "int16", "float16", "float32")
def test_no_start_value_leaks(run, length):
    for value in {"uint8": [255, 0], "int16": [32767, -32768]}.get(run.dtype, [np.inf, -np.inf]):
        assert_extremes(run(array([value] * 3, run.dtype, length)), [value, value], run.dtype)


@short_and_long
@on_floats
def test_nan_first_last_or_in_the_middle(run, length):
    numbers = array([1, 0], run.dtype, length and length - 1)
    for place in (0, len(numbers) // 2, len(numbers)):
        for nan in (np.nan, -np.nan):
            x = np.insert(numbers, place, nan)
            assert_extremes(run(x), [np.nan, np.nan], run.dtype)
            assert_extremes(run(x, nan="omit"), [0, 1], run.dtype)


@short_and_long
@on_floats
def test_negative_zero_is_less_than_zero(run, length):
    for zeros in ([0.0, -0.0], [-0.0, 0.0]):
        assert_extremes(run(array(zeros, run.dtype, length)), [-0.0, 0.0], run.dtype)
    for zero in (0.0, -0.0):
        assert_extremes(run(array([zero], run.dtype, length)), [zero, zero], run.dtype)


@short_and_long
@on_floats
def test_a_signalling_nan_is_omitted(run, length):
    x = np.array([np.inf, 1], run.dtype)
    x.view(f"u{x.itemsize}")[0] += 1
    for ordered in (x, x[::-1]):
        assert_extremes(run(np.resize(ordered, length or 2), nan="omit"), [1, 1], run.dtype)


@on_every_kernel("minmax_location", "uint8", "int16", "float16", "float32")
def test_locations_in_the_first_vector_a_later_one_and_the_tail(run):
    x = np.zeros(67, run.dtype)
    x[[3, 32, 65]] = 9
    assert_same(run(x).max_locations, np.array([[3], [32], [65]], "int64"))


@short_and_long
@on_every_kernel(BOTH, "bool")
def test_any_byte_but_zero_is_true(run, length):
    for stored in ([2, 128, 255, 1], [128, 0, 64], [0]):
        x = array(stored, "uint8", length)
        truths = [each != 0 for each in x.tolist()]
        result = run(x.view(bool))
        assert_extremes(result, [min(truths), max(truths)], "bool")
        for side in (min, max) if run.kernel.op == "minmax_location" else ():
            places = [[place] for place, truth in enumerate(truths) if truth == side(truths)]
            assert getattr(result, f"{side.__name__}_locations").tolist() == places
            assert getattr(result, f"{side.__name__}_count") == len(places)


@on_every_kernel(BOTH, "bfloat16")
def test_bfloat16_keeps_its_range_and_its_nans(run):
    """Read as float16, the large ones would be NaNs."""
    x = array([1, -(2.0**127), 2.0**-133, 2.0**126, np.nan], run.dtype, 67)
    assert_extremes(run(x), [np.nan, np.nan], run.dtype)
    result = run(x, nan="omit")
    assert_extremes(result, [-(2.0**127), 2.0**126], run.dtype)
    if run.kernel.op == "minmax_location":
        assert result.max_locations.ravel().tolist() == list(range(3, 67, 5))
        assert run(x).min_locations.ravel().tolist() == list(range(4, 67, 5))
