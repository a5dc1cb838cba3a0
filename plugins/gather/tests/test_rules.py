"""What gather takes, and what it refuses."""

import numpy as np
import pytest

import opdock as od
from opdock.plugin import INTEGERS
from opdock.testing import assert_same, lay_out, on_every_kernel

ROW, GRID = np.array([10, 20, 30], "float32"), np.arange(6, dtype="float32").reshape(2, 3)

REFUSALS = {
    "bool indices": ((ROW, np.ones(3, bool)), {}, "these are bool"),
    "float indices": ((ROW, [0.0]), {}, "these are float64"),
    "unknown mode": ((ROW, [0]), {"out_of_range": "clip"}, "out_of_range is one of"),
    "too many axes": ((GRID, [[0, 0, 0]]), {}, r"address 3 axes.*write \(i,\)"),
    "too many arrays": ((ROW, ([0], [0])), {}, "address 2 axes"),
    "no axes": ((GRID, np.empty((4, 0), int)), {}, "address 0 axes"),
    "no arrays": ((GRID, ()), {}, "address 0 axes"),
    "0-d src": ((np.array(1.0), [0]), {}, "address 1 axes"),
    "index shapes": ((GRID, ([0, 1], [0, 1, 2])), {}, "do not broadcast together"),
    "axis too small": ((GRID, [0]), {"axis": -3}, "axis -3 is out of range.*-2 to 1"),
    "bool axis": ((GRID, [0]), {"axis": True}, "axis: expected one integer"),
    "axes past the last": ((GRID, [[0, 0]]), {"axis": 1}, "address 2 axes.*from axis 1 on"),
    "too high a rank": ((GRID, (np.zeros((1,) * 32, int),)), {}, "33 axes"),
    "other out": ((ROW, [0]), {"out": np.zeros(3, "float32")}, "out is"),
}

# indices, axis, and what they select from GRID
FORMS = {
    "points": ([[0, 2], [1, 0]], None, [2, 3]),
    "rows": ([[1]], None, [[3, 4, 5]]),
    "positions": ([1, 0], None, [[3, 4, 5], [0, 1, 2]]),
    "a number": (-1, None, [3, 4, 5]),
    "tuple": (([[0], [1]], [0, 2]), None, [[0, 2], [3, 5]]),
    "tuple of numbers": ((1, -1), None, 5),
    "columns": ([2, 2, 0], 1, [[2, 2, 0], [5, 5, 3]]),
    "a batch of columns": (([[1], [-1]],), -1, [[[1], [2]], [[4], [5]]]),
    "none": ([], 1, [[], []]),
}


@pytest.mark.parametrize(("inputs", "options", "reason"), REFUSALS.values(), ids=REFUSALS)
def test_refuses(inputs, options, reason):
    with pytest.raises(od.ValidationError, match=reason) as refusal:
        od.ops.gather(*inputs, **options)
    assert od.validate("gather", *inputs, **options).reason == str(refusal.value)


@on_every_kernel("gather", "float32")
def test_forms_of_indices(run):
    for indices, axis, expected in FORMS.values():
        assert_same(run(GRID, indices, axis=axis), np.array(expected, "float32"))


@on_every_kernel("gather", "float32")
def test_indices_are_judged_by_their_true_value(run):
    for dtype in INTEGERS:
        limits = np.iinfo(dtype)
        for bad in {3, -4, limits.min or 3, limits.max, 2**8, 2**32 + 1}:
            if limits.min <= bad <= limits.max:
                indices = np.array([1, bad], dtype)
                assert_same(run(ROW, indices, out_of_range="skip"), [20, 0])
                assert_same(run(GRID, (0, indices), out_of_range="skip"), [1, 0])
                with pytest.raises(IndexError, match=f"gather: index {bad} at position 1 "):
                    run(ROW, indices)


@on_every_kernel("gather", "float32")
def test_each_axis_is_checked_though_the_flat_offset_exists(run):
    with pytest.raises(IndexError, match=r"index 3 .* axis 1 of size 3"):
        run(GRID, [[0, 3]])


