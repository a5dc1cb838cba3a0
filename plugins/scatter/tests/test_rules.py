"""What scatter takes, and what it refuses."""

import tracemalloc

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same, lay_out, on_every_kernel

ROW, GRID = np.array([10, 20, 30], "int32"), np.arange(6, dtype="int32").reshape(2, 3)
INDEX_TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
on_every_strategy = pytest.mark.parametrize("reduce", ["update", "add"])

REFUSALS = {
    "bool data": ((np.ones(3, bool), [0], True), {}, "but got bool"),
    "two types": ((ROW, [0], np.ones(1, "float32")), {}, "int32 but updates is float32"),
    "bool indices": ((ROW, np.ones(3, bool), 1), {}, "these are bool"),
    "float indices": ((ROW, [0.0], 1), {}, "these are float64"),
    "unknown reduce": ((ROW, [0], 1), {"reduce": "sum"}, "reduce is one of"),
    "unknown mode": ((ROW, [0], 1), {"out_of_range": "clip"}, "out_of_range is one of"),
    "too many axes": ((GRID, [[0, 0, 0]], 1), {}, "address 3 axes"),
    "too many arrays": ((ROW, ([0], [0]), 1), {}, "address 2 axes"),
    "no axes": ((GRID, np.empty((4, 0), int), 1), {}, "address 0 axes"),
    "0-d src": ((np.array(1, "int32"), [0], 1), {}, "address 1 axes"),
    "ambiguous": ((GRID, [0, 1], 1), {}, r"ambiguous.*\(i,\).*i\[None\]"),
    "index shapes": ((GRID, ([0, 1], [0, 1, 2]), 1), {}, "do not broadcast together"),
    "update shape": ((ROW, [0, 1], [1, 2, 3]), {}, "do not broadcast to"),
    "updates larger": ((ROW, [0], [1, 2]), {}, "do not broadcast to"),
    "axis too large": ((GRID, [0], 1), {"axis": 2}, "axis 2 is out of range.*-2 to 1"),
    "two axes": ((GRID, [0], 1), {"axis": (0, 1)}, "axis: expected one integer"),
    "axes past the last": ((GRID, [[0, 0]], 1), {"axis": 1}, "address 2 axes.*from axis 1 on"),
    "updates along an axis": ((GRID, [0, 1, 2], [[1, 2]] * 3), {"axis": 1}, r"to \(2, 3\)"),
    "no shape": ((None, [0], ROW[:1]), {}, "shape= or out="),
    "other shape": ((ROW, [0], 1), {"shape": (4,)}, "shape is"),
    "other out": ((ROW, [0], 1), {"out": np.zeros(4, "int32")}, "out is"),
    **{
        f"zeros and {reduce}": ((None, [0], ROW[:1]), {"shape": 3, "reduce": reduce}, "zeros")
        for reduce in ("mul", "max", "min")
    },
}

# indices, updates, and what they make of GRID
FORMS = {
    "points": ([[0, 2], [1, 0]], [7, 8], [[0, 1, 7], [8, 4, 5]]),
    "rows": ([[1]], [[7, 8, 9]], [[0, 1, 2], [7, 8, 9]]),
    "tuple": (([[0], [1]], [0, 2]), [7, 8], [[7, 1, 8], [7, 4, 8]]),
    "tuple of rows": (([1, 0],), [[7], [8]], [[8, 8, 8], [7, 7, 7]]),
    "tuple of numbers": ((1, -1), 7, [[0, 1, 2], [3, 4, 7]]),
    "positions by rank": ([1], [[7, 8, 9]], [[0, 1, 2], [7, 8, 9]]),
    "batch in row-major order": (
        np.zeros((2, 2, 2), int),
        [[6, 7], [8, 9]],
        [[9, 1, 2], [3, 4, 5]],
    ),
    "no updates": (([],), 7, [[0, 1, 2], [3, 4, 5]]),
}


@pytest.mark.parametrize(("inputs", "options", "reason"), REFUSALS.values(), ids=REFUSALS)
def test_refuses(inputs, options, reason):
    with pytest.raises(od.ValidationError, match=reason) as refusal:
        od.ops.scatter(*inputs, **options)
    assert od.validate("scatter", *inputs, **options).reason == str(refusal.value)


@pytest.mark.parametrize(("indices", "updates", "expected"), FORMS.values(), ids=FORMS)
@on_every_kernel("scatter", "int32")
def test_forms_of_indices(run, indices, updates, expected):
    src = GRID.copy()
    assert_same(run(src, indices, updates), expected)
    assert_same(src, GRID)


