"""min, max, argmin and argmax on every kernel against plain Python, and what they refuse."""

import functools
import math
import random

import dask.array as da
import ml_dtypes
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import opdock as od
from opdock.plugin import ALL_FLOATS
from opdock.testing import LAYOUTS, assert_same, lay_out, on_every_kernel

seeded = settings(settings.get_profile("ci"), suppress_health_check=HealthCheck, max_examples=8)
OPS = ["min", "max", "argmin", "argmax"]
WRITABLE = [each for each in LAYOUTS if each not in ("broadcast", "read-only")]

# Shapes and axes that reach each way in which the core cuts a reduction.
EXTENTS = {
    "short": ((1100, 3), 1),
    "short, with an inner axis": ((90, 5, 3), 1),
    "the longest short": ((70, 127), 1),
    "tall and ragged": ((17, 203), 1),
    "tall, with an inner axis": ((2, 1001, 3), 1),
    "wide": ((2, 12, 64), 1),
    "wide and ragged, in bands": ((13, 1093), 0),
    "many axes": ((2, 3, 2, 2, 3, 2, 2, 2, 3), None),
    "many kept axes": ((2, 3, 2, 2, 3, 2, 2, 2), 4),
    "sliced whole": ((331, 367), None),
    "sliced tall": ((40_003, 3), 0),
    "sliced wide": ((1801, 68), 0),
}


def in_python(op, line, nan):
    choose = min if op.endswith("min") else max
    nans = [place for place, value in enumerate(line) if value != value]
    if op.startswith("arg"):
        return nans[0] if nans else line.index(choose(line))
    if len(nans) == len(line) or (nans and nan == "propagate"):
        return math.nan
    numbers = (value for value in line if value == value)
    return choose(numbers, key=lambda value: (value, math.copysign(1, value)))


