"""Every kernel against a plain Python loop, over types, shapes, layouts and thread counts."""

import math

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import opdock as od
from opdock.testing import LAYOUTS, assert_same, lay_out, on_every_kernel

seeded = settings(
    derandomize=True,
    database=None,
    suppress_health_check=HealthCheck,
    deadline=None,
    max_examples=12,
)
layouts, threads = st.sampled_from(LAYOUTS), st.sampled_from([1, 2, 7])

shape_pairs = arrays.mutually_broadcastable_shapes(num_shapes=2, max_dims=3, min_side=0, max_side=9)

STORAGES = {"qasymm8": "uint8", "qasymm8_signed": "int8", "qsymm16": "int16"}


def single(value):
    """Python's doubles hold a product of float32s exactly, and round the rest harmlessly."""
    return float(np.float32(value))


def subtract(a, b, storage, policy, quants):
    if storage.kind == "f":
        return a - b
    low, high = np.iinfo(storage).min, np.iinfo(storage).max
    if quants:
        first, second = (
            single((value - quant.zero_point) * single(quant.scale / quants[2].scale))
            for value, quant in zip((a, b), quants, strict=False)
        )
        return min(max(round(single(first - second)) + quants[2].zero_point, low), high)
    return (
        min(max(a - b, low), high)
        if policy == "saturate"
        else (a - b - low) % (high - low + 1) + low
    )


def quantizations(dtype):
    limits = np.iinfo(STORAGES[dtype])
    zero_points = st.just(0) if dtype == "qsymm16" else st.integers(limits.min, limits.max)
    return st.builds(od.Quant, st.floats(0.01, 4), zero_points)


def enlarged(x, count, shape):
    """Repeated along a new first axis, until a result of `shape` has work for `count` threads."""
    copies = count * 65536 // max(math.prod(shape) * x.itemsize, 1) + 1
    return np.broadcast_to(x, (copies, *shape)) if count > 1 else x


@on_every_kernel("sub")
@seeded
@given(data=st.data(), shapes=shape_pairs, count=threads)
def test_equals_a_python_loop(run, data, shapes, count):
    storage, shape = np.dtype(STORAGES.get(run.dtype, run.dtype)), shapes.result_shape
    a, b = (data.draw(arrays.arrays(storage, each)) for each in shapes.input_shapes)
    quants = [data.draw(quantizations(run.dtype)) for _ in range(3) if run.dtype in STORAGES]
    policy = data.draw(st.sampled_from([None, "saturate"] + ["wrap"] * (not quants)))
    with np.errstate(all="ignore"):
        values = [
            subtract(x.item(), y.item(), storage, policy, quants) for x, y in np.broadcast(a, b)
        ]
        expected = np.array(values, storage).reshape(shape)

    a_quant, b_quant, out_quant = quants or [None] * 3
    a = lay_out(od.Tensor(enlarged(a, count, shape), a_quant), data.draw(layouts), run.device)
    b = lay_out(od.Tensor(b, b_quant), data.draw(layouts), run.device)
    result = run.on_threads(count)(a, b, policy=policy, out_quant=out_quant)
    assert_same(result, enlarged(expected, count, shape))
