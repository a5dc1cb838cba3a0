"""Small inputs that inexact sums get wrong, and the edges of the proof and of the rounding."""

import ml_dtypes
import numpy as np
import pytest

from opdock.plugin import ALL_FLOATS
from opdock.testing import assert_same, on_every_kernel

on_floats = on_every_kernel("sum", *ALL_FLOATS, device_dtypes=["float32", "float64"])


def assert_sums(run, cases):
    """Each case in both orders: by itself, spread among zeros, and as a column beside others."""
    for values, total in cases:
        for ordered in (values, values[::-1]):
            x = np.array(ordered, run.dtype)
            spread = np.zeros((len(x), 67), run.dtype)
            spread[:, 66] = x
            assert_same(run(x), np.array(total, run.dtype))
            assert_same(run(spread), np.array(total, run.dtype))
            assert_same(run(spread, 0), np.array([0] * 66 + [total], run.dtype))


def negated(cases):
    return [([-each for each in values], -total) for values, total in cases]


def limits(dtype):
    """The least even integer whose neighbours are 2 away, the least size and the greatest."""
    info = ml_dtypes.finfo(dtype)
    return 2.0 ** (info.nmant + 1), float(info.smallest_subnormal), float(info.max)


@pytest.mark.parametrize("order", "CF")
@on_every_kernel("sum", "float32")
def test_a_million_tenths(run, order):
    assert_same(run(np.full((10**6, 2), 0.1, "float32", order), 0), [100000, 100000])


@on_every_kernel("sum", "float32")
def test_nothing_overflows_or_rounds_on_the_way(run):
    assert_sums(
        run, [([3e38, 3e38, -3e38], 3e38), ([2**24, 1, 2**-60], 2**24 + 2), ([2**24, 1], 2**24)]
    )


@on_floats
def test_a_tie_goes_to_even_unless_the_least_denormal_breaks_it(run):
    even, tiny, most = limits(run.dtype)
    cases = [
        ([even, 1], even),
        ([even + 2, 1], even + 4),
        ([even, 1, tiny], even + 2),
        ([even + 2, 1, -tiny], even + 2),
        ([even, -0.5], even),  # below a power of two the steps are half as wide
        ([even, -0.5, -tiny], even - 1),
        ([most, even, 1, tiny, -tiny, -most], even),
        ([most, even, 1, tiny, -most], even + 2),
    ]
    assert_sums(run, cases + negated(cases))


@on_floats
def test_a_bit_at_any_place_breaks_a_tie(run):
    even, tiny, most = limits(run.dtype)
    bits = 2.0 ** np.arange(np.log2(tiny), 0)
    x = np.array([[most, even, 1, bit, -most] for bit in bits], run.dtype)
    assert_same(run(x, 1), [even + 2] * len(bits))


@on_every_kernel("sum", "float32", "float64")
def test_the_last_place_of_the_least_element_is_never_lost(run):
    """Each sum is 1 short of a tie, on both sides of the size where additions begin to err."""
    even = limits(run.dtype)[0]
    halves = [even * 2**shift for shift in range(1, 9)]
    assert_sums(
        run, [([(even + 2) * half, half - even, even - 1], (even + 2) * half) for half in halves]
    )


@on_every_kernel("sum", "float32", "float64")
def test_errors_that_add_up_to_cross_a_tie(run):
    """The sum comes within one step of a tie, and then loses each of five parts of a step."""
    even, step = limits(run.dtype)[0], {"float32": 2.0**-28, "float64": 2.0**-53}[run.dtype]
    cases = [([even, 1, -step, *[step * 7 / 16] * 5], even + 2)]
    assert_sums(run, cases + negated(cases))


@on_floats
def test_only_the_result_can_overflow(run):
    even, tiny, most = limits(run.dtype)
    half_step = most / (even - 1) / 2
    cases = [
        ([most, most, most, -most, -most], most),
        ([most, half_step], np.inf),
        ([most, half_step, -tiny], most),
        ([most, most, -np.inf], -np.inf),
        ([most, most, tiny, -most, -most], tiny),
    ]
    assert_sums(run, cases + negated(cases))


@on_floats
def test_a_zero_sum_is_positive(run):
    _, tiny, most = limits(run.dtype)
    assert_sums(run, [(x, 0.0) for x in ([-0.0], [-tiny, tiny], [-most, -tiny, most, tiny], [])])


@on_floats
def test_a_nan_or_both_infinities_give_nan(run):
    assert_sums(run, [(x, np.nan) for x in ([1, np.nan], [np.inf, -np.inf], [np.inf, -np.nan])])


@on_floats
def test_limbs_carry_before_they_overflow(run):
    """All ones, at each place within a limb, more often than carries may wait."""
    even, tiny, most = limits(run.dtype)
    places = range(4 if run.dtype == "float16" else 32)
    full = np.array([(even - 1) * 2.0 ** (place - 16) for place in places], run.dtype)
    x = np.concatenate([np.tile(full, (8192, 1)), -full[None] * full.dtype.type(8192)])
    x = np.concatenate([x, np.outer([most, tiny, -most], np.ones(len(full))).astype(run.dtype)])
    assert_same(run(x, 0), [tiny] * len(full))
    assert_same(run(x.T.copy(), 1), [tiny] * len(full))


@on_every_kernel("sum", "int64", "uint64", device_dtypes=["int64"])
def test_integers_wrap(run):
    info = np.iinfo(run.dtype)
    assert_same(run(np.array([info.max, 3], run.dtype)), np.array(info.min + 2, run.dtype))


@on_every_kernel(["sum", "count_nonzero"], "uint8", device_dtypes=[])
def test_narrow_integers_do_not_wrap(run):
    each = 255 if run.kernel.op == "sum" else 1
    assert run(np.full((70000, 65), 255, "uint8"), 0).tolist() == [70000 * each] * 65


@on_every_kernel(["any", "all", "count_nonzero"], *ALL_FLOATS, device_dtypes=["float32"])
def test_nan_and_denormals_are_not_zero_but_negative_zero_is(run):
    x = np.array([[np.nan], [limits(run.dtype)[1]], [-0.0], [0.0]], run.dtype)
    assert_same(run(x, 1), [1, 1, 0, 0])
