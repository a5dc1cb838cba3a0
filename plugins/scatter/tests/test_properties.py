"""Every kernel against a plain Python loop, over types, axes, forms of indices, layouts, thread
counts and Dask chunkings."""

import itertools
import math
import operator

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import opdock as od
from opdock.plugin import ALL_FLOATS
from opdock.testing import LAYOUTS, assert_same, lay_out, on_every_kernel

seeded = settings(settings.get_profile("ci"), suppress_health_check=HealthCheck, max_examples=12)
layouts, threads = st.sampled_from(LAYOUTS), st.sampled_from([1, 2, 7])
modes = st.sampled_from(["raise", "skip"])
index_types = st.sampled_from(
    ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
)

# These stand for the other types, which the slow test covers.
SAMPLE, ON_DEVICES = ["int32", "bfloat16", "float64"], ["int32"]


def extreme(choose):
    def reduce(a, b):
        if math.isnan(a) or math.isnan(b):
            return math.nan
        return choose(a, b, key=lambda value: (value, math.copysign(1, value)))

    return reduce


REDUCTIONS = {
    "add": operator.add,
    "update": lambda old, new: new,
    "max": extreme(max),
    "sub": operator.sub,
    "mul": operator.mul,
    "min": extreme(min),
}


def stored(value, dtype):
    if dtype.name in ALL_FLOATS:
        return value
    low = np.iinfo(dtype).min
    return (value - low) % 256**dtype.itemsize + low


def one_by_one(src, points, updates, reduce, out_of_range, axis):
    """`points` has the shape B + (k,)."""
    result, batch, first = src.copy(), points.shape[:-1], (axis or 0) % src.ndim
    leading, sizes = src.shape[:first], src.shape[first : first + points.shape[-1]]
    row = src.shape[first + len(sizes) :]
    updates = np.broadcast_to(updates, leading + batch + row)
    for position in np.ndindex(batch):
        point = tuple(points[position].tolist())
        if out_of_range == "skip" and not all(
            0 <= i < n for i, n in zip(point, sizes, strict=True)
        ):
            continue
        for layer, column in itertools.product(np.ndindex(leading), np.ndindex(row)):
            place, update = layer + point + column, updates[layer + position + column].item()
            with np.errstate(all="ignore"):
                result[place] = stored(REDUCTIONS[reduce](result[place].item(), update), src.dtype)
    return result


@st.composite
def points_in(draw, shape, out_of_range):
    """A few distinct points, repeated; some beyond the ends if those are skipped."""
    dtype, beyond = np.dtype(draw(index_types)), 2 * (out_of_range == "skip")
    axes = [
        st.integers(-(beyond or n) if dtype.kind == "i" else 0, n - 1 + beyond)
        for n in shape[: draw(st.integers(1, len(shape)))]
    ]
    few = draw(st.lists(st.tuples(*axes), min_size=1, max_size=6))
    batch = draw(arrays.array_shapes(min_side=0, max_dims=2, max_side=8))
    return np.array(few, dtype)[
        draw(arrays.arrays(int, batch, elements=st.integers(0, len(few) - 1)))
    ]


@st.composite
def values(draw, dtype, shape):
    """Random bits, and small numbers whose sums show their order."""
    rng, dtype = np.random.default_rng(draw(st.integers(0, 99))), od.TensorInfo((), dtype).storage
    small = rng.normal(0, 9, shape) * (rng.random(shape) < 0.8)
    small = small if dtype.name in ALL_FLOATS else small.astype(int)
    bits = np.frombuffer(rng.bytes(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)
    return np.where(rng.random(shape) < 0.2, bits, np.asarray(small).astype(dtype))


@st.composite
def calls(draw, dtype, reductions):
    """`src`, the points, `updates` as given and in full, and the options."""
    src = draw(values(dtype, draw(arrays.array_shapes(max_dims=4, max_side=4))))
    axis = draw(st.sampled_from([*range(src.ndim - 1, -src.ndim - 1, -1), None, None]))
    options = {"reduce": draw(st.sampled_from(reductions)), "out_of_range": draw(modes)}
    first = (axis or 0) % src.ndim
    points = draw(points_in(src.shape[first:], options["out_of_range"]))
    full = src.shape[:first] + points.shape[:-1] + src.shape[first + points.shape[-1] :]
    updates = draw(values(dtype, full[draw(st.integers(0, 1)) :]))
    return src, points, updates, full, {**options, "axis": axis}


def in_some_form(data, points, axis, place):
    bare = ["bare"] * (points.shape[1:] == (1,) and axis is not None)
    form = data.draw(st.sampled_from([*bare, "packed", "tuple"]))
    if form == "tuple":
        return tuple(map(place, np.moveaxis(points, -1, 0)))
    return place(points[:, 0] if form == "bare" else points)


def check_against_the_loop(run, data):
    probe = np.zeros(1, od.TensorInfo((), run.dtype).storage)
    served = [each for each in REDUCTIONS if not run.declines(probe, [0], probe, reduce=each)]
    if not served:
        pytest.skip(f"{run.kernel} declines {run.dtype} on {run.device}")
    src, points, updates, full, options = data.draw(calls(run.dtype, served))
    expected, count = one_by_one(src, points, updates, **options), data.draw(threads)
    if count > 1:  # copies along a new first or last axis give each thread work
        copies = min(count * 16384 // max(math.prod(full), 1) + 1, 8192)
        new = data.draw(st.sampled_from([0, -1]))
        src, expected, updates = (
            np.repeat(np.expand_dims(each, new), copies, new)
            for each in (src, expected, np.broadcast_to(updates, full))
        )
        if new == 0:
            options["axis"] = (options["axis"] or 0) % (src.ndim - 1) + 1
        elif (options["axis"] or 0) < 0:
            options["axis"] -= 1

    def placed(x):
        return lay_out(x, data.draw(layouts), run.device)

    inputs = placed(src), in_some_form(data, points, options["axis"], placed), placed(updates)
    out_layout = data.draw(st.sampled_from([None, "plain", "cropped", "reversed", "fortran"]))
    out = out_layout and lay_out(np.ones_like(src), out_layout, run.device)
    assert_same(run.on_threads(count)(*inputs, **options, out=out), expected)


@on_every_kernel("scatter", *SAMPLE, device_dtypes=ON_DEVICES)
@seeded
@given(data=st.data())
def test_equals_a_python_loop(run, data):
    check_against_the_loop(run, data)


@pytest.mark.slow
@on_every_kernel("scatter", device_dtypes=["uint8", "float16", "bfloat16", "float32", "int64"])
@settings(seeded, max_examples=30)
@given(data=st.data())
def test_equals_a_python_loop_for_every_type(run, data):
    check_against_the_loop(run, data)


@settings(seeded, max_examples=30)
@given(data=st.data())
def test_any_chunks_give_the_same(data):
    da = pytest.importorskip("dask.array")
    src, points, updates, _, options = data.draw(calls("float32", list(REDUCTIONS)))

    def chunked(x):
        sizes = tuple(data.draw(st.integers((n + 1) // 2, n)) for n in np.shape(x))
        return da.from_array(x, sizes if x.size else -1)

    indices = in_some_form(data, points, options["axis"], chunked)
    lazy = od.ops.scatter(chunked(src), indices, chunked(updates), **options)
    assert_same(lazy.compute(scheduler="sync"), one_by_one(src, points, updates, **options))
