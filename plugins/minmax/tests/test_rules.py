"""What minmax and minmax_location take and give, and what they refuse."""

import tracemalloc

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same, on_every_kernel

IMAGE = np.array([[0, 9, 0], [9, 0, 9]], "uint8")
MINIMA, MAXIMA = np.array([[0, 0], [0, 2], [1, 1]]), np.array([[0, 1], [1, 0], [1, 2]])

REFUSALS = {
    "empty": (np.empty((3, 0), "float32"), {}, "empty"),
    "quantized": (od.Tensor(IMAGE, od.Quant(1)), {}, "but got qasymm8"),
    "unknown nan": (IMAGE, {"nan": "ignore"}, "'propagate', 'omit'"),
    "out": (IMAGE, {"out": IMAGE.copy()}, "unexpected argument 'out'"),
}


@pytest.mark.parametrize("op", ["minmax", "minmax_location"])
@pytest.mark.parametrize(("x", "options", "reason"), REFUSALS.values(), ids=REFUSALS)
def test_refuses(op, x, options, reason):
    with pytest.raises(od.ValidationError, match=reason) as refusal:
        getattr(od.ops, op)(x, **options)
    assert od.validate(op, x, **options).reason == str(refusal.value)


@pytest.mark.parametrize("limit", [-1, 1.5, True, "2", (1,), (1, 2, 3), (None, -1)])
def test_refuses_a_limit_that_is_no_count(limit):
    with pytest.raises(od.ValidationError, match="limit"):
        od.ops.minmax_location(IMAGE, limit=limit)


@on_every_kernel("minmax", "uint8", "float16")
def test_values_are_scalars_on_the_host(run):
    low, high = run(od.Tensor(IMAGE.astype(run.dtype)).to(run.device))
    assert type(low) is type(high) is np.dtype(run.dtype).type
    assert (low, high) == (0, 9)


@on_every_kernel("minmax_location", "uint8")
def test_a_limit_keeps_the_first_and_counts_stay_true(run):
    for limit in (None, 0, 2, 3, 10**30, (0, None), (None, 1), (2, 0)):
        low, high = limit if isinstance(limit, tuple) else (limit, limit)
        result = run(IMAGE, limit=limit)
        assert (result.min_count, result.max_count) == (3, 3)
        assert_same((result.min_locations, result.max_locations), (MINIMA[:low], MAXIMA[:high]))


@on_every_kernel("minmax_location", "uint8")
def test_locations_are_row_major_whatever_the_layout(run):
    for x in (np.asfortranarray(IMAGE), IMAGE[::-1, ::-1].copy()[::-1, ::-1]):
        assert_same(run(x).max_locations, MAXIMA)
        assert_same(run(x, limit=1).max_locations, MAXIMA[:1])


@on_every_kernel("minmax_location", "uint8")
def test_any_rank(run):
    assert_same(run(np.array(7, "uint8")).min_locations, np.empty((1, 0), "int64"))
    x = np.array([1, 2], "uint8").reshape((1,) * 31 + (2,))
    assert_same(run(x).max_locations, np.array([[0] * 31 + [1]]))


@on_every_kernel("minmax_location", "float16", "float32")
def test_both_zeros_count(run):
    result = run(np.array([0.0, 1, -0.0], run.dtype))
    assert_same((result.min, result.min_count, result.min_locations), (-0.0, 2, [[0], [2]]))


@on_every_kernel("minmax_location", "float16", "float32")
def test_propagated_nans_are_what_is_located(run):
    result = run(np.array([1, np.nan, np.inf, -np.nan], run.dtype))
    assert (result.min_count, result.max_count) == (2, 2)
    assert_same((result.min_locations, result.max_locations), ([[1], [3]], [[1], [3]]))


@on_every_kernel("minmax_location", "float16", "float32")
def test_omitting_everything_gives_nan_and_no_locations(run):
    result = run(np.full((2, 67), np.nan, run.dtype), nan="omit")
    assert_same(
        (result.min, result.max, result.min_count, result.max_count), (np.nan, np.nan, 0, 0)
    )
    assert_same((result.min_locations, result.max_locations), (np.empty((0, 2), "int64"),) * 2)


def test_merge_refuses_what_is_not_its_parts():
    x = np.arange(6, dtype="uint8").reshape(2, 3)
    values, places = od.configure("minmax", x), od.configure("minmax_location", x)
    for plan, parts in [
        (values, values.run(x)),
        (values, None),
        (values, [None]),
        (values, [od.ops.minmax(x - 300.5)]),
        (places, [values.run(x)]),
        (places, [od.ops.minmax_location(x.ravel())]),
    ]:
        with pytest.raises(od.ValidationError, match="merge takes a list"):
            plan.merge(parts)


def test_the_references_memory_follows_the_limit_too():
    x = np.zeros((1000, 4000), "uint8")
    tracemalloc.start()
    try:
        found = od.ops.minmax_location(x, limit=1, kernel="minmax.numpy")
        assert tracemalloc.get_traced_memory()[1] < x.size
    finally:
        tracemalloc.stop()
    assert (found.max_count, found.max_locations.tolist()) == (x.size, [[0, 0]])
