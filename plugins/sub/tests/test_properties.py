"""Every kernel against a plain Python loop, over types, shapes, layouts and thread counts."""

import operator

import numpy as np
import pytest

import opdock as od
from opdock.plugin import INTEGERS
from opdock.testing import assert_elementwise, on_every_kernel

STORAGES = {"qasymm8": "uint8", "qasymm8_signed": "int8", "qsymm16": "int16"}


def single(value):
    """Python's doubles hold a product of float32s exactly, and round the rest harmlessly."""
    return float(np.float32(value))


def clamping(storage):
    low, high = np.iinfo(storage).min, np.iinfo(storage).max
    return lambda value: min(max(value, low), high)


def check_plain(run):
    assert_elementwise(run, operator.sub)
    if run.dtype in INTEGERS:
        clamp = clamping(run.dtype)
        assert_elementwise(run, lambda a, b: clamp(a - b), attributes={"policy": "saturate"})


def check_quantized(run, seed):
    rng, limits = np.random.default_rng(seed), np.iinfo(STORAGES[run.dtype])
    zero_points = rng.integers(limits.min, limits.max + 1, 3) * (run.dtype != "qsymm16")
    *quants, out = map(od.Quant, rng.uniform(0.01, 4, 3), zero_points.tolist())
    clamp = clamping(limits.dtype)

    def oracle(*stored):
        first, second = (
            single((value - quant.zero_point) * single(quant.scale / out.scale))
            for value, quant in zip(stored, quants, strict=True)
        )
        return clamp(round(single(first - second)) + out.zero_point)

    assert_elementwise(run, oracle, attributes={"out_quant": out}, quants=quants, seed=seed)


def check(run):
    if run.dtype in STORAGES:
        for seed in range(3):
            check_quantized(run, seed)
    else:
        check_plain(run)


@on_every_kernel("sub", device_dtypes=["uint8", "int64", "float16", "qasymm8"])
def test_equals_a_python_loop(run):
    check(run)


@pytest.mark.slow
@on_every_kernel("sub")
def test_all_types_on_every_device(run):
    check(run)
