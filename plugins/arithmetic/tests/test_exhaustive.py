"""Every 16-bit input, every pair of bytes, and the edges of the rest. Slow tests take all types.

Integers are checked against Python's. Floats are checked against float64 rounded once, which has
the digits to make that exact; but floor_divide is by definition what NumPy computes.
"""

import functools
import operator

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same, input_grid, on_every_kernel


def lesser(a, b):
    return np.where((a != a) | (a < b) | ((a == b) & np.signbit(a.astype(float))), a, b)


def greater(a, b):
    return -lesser(-a, -b)


ONE_INPUT = {"neg": operator.neg, "abs": abs, "sqrt": np.sqrt}
DIVISIONS = {"floor_divide": operator.floordiv, "remainder": operator.mod}
ORACLES = ONE_INPUT | DIVISIONS | {"add": operator.add, "mul": operator.mul}
ORACLES |= {"div": operator.truediv, "minimum": lesser, "maximum": greater}
ORACLES["clip"] = lambda x, low, high: lesser(greater(x, low), high)
OF_NUMBERS = [name for name in ORACLES if name not in ("div", "sqrt")]
INTEGERS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
QUANTIZED = ["qasymm8", "qasymm8_signed", "qsymm16"]


def exactly(op, *inputs):
    storage = inputs[0].dtype
    if storage.kind not in "iu":
        single = op == "floor_divide" and storage.itemsize < 8
        with np.errstate(all="ignore"):
            wide = [each.astype("float32" if single else "float64") for each in inputs]
            return ORACLES[op](*wide).astype(storage)
    *others, last = (each.astype(object) for each in inputs)
    if op in DIVISIONS:
        whole = np.where(last == 0, 0, ORACLES[op](*others, np.where(last == 0, 1, last)))
    else:
        whole = ORACLES[op](*others, last)
    return (whole % 256**storage.itemsize).astype(f"u{storage.itemsize}").view(storage)


def noise(storage, seed):
    """Random bits, some of them shifted down: so integers too come in every magnitude."""
    rng, size = np.random.default_rng(seed), storage.itemsize
    bits = np.frombuffer(rng.bytes(8192 * size), f"u{size}")
    if storage.kind in "iu":
        return bits.view(storage) >> rng.integers(8 * size, size=bits.size).astype(storage)
    return np.concatenate([bits.view(storage), rng.normal(0, 50, bits.size).astype(storage)])


@functools.cache
def inputs_and_results(op, dtype):
    grid = input_grid(dtype, 1 if op in ONE_INPUT else 3 if op == "clip" else 2)
    inputs = [np.concatenate([each, noise(each.dtype, seed)]) for seed, each in enumerate(grid)]
    return inputs, exactly(op, *inputs)


def check_the_grid(run):
    inputs, expected = inputs_and_results(run.kernel.op, run.dtype)
    assert_same(run(*inputs), expected)
    if run.kernel.op == "add" and run.dtype in INTEGERS:
        limits, exact = np.iinfo(run.dtype), inputs[0].astype(object) + inputs[1].astype(object)
        clamped = exact.clip(limits.min, limits.max).astype(run.dtype)
        assert_same(run(*inputs, policy="saturate"), clamped)


@on_every_kernel(OF_NUMBERS, "int8", "uint8", "int64", device_dtypes=["int8"])
def test_integers(run):
    check_the_grid(run)


@on_every_kernel(ORACLES, "bfloat16", "float32", device_dtypes=["float32"])
def test_floats(run):
    check_the_grid(run)


@on_every_kernel(["neg", "abs"], "int16", "uint16", "float16", device_dtypes=[])
def test_every_16_bit_input(run):
    check_the_grid(run)


@on_every_kernel("sqrt", "float16", device_dtypes=[])
def test_the_root_of_every_float16(run):
    check_the_grid(run)


@pytest.mark.slow
@on_every_kernel(OF_NUMBERS, *INTEGERS)
def test_all_integer_types(run):
    check_the_grid(run)


@pytest.mark.slow
@on_every_kernel(ORACLES, *FLOATS)
def test_all_float_types(run):
    check_the_grid(run)


@functools.cache
def rows_with_one_divisor(op, dtype):
    """The dividends are edges, and those next to the divisor's highest multiple."""
    edges = np.unique(input_grid(dtype, 2)[0])
    b = np.unique(np.concatenate([edges, noise(edges.dtype, 0)[:100]]))[:, None]
    top = np.iinfo(dtype).max - exactly("remainder", np.full_like(b, np.iinfo(dtype).max), b)
    a = np.hstack([np.resize(edges, (len(b), 512)), top, top - 1, -top, -top - 1])
    return a, b, exactly(op, a, b)


@on_every_kernel(DIVISIONS, "int8", "uint8", "uint16", "int32", "uint64", device_dtypes=[])
def test_one_divisor_for_each_row(run):
    a, b, expected = rows_with_one_divisor(run.kernel.op, run.dtype)
    assert_same(run(a, b), expected)


@pytest.mark.slow
@on_every_kernel(DIVISIONS, *INTEGERS)
def test_each_divisor_as_a_number(run):
    for a, b, expected in zip(*rows_with_one_divisor(run.kernel.op, run.dtype), strict=True):
        assert_same(run(a, b.item()), expected)


def check_quantized_sums(run):
    """With the last scales, a fused multiply-add rounds many ties the other way."""
    a, b = input_grid(run.dtype, 2)
    limits, (za, zb, zo) = np.iinfo(a.dtype), (0, 0, 0) if run.dtype == "qsymm16" else (3, 100, 41)
    for sa, sb, so in np.float32([(0.0235, 0.0187, 0.041), (0.5, 0.25, 1), (0.1, 0.3, 0.2)]):
        real = np.float32(a.astype(int) - za) * (sa / so)
        real += np.float32(b.astype(int) - zb) * (sb / so)
        inputs = od.Tensor(a, od.Quant(sa, za)), od.Tensor(b, od.Quant(sb, zb))
        expected = np.clip(np.rint(real) + zo, limits.min, limits.max).astype(a.dtype)
        assert_same(run(*inputs, out_quant=od.Quant(so, zo)), expected)


@on_every_kernel("add", *QUANTIZED, device_dtypes=["qasymm8"])
def test_quantized_sums(run):
    check_quantized_sums(run)


@pytest.mark.slow
@on_every_kernel("add", *QUANTIZED)
def test_all_quantized_types(run):
    check_quantized_sums(run)
