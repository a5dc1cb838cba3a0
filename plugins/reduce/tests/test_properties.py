"""Every kernel against plain Python, over types, axes, layouts, threads, windows and chunks."""

import collections
import functools
import math
import pickle
import random
import subprocess
import sys
from fractions import Fraction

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

seeded = settings(settings.get_profile("ci"), suppress_health_check=HealthCheck, max_examples=12)
OTHERS = ["any", "all", "count_nonzero"]
WRITABLE = [each for each in LAYOUTS if each not in ("broadcast", "read-only")]

# Shapes and axes that reach each way in which the core cuts a reduction.
EXTENTS = {
    "short": ((1100, 3), (1,)),
    "short, with an inner axis": ((90, 5, 3), (1,)),
    "the longest short": ((70, 127), (1,)),
    "the shortest tall": ((19, 128), (1,)),
    "tall and ragged": ((17, 203), (1,)),
    "tall, with an inner axis": ((2, 1001, 3), (1,)),
    "the widest tall": ((37, 63), (0,)),
    "wide": ((2, 12, 64), (1,)),
    "wide and ragged, in bands": ((13, 1093), (0,)),
    "axes apart": ((5, 4, 31, 2), (0, 2)),
    "many axes": ((2, 3, 2, 2, 3, 2, 2, 2, 3), (1, 4, 5, 8)),
    "many kept axes": ((2, 3, 2, 2, 3, 2, 2, 2), (4,)),
    "sliced whole": ((120_011,), (0,)),
    "sliced tall": ((40_003, 3), (0,)),
    "sliced rows": ((5, 24_001), (1,)),
    "sliced wide": ((1801, 68), (0,)),
}


def rounded(total, dtype):
    """A Fraction as the nearest float of this type, with ties to even."""
    info, size = ml_dtypes.finfo(dtype), abs(total)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    step = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    size = round(size / step) * step
    nearest = math.inf if size >= 2**info.maxexp else float(size)
    return -nearest if total < 0 else nearest


def python_sum(line, dtype):
    if dtype not in ALL_FLOATS:
        lowest = 0 if dtype.startswith("u") else -(2**63)
        return (sum(line) - lowest) % 2**64 + lowest
    if specials := [each for each in line if not math.isfinite(each)]:
        return sum(specials)
    counts = collections.Counter(line).items()
    return rounded(sum((Fraction(each) * count for each, count in counts), Fraction()), dtype)


def in_python(op, lines, dtype):
    if op == "sum":
        wide = dtype if dtype in ALL_FLOATS else "uint64" if dtype.startswith("u") else "int64"
        return np.array([python_sum(line, dtype) for line in lines], wide)
    if op == "count_nonzero":
        return np.array([len(line) - line.count(0) for line in lines], "int64")
    return np.array(list(map(any if op == "any" else all, lines)), "bool")