@pytest.mark.parametrize(
    ("layers", "count", "width"), [(1, 67, 1), (1, 150_001, 1), (9, 3000, 4), (1, 9, 20_000)]
)
@on_every_kernel("gather", "float32")
def test_the_first_bad_index_raises_and_leaves_out_as_it_was(run, layers, count, width):
    src, indices = np.zeros((layers, 5, width), "float32"), np.arange(count) % 5
    indices[[count // 2, count - 1]] = 7, -6
    ones = np.ones((layers, count, width), "float32")
    message = f"index 7 at position {count // 2} .* axis 1 of size 5"
    for layout in (None, "plain", "fortran"):
        out = layout and lay_out(ones, layout, run.device)
        with pytest.raises(od.ValidationError, match=message) as error:
            run.on_threads(7)(src, indices, axis=1, out=out)
        assert isinstance(error.value, IndexError)
        if layout:
            assert_same(out, ones)


@on_every_kernel("gather", "float32")
def test_empty_sources(run):
    empty = np.empty(0, "float32")
    assert_same(run(empty, []), empty)
    assert_same(run(empty, [0, -1], out_of_range="skip"), [0, 0])
    assert_same(run(empty.reshape(2, 0), [[0, 0]], out_of_range="skip"), [0])
    for shape, axis, index in [(0, 0, 0), ((2, 0), 0, 2), ((0, 2), 1, 2)]:
        with pytest.raises(IndexError, match=f"index {index} "):
            run(empty.reshape(shape), [index], axis=axis)


@on_every_kernel("gather", "float32")
def test_out_may_be_src(run):
    x = od.Tensor(np.arange(3000, dtype="float32")).to(run.device)
    run(x, np.arange(3000)[::-1], out=x)
    assert_same(x, np.arange(3000, dtype="float32")[::-1])


@on_every_kernel("gather", "bool")
def test_any_byte_but_zero_is_true_and_comes_out_as_one(run):
    for width in (1, 3, 32):
        src = np.repeat(np.array([[0], [2], [255]], "uint8"), width, 1)
        result = od.Tensor(run(src.view(bool), [2, 0, 1])).numpy()
        assert result.view("uint8").tolist() == [[1] * width, [0] * width, [1] * width]


@on_every_kernel("gather", "uint8", device_dtypes=[])
def test_rows_of_every_length_near_and_far(run):
    """Each range of lengths has a loop of its own, which prefetches if `src` is large."""
    rng = np.random.default_rng(0)
    data = np.frombuffer(rng.bytes(600_000), "uint8")
    for width in [*range(1, 70), 1500]:
        for rows in (9, len(data) // width):
            src, indices = data[: rows * width].reshape(rows, width), rng.integers(0, rows, 131)
            assert_same(run(src, indices), src[indices])


@on_every_kernel("gather", "float32")
def test_parts_fill_out_and_report_positions_in_the_whole(run):
    indices, out = np.array([2, 0, 1, 1, 0, 2]), np.zeros((2, 6), "float32")
    plan = run.configure(GRID, indices, axis=1)
    for part in plan.window.split(3):
        plan.run(GRID, indices, out=out, window=part)
    assert_same(out, GRID[:, indices])
    indices[5] = 3
    with pytest.raises(IndexError, match="index 3 at position 5 "):
        plan.run(GRID, indices, out=out, window=part)


def test_dask_follows_the_chunks_of_the_indices():
    da = pytest.importorskip("dask.array")
    lazy = od.ops.gather(GRID, da.from_array(np.array([0, 1, 2, 1, 3]), 2), axis=1)
    assert lazy.chunks == ((2,), (2, 2, 1))
    assert_same(lazy[:, :4].compute(scheduler="sync"), GRID[:, [0, 1, 2, 1]])
    with pytest.raises(IndexError, match="index 3 at position 4 "):
        lazy.compute(scheduler="sync")
