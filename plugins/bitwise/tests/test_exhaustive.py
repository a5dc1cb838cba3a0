"""Every pair of bytes, as integers and as bool, and the edges of wider types by every count."""

import functools

import numpy as np
import pytest

from opdock.testing import assert_same, input_grid, on_every_kernel

# For the bits (0, 0), (0, 1), (1, 0) and (1, 1) of the first and second input.
TRUTH = {
    "bitwise_and": [0, 0, 0, 1],
    "bitwise_or": [0, 1, 1, 1],
    "bitwise_xor": [0, 1, 1, 0],
    "bitwise_not": [1, 1, 0, 0],
}
A, B = np.indices((256, 256), "uint8")


@functools.cache
def by_truth_table(op, dtype):
    table = np.array(TRUTH[op], "uint8")
    if dtype == "bool":
        return table[2 * (A > 0) + (B > 0)]
    return sum(table[A // 2**bit % 2 * 2 + B // 2**bit % 2] * 2**bit for bit in range(8))


@on_every_kernel(TRUTH, "bool", "uint8", "int8", device_dtypes=["bool", "uint8"])
def test_every_pair_of_bytes(run):
    inputs = [A] if run.kernel.op == "bitwise_not" else [A, B]
    result = run(*(each.view(run.dtype) for each in inputs))
    assert_same(result, by_truth_table(run.kernel.op, run.dtype).view(run.dtype))


SHIFTS = {"shift_left": lambda a, b: a * 2**b, "shift_right": lambda a, b: a // 2**b}


@functools.cache
def by_powers_of_two(op, dtype):
    edges, bits = np.unique(input_grid(dtype, 2)[0]), np.iinfo(dtype).bits
    a, b = np.meshgrid(edges, np.union1d(edges, np.arange(bits + 2, dtype=dtype)))
    counts = np.where((b >= 0) & (b < bits), b, bits)
    exact = SHIFTS[op](a.astype(object), counts.astype(object))
    return a, b, (exact % 2**bits).astype(f"uint{bits}").view(dtype)


@on_every_kernel(SHIFTS, "int8", "uint8", "int16", "uint32", "int64", device_dtypes=["int8"])
def test_shifts(run):
    a, b, expected = by_powers_of_two(run.kernel.op, run.dtype)
    assert_same(run(a, b), expected)


@pytest.mark.slow
@on_every_kernel(SHIFTS)
def test_shifts_of_all_types(run):
    a, b, expected = by_powers_of_two(run.kernel.op, run.dtype)
    assert_same(run(a, b), expected)


@on_every_kernel("bitwise_not", "int16", "uint16", device_dtypes=[])
def test_every_16_bit_input(run):
    (x,) = input_grid(run.dtype)
    limits = np.iinfo(run.dtype)
    assert_same(run(x), limits.min + limits.max - x)