def float_line(rng, dtype, length, hard):
    """Values that the type holds exactly. They cancel in pairs, but for a few that decide."""
    info = ml_dtypes.finfo(dtype)
    digits, bottom, top = info.nmant + 1, info.minexp - info.nmant, info.maxexp - info.nmant - 1

    def some(count, low, high):
        return [
            math.ldexp(rng.randrange(1 - 2**digits, 2**digits), rng.randint(low, high))
            for _ in range(count)
        ]

    if not hard:
        return rng.choices(some(min(length, 20), -digits - 3, -digits), k=length)
    place = rng.randint(bottom + 1, top)
    # Errors begin where the gap passes the digits of one float64, or of two.
    gap = rng.choice([rng.randint(0, 2100), rng.randint(0, 120), 53 - digits, 106 - digits])
    below, above = max(place - gap, bottom), min(place + gap, top)
    tie = [math.ldexp(rng.randrange(2**info.nmant, 2**digits), place), math.ldexp(0.5, place)]
    deciding = rng.choice(
        [
            [],
            tie,
            [*tie, math.ldexp(rng.choice([1, -1]), below)],
            [*tie, *some(1, below, below)],
            some(4, bottom, top),
            some(4, top, top),
            some(4, bottom, bottom + 1),
            rng.choices([math.inf, -math.inf, math.nan, -0.0], k=2),
        ]
    )
    span = rng.choice([(bottom, top), (top, top), (above, above), (below, place)])
    pool = some(min(length, 8), *span) if rng.random() < 0.8 else []
    halves = rng.choices(pool or [0.0], k=max(length - len(deciding), 0) // 2)
    line = [*deciding, *halves, *(-each for each in halves), -0.0][:length]
    rng.shuffle(line)
    return line if rng.random() < 0.5 else [-each for each in line]


def any_line(rng, op, dtype, length, hard):
    if dtype in ALL_FLOATS and op == "sum":
        return float_line(rng, dtype, length, hard)
    if dtype in ALL_FLOATS:
        tiny = float(ml_dtypes.finfo(dtype).smallest_subnormal)
        zeros, others = [0.0, -0.0], [1.0, -tiny, math.inf, math.nan]
    elif dtype == "bool":
        zeros, others = [False], [True]
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        zeros, others = [0], [low or high // 2 + 1, high, rng.randint(1, high)]
    usual, rare = rng.choice([(zeros, others), (others, zeros), (zeros + others,) * 2])
    line = rng.choices(usual, k=length)
    if line and hard:
        line[rng.choice([0, -1, rng.randrange(length)])] = rng.choice(rare)
    return line


@functools.lru_cache(maxsize=2048)
def example(op, dtype, shape, axes, seed=0, share=1.0):
    """An input and its result. About `share` of the outputs are hard ones."""
    rng = random.Random(f"{shape} {seed}")
    kept = [extent for axis, extent in enumerate(shape) if axis not in axes]
    reduced = [shape[axis] for axis in axes]
    lines = [
        any_line(rng, op, dtype, math.prod(reduced), rng.random() < share)
        for _ in range(math.prod(kept))
    ]
    x = np.array(lines, dtype).reshape(kept + reduced)
    if dtype == "bool":  # any byte but 0 is true
        x = (x * np.resize(np.uint8([1, 2, 128, 255, 64]), x.shape))[...].view(bool)
    x = np.moveaxis(x, range(len(kept), len(shape)), axes).copy()
    return x, in_python(op, lines, dtype).reshape(kept)


def draw_call(data, op, dtype, min_side=0):
    """x, the options and the result."""
    shape = data.draw(arrays.array_shapes(min_dims=0, max_dims=4, min_side=min_side, max_side=6))
    one = st.integers(-len(shape), len(shape) - 1) if shape else st.nothing()
    axis = data.draw(one | arrays.valid_tuple_axes(len(shape)) | st.none())
    given = range(len(shape)) if axis is None else axis if isinstance(axis, tuple) else [axis]
    axes, keepdims = tuple(each % len(shape) for each in given), data.draw(st.booleans())
    x, expected = example(op, dtype, shape, axes, data.draw(st.integers(0, 999)))
    expected = np.expand_dims(expected, axes) if keepdims else expected
    return x, {"axis": axis, "keepdims": keepdims}, expected


def check_any_call(run, data):
    x, options, expected = draw_call(data, run.kernel.op, run.dtype)
    x = lay_out(x, data.draw(st.sampled_from(LAYOUTS)), run.device)
    assert_same(run(x, **options), expected)
    out = lay_out(np.ones_like(expected), data.draw(st.sampled_from(WRITABLE)), run.device)
    assert run(x, **options, out=out) is out
    assert_same(out, expected)


def check_extents(run, name, layouts, seed=0, threads=(1, 2, 7)):
    threaded = name.startswith("sliced") and run.kernel.backend == "native"
    for share in (1.0, 0.05):  # a second fold for most outputs, and for a few
        x, expected = example(run.kernel.op, run.dtype, *EXTENTS[name], seed, share)
        for layout in layouts:
            placed = lay_out(x, layout, run.device)
            for count in threads if threaded else [1]:
                assert_same(run.on_threads(count)(placed, EXTENTS[name][1]), expected)


@on_every_kernel("sum", "bool", "int8", *ALL_FLOATS, device_dtypes=["float32", "float64"])
@seeded
@given(data=st.data())
def test_sums_equal_pythons(run, data):
    check_any_call(run, data)


@on_every_kernel(OTHERS, "bool", "float32", device_dtypes=["float32"])
@settings(seeded, max_examples=6)
@given(data=st.data())
def test_truths_and_counts_equal_pythons(run, data):
    check_any_call(run, data)


@on_every_kernel("sum", "float32", "float64")
def test_every_way_to_cut_the_work(run):
    for turn, name in enumerate(EXTENTS):
        check_extents(run, name, ["plain", LAYOUTS[1 + turn % 5]])


@on_every_kernel("sum", "float32")
@settings(seeded, max_examples=8)
@given(data=st.data(), parts=st.integers(2, 7))
def test_windows_split_the_kept_axes(run, data, parts):
    x, options, expected = draw_call(data, "sum", run.dtype, min_side=2)
    x, out = (lay_out(each, "plain", run.device) for each in (x, np.ones_like(expected)))
    plan = run.configure(x, **options)
    for part in reversed(plan.window.split(parts)):
        plan.run(x, out=out, window=part)
    assert_same(out, expected)


def check_chunks(op, dtype, data, **placement):
    x, options, expected = draw_call(data, op, dtype, min_side=data.draw(st.sampled_from([2, 0])))
    cuts = [sorted(data.draw(st.lists(st.integers(0, each), max_size=3))) for each in x.shape]
    chunks = [tuple(np.diff([0, *each, end])) for each, end in zip(cuts, x.shape, strict=True)]
    lazy = getattr(od.ops, op)(da.from_array(x, tuple(chunks)), **options, **placement)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert_same(lazy.compute(scheduler="synchronous"), expected)


@pytest.mark.parametrize(
    ("op", "dtype"), [("sum", "bfloat16"), ("sum", "float64"), ("sum", "int8"), ("all", "bool")]
)
@seeded
@given(data=st.data())
def test_any_chunks_give_the_same(op, dtype, data):
    check_chunks(op, dtype, data)


def test_many_chunks_join_in_a_tree():
    x, expected = example("sum", "float32", *EXTENTS["wide and ragged, in bands"])
    lazy = od.ops.sum(da.from_array(x, (1, 1050)), 0)
    assert lazy.chunks == ((1050, 43),)
    assert_same(lazy.compute(), expected)


WITHOUT_FLOAT64 = """
import pickle, sys
import pyopencl as cl

truly = cl.Device.extensions
cl.Device.extensions = property(lambda self: truly.fget(self).replace("cl_khr_fp64", ""))

import opdock as od
from opdock.testing import assert_same

device, cases = pickle.load(sys.stdin.buffer)
assert "cl_khr_fp64" in od.validate("sum", od.TensorInfo((3,), "float64"), device=device).reason
for x, axes, expected in cases:
    assert_same(od.ops.sum(x, axes, device=device), expected)
"""


@pytest.mark.parametrize("device", [each.name for each in od.devices()[1:]])
@pytest.mark.parametrize(
    "dtype",
    ["float32", *(pytest.param(each, marks=pytest.mark.slow) for each in ("float16", "bfloat16"))],
)
def test_a_device_without_float64(device, dtype):
    """The driver is made to deny the extension, in a process of its own."""
    cases = []
    for shape, axes in EXTENTS.values():
        x, expected = example("sum", dtype, shape, axes, 0, 1.0)
        cases.append((x, axes, expected))
    command = [sys.executable, "-c", WITHOUT_FLOAT64]
    subprocess.run(command, input=pickle.dumps((device, cases)), check=True, timeout=300)


@pytest.mark.slow
@on_every_kernel(["sum", *OTHERS])
@settings(seeded, max_examples=10)
@given(data=st.data())
def test_any_call_of_every_type(run, data):
    check_any_call(run, data)


@pytest.mark.slow
@on_every_kernel(["sum", *OTHERS])
def test_every_cut_of_every_type(run):
    rounds = run.kernel.op == "sum" and run.dtype in ALL_FLOATS
    for name in EXTENTS:
        check_extents(run, name, LAYOUTS if rounds else ["plain"], seed=1, threads=(2, 7))


@pytest.mark.slow
@pytest.mark.parametrize("length", [3, 5, 9, 40])
@on_every_kernel("sum", *ALL_FLOATS)
def test_many_hard_sums(run, length):
    """One at a time too, since an output that asks again takes its neighbours along."""
    x, expected = example("sum", run.dtype, (6000, length), (1,))
    assert_same(run(x, 1), expected)
    if run.kernel.backend == "native":
        plan = run.configure(x[0])
        assert_same(np.array([plan.run(line) for line in x]), expected)


@pytest.mark.slow
@pytest.mark.parametrize("device", [each.name for each in od.devices()])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", *ALL_FLOATS])
@pytest.mark.parametrize("op", ["sum", "any"])
@settings(seeded, max_examples=20)
@given(data=st.data())
def test_any_chunks_of_more_types(op, dtype, device, data):
    check_chunks(op, dtype, data, device=device)