@on_every_kernel("scatter", "int32")
def test_without_src_it_starts_from_zeros(run):
    assert_same(run(None, [2, 2], ROW[:2], reduce="sub", shape=(3,)), [0, 0, -30])
    out = ROW.copy()
    assert run(None, [1, 1], 4, reduce="add", out=out) is out
    assert_same(out, [0, 8, 0])


@on_every_kernel("scatter", "int32")
def test_bare_indices_are_positions_on_the_axis(run):
    assert_same(run(GRID, [2, 0], [7, 8], axis=1, reduce="add"), [[8, 1, 9], [11, 4, 12]])
    assert_same(run(GRID, [1, 1], 7, axis=0, reduce="add"), [[0, 1, 2], [17, 18, 19]])
    assert_same(run(GRID, -1, [7, 8], axis=-1, reduce="max"), [[0, 1, 7], [3, 4, 8]])


@on_every_strategy
@pytest.mark.parametrize("layers", [0, 1, 5, 40_000])
@on_every_kernel("scatter", "int32")
def test_a_bad_index_along_an_axis(run, reduce, layers):
    x = od.Tensor(np.ones((layers, 3), "int32")).to(run.device)
    with pytest.raises(IndexError, match=r"index -4 at position \(1, 0\) .* axis 1 of size 3"):
        run.on_threads(7)(x, ([[0, 1], [-4, 3]],), 5, reduce=reduce, axis=1, out=x)
    assert_same(x, np.ones((layers, 3), "int32"))


@on_every_kernel("scatter", "int32")
def test_integers_wrap(run):
    src = np.array([2**31 - 1], "int32")
    assert_same(run(src, [0, 0], 1, reduce="add"), [-(2**31) + 1])


@on_every_strategy
@on_every_kernel("scatter", "int32")
def test_indices_are_judged_by_their_true_value(run, reduce):
    zeros = np.zeros(3, "int32")
    for dtype in INDEX_TYPES:
        limits = np.iinfo(dtype)
        for bad in {3, -4, limits.min or 3, limits.max, 2**8, 2**32 + 1}:
            if limits.min <= bad <= limits.max:
                indices = np.array([1, bad], dtype)
                assert_same(run(zeros, indices, 7, reduce=reduce, out_of_range="skip"), [0, 7, 0])
                with pytest.raises(IndexError, match=f"index {bad} at position 1 "):
                    run(zeros, indices, 7, reduce=reduce)


@on_every_strategy
@pytest.mark.parametrize(
    ("slots", "count"), [(3, 67), (1000, 67), (3, 150_001), (300_000, 150_001)]
)
@on_every_kernel("scatter", "int32")
def test_the_first_bad_index_raises_and_leaves_out_as_it_was(run, reduce, slots, count):
    indices = np.arange(count) % slots
    indices[[count - 7, count - 1]] = slots + 2, -slots - 1
    src, other = (od.Tensor(np.full(slots, each, "int32")).to(run.device) for each in (1, 2))
    message = f"index {slots + 2} at position {count - 7} .* size {slots}"
    for out in (src, other):
        with pytest.raises(od.ValidationError, match=message) as error:
            run.on_threads(7)(src, indices, 5, reduce=reduce, out=out)
        assert isinstance(error.value, IndexError)
    assert_same((src, other), (np.full(slots, 1, "int32"), np.full(slots, 2, "int32")))


@on_every_strategy
@on_every_kernel("scatter", "int32")
def test_empty_destinations(run, reduce):
    empty = np.empty(0, "int32")
    assert_same(run(empty, [], 1, reduce=reduce), empty)
    assert_same(run(empty, [0], 1, reduce=reduce, out_of_range="skip"), empty)
    for src, index in [(empty, 0), (np.empty((2, 0), "int32"), 2)]:
        with pytest.raises(IndexError, match=f"index {index} "):
            run(src, ([index],), 1, reduce=reduce)


@pytest.mark.parametrize("layout", ["big-endian", "unaligned"])
def test_in_place_costs_only_the_updates_in_any_layout(layout):
    x = lay_out(np.zeros(1_000_000, "float32"), layout)
    od.ops.scatter(x, [1], 1, reduce="add", out=x)
    tracemalloc.start()
    try:
        od.ops.scatter(x, [1, -1, 1], 2, reduce="add", out=x)
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 10
    finally:
        tracemalloc.stop()
    assert (x[1], x[-1], x.sum()) == (5, 2, 7)