def tying_line(rng, dtype, length):
    """One or two values throughout, and a few others anywhere."""
    if dtype in ALL_FLOATS:
        info = ml_dtypes.finfo(dtype)
        sizes = [0.0, 0.0, info.smallest_subnormal, 1, 1 + info.eps, info.max, math.inf, math.nan]
        values = [math.copysign(size, sign) for size in sizes for sign in (1, -1)]
    elif dtype == "bool":
        values = [False, True]
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = [low, low + 1, 0, high // 2, high // 2 + 1, high - 1, high]
    line = rng.choices(rng.choices(values, k=rng.randint(1, 2)), k=length)
    for value in rng.choices(values, k=rng.randint(0, 3)):
        for place in (rng.randrange(length), rng.choice([-1, rng.randrange(length)])):
            line[place] = value
    return line


@functools.lru_cache(maxsize=2048)
def example(op, dtype, shape, axis, keepdims=False, nan="propagate", seed=0):
    """An input, the options and the result."""
    given = range(len(shape)) if axis is None else axis if isinstance(axis, tuple) else [axis]
    axes, rng = tuple(each % len(shape) for each in given), random.Random(f"{shape} {seed}")
    kept = [extent for each, extent in enumerate(shape) if each not in axes]
    reduced = [shape[each] for each in axes]
    lines = [tying_line(rng, dtype, math.prod(reduced)) for _ in range(math.prod(kept))]
    x = np.array(lines, dtype).reshape(kept + reduced)
    if dtype == "bool":  # any byte but 0 is true
        x = (x * np.resize(np.uint8([1, 2, 128, 255, 64]), x.shape))[...].view(bool)
    x = np.moveaxis(x, range(len(kept), len(shape)), axes).copy()
    places = op.startswith("arg")
    found = np.array([in_python(op, line, nan) for line in lines], "int64" if places else dtype)
    options = {"axis": axis, "keepdims": keepdims} | ({} if places else {"nan": nan})
    return x, options, np.expand_dims(found.reshape(kept), axes if keepdims else ())


def draw_call(data, op, dtype, min_side=1):
    shape = data.draw(arrays.array_shapes(min_dims=0, max_dims=4, min_side=min_side, max_side=6))
    one = st.integers(-len(shape), len(shape) - 1) if shape else st.nothing()
    many = st.nothing() if op.startswith("arg") else arrays.valid_tuple_axes(len(shape))
    nans = st.sampled_from(["propagate", "omit"])
    rest = st.tuples(one | many | st.none(), st.booleans(), nans, st.integers(0, 999))
    return example(op, dtype, shape, *data.draw(rest))


def check_any_call(run, data):
    x, options, expected = draw_call(data, run.kernel.op, run.dtype)
    x = lay_out(x, data.draw(st.sampled_from(LAYOUTS)), run.device)
    assert_same(run(x, **options), expected)
    out = lay_out(np.ones_like(expected), data.draw(st.sampled_from(WRITABLE)), run.device)
    assert run(x, **options, out=out) is out
    assert_same(out, expected)


def check_extents(run, seed):
    for turn, (name, (shape, axis)) in enumerate(EXTENTS.items(), seed):
        nan = "omit" if turn % 2 else "propagate"
        x, options, expected = example(run.kernel.op, run.dtype, shape, axis, False, nan, seed)
        threaded = name.startswith("sliced") and run.kernel.backend == "native"
        for layout in ("plain", ["fortran", "reversed", "strided"][turn % 3]):
            placed = lay_out(x, layout, run.device)
            for count in (1, 2, 7) if threaded else [1]:
                assert_same(run.on_threads(count)(placed, **options), expected)


@on_every_kernel(OPS, "bool", "bfloat16", "float32", device_dtypes=["float32"])
@seeded
@given(data=st.data())
def test_results_equal_pythons(run, data):
    check_any_call(run, data)


@on_every_kernel(["min", "argmax"], "float32")
def test_every_way_to_cut_the_work(run):
    check_extents(run, seed=0)


@on_every_kernel(["max", "argmin"], "float32")
@settings(seeded, max_examples=4)
@given(data=st.data(), parts=st.integers(2, 7))
def test_windows_split_the_kept_axes(run, data, parts):
    x, options, expected = draw_call(data, run.kernel.op, run.dtype, min_side=2)
    x, out = (lay_out(each, "plain", run.device) for each in (x, np.ones_like(expected)))
    plan = run.configure(x, **options)
    for part in reversed(plan.window.split(parts)):
        plan.run(x, out=out, window=part)
    assert_same(out, expected)


def check_chunks(op, dtype, data, **placement):
    x, options, expected = draw_call(data, op, dtype, min_side=data.draw(st.sampled_from([3, 1])))
    cuts = [sorted(data.draw(st.lists(st.integers(0, each), max_size=3))) for each in x.shape]
    chunks = [tuple(np.diff([0, *each, end])) for each, end in zip(cuts, x.shape, strict=True)]
    lazy = getattr(od.ops, op)(da.from_array(x, tuple(chunks)), **options, **placement)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert_same(lazy.compute(scheduler="synchronous"), expected)


@pytest.mark.parametrize(("op", "dtype"), [("min", "float16"), ("argmax", "float32")])
@settings(seeded, max_examples=15)
@given(data=st.data())
def test_any_chunks_give_the_same(op, dtype, data):
    check_chunks(op, dtype, data)


def test_positions_count_from_the_start_of_the_whole_array():
    x = np.zeros((40, 300), "uint8")
    x[[29, 30, 39], [299, 0, 299]] = 1
    lazy = da.from_array(x, ((0, *[3] * 13, 0, 1), (130, 0, 170)))
    assert od.ops.argmax(lazy).compute() == 29 * 300 + 299
    assert od.ops.argmax(lazy, 0).compute().tolist() == [30, *[0] * 298, 29]
    assert od.ops.argmax(lazy, 1).compute().tolist() == [*[0] * 29, 299, *[0] * 9, 299]


@on_every_kernel("argmax", "float32")
def test_the_first_nan_wins_and_positions_ignore_the_layout(run):
    assert run(np.float32([3, np.nan, 8, np.nan])) == 1
    assert_same(run(np.float32([[1, 9], [4, 2]]).T, 1), [1, 0])
    assert run(np.float32([[1, 9], [4, 2]]).T) == 2


@on_every_kernel(OPS, "float32")
def test_zeros_are_ordered_but_their_positions_tie(run):
    x = np.float32([[0.0, -0.0], [-0.0, 0.0]])
    expected = {"min": -0.0, "max": 0.0}.get(run.kernel.op, 0)
    assert_same(run(x, 1), [expected] * 2)


@on_every_kernel("max", "float32")
def test_out_may_be_a_part_of_x(run):
    x = lay_out(np.arange(4500, dtype="float32").reshape(3, 1500), "plain", run.device)
    assert_same(run(x, 0, out=x[2, ::-1]), np.arange(3000, 4500, dtype="float32"))


@pytest.mark.parametrize("op", OPS)
def test_only_an_empty_reduced_axis_is_refused(op):
    function, x = getattr(od.ops, op), np.empty((3, 0), "float32")
    assert function(x, 0).shape == (0,)
    for empty, axis in [(x, None), (x, 1), (x[:0], 0), (da.from_array(x), 1)]:
        with pytest.raises(od.ValidationError, match=f"^{op}: .*nothing to reduce"):
            function(empty, axis)


@pytest.mark.parametrize(
    ("op", "options", "reason"),
    [
        ("argmin", {"axis": (0, 1)}, "axis is one integer or None"),
        ("argmax", {"axis": (0,)}, "axis is one integer or None"),
        ("argmax", {"nan": "omit"}, "unexpected argument 'nan'"),
        ("argmax", {"axis": 0, "out": np.zeros(3, "int32")}, "out is int32"),
        ("max", {"nan": "ignore"}, "'propagate', 'omit'"),
        ("min", {"axis": 2}, "no axis 2"),
    ],
)
def test_refuses(op, options, reason):
    with pytest.raises(od.ValidationError, match=reason):
        getattr(od.ops, op)(np.ones((2, 3), "float32"), **options)


@pytest.mark.slow
@on_every_kernel(OPS)
@seeded
@given(data=st.data())
def test_any_call_of_every_type(run, data):
    check_any_call(run, data)


@pytest.mark.slow
@on_every_kernel(OPS)
def test_every_cut_of_every_type(run):
    check_extents(run, seed=1)


@pytest.mark.slow
@pytest.mark.parametrize("device", [each.name for each in od.devices()])
@pytest.mark.parametrize("dtype", ["bool", "uint64", "bfloat16"])
@pytest.mark.parametrize("op", OPS)
@settings(seeded, max_examples=20)
@given(data=st.data())
def test_any_chunks_of_more_types(op, dtype, device, data):
    check_chunks(op, dtype, data, device=device)
