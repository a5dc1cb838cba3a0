"""Every kernel against a plain Python loop, over types, shapes, layouts and thread counts."""

import math

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from opdock.testing import LAYOUTS, assert_same, lay_out, on_every_kernel

seeded = settings(settings.get_profile("ci"), suppress_health_check=HealthCheck, max_examples=12)
layouts, threads = st.sampled_from(LAYOUTS), st.sampled_from([1, 2, 7])

shapes = arrays.array_shapes(min_dims=0, max_side=9)
nans = st.sampled_from(["propagate", "omit"])
limits = st.none() | st.integers(0, 5)

ON_DEVICES = ["uint8", "int16", "float16", "float32"]


def elements(dtype):
    return st.integers(0, 2**16 - 1) if dtype == "bfloat16" else arrays.from_dtype(np.dtype(dtype))


def arrays_of(dtype, values):
    """Hypothesis does not know bfloat16, so that is drawn as bits."""
    drawn = arrays.arrays("uint16" if dtype == "bfloat16" else dtype, shapes, elements=values)
    return drawn.map(lambda x: x.view(dtype))


def with_ties(dtype):
    """Arrays of a few distinct values."""
    few = st.lists(elements(dtype), min_size=1, max_size=6)
    return few.flatmap(lambda values: arrays_of(dtype, st.sampled_from(values)))


def search(x, nan):
    """(value, locations) for the minimum and for the maximum."""
    items = [(place, x[place].item()) for place in np.ndindex(x.shape)]
    nans = [place for place, value in items if math.isnan(value)]
    numbers = [value for _, value in items if not math.isnan(value)]
    if not numbers or (nans and nan == "propagate"):
        return [(math.nan, nans if nan == "propagate" else [])] * 2
    numbers.sort(key=lambda value: (value, math.copysign(1, value)))
    ends = numbers[0], numbers[-1]
    return [(end, [place for place, value in items if value == end]) for end in ends]


def copies_for(x, count):
    """How often to repeat `x` along a new first axis, so that `count` threads have work."""
    return count * 65536 // x.nbytes + 1 if count > 1 else 1


@on_every_kernel("minmax", device_dtypes=ON_DEVICES)
@seeded
@given(data=st.data(), nan=nans, layout=layouts, count=threads)
def test_values_equal_a_python_loop(run, data, nan, layout, count):
    x = data.draw(arrays_of(run.dtype, elements(run.dtype)))
    expected = tuple(np.array([value for value, _ in search(x, nan)], run.dtype))
    x = lay_out(np.broadcast_to(x, (copies_for(x, count), *x.shape)), layout, run.device)
    assert_same(run.on_threads(count)(x, nan=nan), expected)


@on_every_kernel("minmax_location", device_dtypes=ON_DEVICES)
@seeded
@given(data=st.data(), nan=nans, limit=st.tuples(limits, limits), layout=layouts, count=threads)
def test_locations_equal_a_python_loop(run, data, nan, limit, layout, count):
    x = data.draw(with_ties(run.dtype))
    copies = copies_for(x, count)
    repeated = lay_out(np.broadcast_to(x, (copies, *x.shape)), layout, run.device)
    result = run.on_threads(count)(repeated, nan=nan, limit=limit)
    for side, (value, places), most in zip(("min", "max"), search(x, nan), limit, strict=True):
        inner = np.array(places, "int64").reshape(len(places), x.ndim)
        outer = np.repeat(np.arange(copies), len(places))
        expected = np.column_stack([outer, np.tile(inner, (copies, 1))])
        assert_same(getattr(result, side), np.array(value, run.dtype))
        assert getattr(result, f"{side}_count") == len(expected)
        assert_same(getattr(result, f"{side}_locations"), expected[:most])
