"""Every pair of bytes, as integers and as bool."""

import functools

import numpy as np

from opdock.testing import assert_same, on_every_kernel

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
