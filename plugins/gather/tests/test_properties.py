"""Every kernel against a plain Python loop, over types, axes, forms of indices, layouts, thread
counts and Dask chunkings."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import opdock as od
from opdock.plugin import INTEGERS
from opdock.testing import LAYOUTS, assert_same, lay_out, on_every_kernel

seeded = settings(settings.get_profile("ci"), suppress_health_check=HealthCheck, max_examples=15)
layouts, threads = st.sampled_from(LAYOUTS), st.sampled_from([1, 2, 7])
out_layouts = st.sampled_from([None, None, *sorted({*LAYOUTS} - {"broadcast", "read-only"})])

# Only a type's width matters to the kernels. The slow test covers the other types.
SAMPLE, ON_DEVICES = ["bool", "bfloat16", "float32", "int64"], ["bool", "float32"]


def one_by_one(src, points, out_of_range, axis):
    """`points` has the shape B + (k,)."""
    batch, first = points.shape[:-1], (axis or 0) % src.ndim
    leading, sizes = src.shape[:first], src.shape[first : first + points.shape[-1]]
    row = src.shape[first + len(sizes) :]
    result = np.zeros(leading + batch + row, src.dtype)
    for position in np.ndindex(batch):
        point = tuple(points[position].tolist())
        if out_of_range == "raise" or all(0 <= i < n for i, n in zip(point, sizes, strict=True)):
            for layer, column in itertools.product(np.ndindex(leading), np.ndindex(row)):
                result[layer + position + column] = src[layer + point + column]
    return result


@st.composite
def calls(draw, dtype):
    """`src` of random bits, the points, and the options."""
    rng, dtype = np.random.default_rng(draw(st.integers(0, 99))), od.TensorInfo((), dtype).storage
    shape = (*draw(arrays.array_shapes(min_dims=0, max_side=4)), draw(st.sampled_from([5, 1, 16])))
    src = np.frombuffer(rng.bytes(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)
    if dtype.kind == "b":
        src = src.view("uint8") > 127
    axis = draw(st.sampled_from([*range(src.ndim - 1, -src.ndim - 1, -1), None, None]))
    skip, index_type = draw(st.booleans()), np.dtype(draw(st.sampled_from(INTEGERS)))
    sizes = shape[(axis or 0) % src.ndim :]
    sizes = np.array(sizes[: draw(st.integers(1, len(sizes)))])
    batch = draw(arrays.array_shapes(min_side=0, max_dims=2, max_side=9))
    low = 0 if index_type.kind == "u" else -1 if skip else -sizes
    points = rng.integers(low, sizes + skip, (*batch, len(sizes))).astype(index_type)
    return src, points, {"axis": axis, "out_of_range": "skip" if skip else "raise"}


def in_some_form(data, points, place):
    form = data.draw(st.sampled_from(["bare"] * (points.shape[1:] == (1,)) + ["packed", "tuple"]))
    if form == "tuple":
        return tuple(map(place, np.moveaxis(points, -1, 0)))
    return place(points[:, 0] if form == "bare" else points)


def repeated(x, copies, axis):
    return np.repeat(np.expand_dims(x, axis), copies, axis)


def check_against_the_loop(run, data):
    src, points, options = data.draw(calls(run.dtype))
    expected, count = one_by_one(src, points, **options), data.draw(threads)
    if count > 1:  # copies along a new axis give each thread work
        copies = min(count * 16384 // max(expected.size, 1) + 1, 8192)
        first = options["axis"] = (options["axis"] or 0) % src.ndim
        side = data.draw(st.sampled_from(["layers", "points", "columns"]))
        if side == "points":
            points, expected = repeated(points, copies, 0), repeated(expected, copies, first)
        else:
            new = 0 if side == "layers" else -1
            src, expected = repeated(src, copies, new), repeated(expected, copies, new)
            options["axis"] += side == "layers"

    def placed(x):
        return lay_out(x, data.draw(layouts), run.device)

    inputs, layout = (placed(src), in_some_form(data, points, placed)), data.draw(out_layouts)
    out = layout and lay_out(np.ones_like(expected), layout, run.device)
    result = od.Tensor(run.on_threads(count)(*inputs, **options, out=out)).numpy()
    # As bits, since even a NaN's payload is kept.
    bits = np.dtype(f"u{expected.itemsize}")
    assert result.dtype.newbyteorder("=") == expected.dtype
    assert_same(result.view(bits.newbyteorder(result.dtype.byteorder)), expected.view(bits))


@on_every_kernel("gather", *SAMPLE, device_dtypes=ON_DEVICES)
@seeded
@given(data=st.data())
def test_equals_a_python_loop(run, data):
    check_against_the_loop(run, data)


@pytest.mark.slow
@on_every_kernel("gather", device_dtypes=["bool", "uint8", "bfloat16", "float32", "int64"])
@settings(seeded, max_examples=30)
@given(data=st.data())
def test_equals_a_python_loop_for_every_type(run, data):
    check_against_the_loop(run, data)


@settings(seeded, max_examples=30)
@given(data=st.data())
def test_any_chunks_give_the_same(data):
    da = pytest.importorskip("dask.array")
    src, points, options = data.draw(calls("int32"))

    def chunked(x):
        sizes = tuple(data.draw(st.integers((n + 2) // 3, n)) for n in x.shape)
        return da.from_array(x, sizes if x.size else -1)

    places = data.draw(
        st.sampled_from([(chunked, chunked), (chunked, np.copy), (np.copy, chunked)])
    )
    lazy = od.ops.gather(places[0](src), in_some_form(data, points, places[1]), **options)
    assert_same(lazy.compute(scheduler="sync"), one_by_one(src, points, **options))
