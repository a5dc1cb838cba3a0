"""Every kernel against a plain Python loop, over types, shapes, layouts and thread counts."""

import math
import operator

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from opdock.testing import LAYOUTS, assert_same, lay_out, on_every_kernel

seeded = settings(
    derandomize=True,
    database=None,
    suppress_health_check=HealthCheck,
    deadline=None,
    max_examples=15,
)
layouts, threads = st.sampled_from(LAYOUTS), st.sampled_from([1, 2, 7])

index_types = st.sampled_from(
    ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
)

ON_DEVICES = ["int32", "float16", "float32"]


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
    if dtype.kind == "f":
        return value
    low = np.iinfo(dtype).min
    return (value - low) % 256**dtype.itemsize + low


def one_by_one(src, points, updates, reduce, out_of_range):
    """`points` has the shape B + (k,)."""
    result, batch, depth = src.copy(), points.shape[:-1], points.shape[-1]
    updates = np.broadcast_to(updates, batch + src.shape[depth:])
    for position in np.ndindex(batch):
        point = tuple(points[position].tolist())
        if out_of_range == "skip" and not all(
            0 <= i < n for i, n in zip(point, src.shape, strict=False)
        ):
            continue
        for rest in np.ndindex(src.shape[depth:]):
            value = REDUCTIONS[reduce](result[point + rest].item(), updates[position + rest].item())
            with np.errstate(all="ignore"):
                result[point + rest] = stored(value, src.dtype)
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


def widened(x, leading, copies):
    """With a new last axis of `copies`, so that each update is a row with work for threads."""
    x = np.broadcast_to(x, leading)
    return np.broadcast_to(x[..., None], (*leading, copies))


@on_every_kernel("scatter", device_dtypes=ON_DEVICES)
@seeded
@given(data=st.data(), out_of_range=st.sampled_from(["raise", "skip"]), count=threads)
def test_equals_a_python_loop(run, data, out_of_range, count):
    probe = np.zeros(1, run.dtype)
    served = [each for each in REDUCTIONS if not run.declines(probe, [0], probe, reduce=each)]
    if not served:
        pytest.skip(f"{run.kernel} declines {run.dtype} on {run.device}")
    options = {"reduce": data.draw(st.sampled_from(served)), "out_of_range": out_of_range}
    src = data.draw(arrays.arrays(run.dtype, arrays.array_shapes(max_side=4)))
    points = data.draw(points_in(src.shape, out_of_range))
    full = points.shape[:-1] + src.shape[points.shape[-1] :]
    updates = data.draw(arrays.arrays(run.dtype, full[data.draw(st.integers(0, 1)) :]))
    expected = one_by_one(src, points, updates, **options)
    if count > 1:
        copies = min(count * 16384 // max(math.prod(full), 1) + 1, 8192)
        src, expected = (widened(each, src.shape, copies) for each in (src, expected))
        updates = widened(updates, full, copies)

    def placed(x):
        return lay_out(x, data.draw(layouts), run.device)

    by_axis = data.draw(st.booleans())
    indices = tuple(map(placed, np.moveaxis(points, -1, 0))) if by_axis else placed(points)
    assert_same(run.on_threads(count)(placed(src), indices, placed(updates), **options), expected)
