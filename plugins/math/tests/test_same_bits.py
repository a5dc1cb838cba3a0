"""Every compiled kernel, on every machine, gives the results whose hashes are pinned here."""

import functools
import hashlib

import numpy as np
import pytest

from opdock.testing import assert_same, input_grid, on_every_kernel

WIDE = ["float32", "float64"]
TYPES = ["float16", "bfloat16", *WIDE]
COUNT = 1 << 12

# A change to the arithmetic changes these. Run tools/accuracy.py in full before pinning new ones.
HASHES = {
    "exp": ["705ce473032f", "711c9554dde5", "88806e12599f", "f471aecd7255"],
    "exp2": ["64132f431103", "3ad6a784a3d6", "e2b21a851f0c", "e2f537152b4c"],
    "expm1": ["30f226179262", "e5aaa341d6ae", "8a435aa82cb3", "cf92180fa2e5"],
    "log": ["aed8b1f0d66e", "91ac1a9426e0", "5aeaf89dc3db", "34a3e1b19082"],
    "log2": ["c11ecef17d1c", "3904e9af793e", "de4672fd1c9d", "39c85892081d"],
    "log10": ["660b6a203239", "5647bdf95c80", "c2682a15a3a1", "6577f16a47e3"],
    "log1p": ["b9a1512e3819", "523c667eeb96", "cd06312eebd4", "1dd785253ba3"],
    "power": ["4f22b6b60cca", "b0bb94e52f49", "63a2ead9ae24", "63cc2a1ec719"],
    "sin": ["74708d8e7a9f", "1a8ea19ee251", "8797e1ab4e00", "e320e4599038"],
    "cos": ["25f76fc81f0e", "b3b91b49ef4c", "ad1658c0ddaf", "0fd72443d146"],
    "tan": ["e5dba367ce21", "55b44939d4a0", "b451c9406561", "46d695c39cce"],
    "arcsin": ["8f9633332bd0", "7c3e23712d1a", "c2d494ab5ee6", "e62d0bbcb7fa"],
    "arccos": ["321894f4b36f", "4335bb1ae2ab", "6870b797617c", "faf1c07d2f40"],
    "arctan": ["04f3157f8a09", "7467522fa9f4", "eb39a60bbee2", "acc714eb2e89"],
    "arctan2": ["c9718039ff79", "7c153e4e4c92", "8fc369ccd9ed", "599924852777"],
    "sinh": ["35f3c2cddf33", "572104ba135b", "2310a0e0684d", "8b83b2dcdb6c"],
    "cosh": ["5ad3413fc3fd", "4820a09d8457", "a23ba5ea738c", "f6809e549d18"],
    "tanh": ["570fb9217c65", "be708770d659", "3bd4848bc6e8", "72d927b27068"],
    "hypot": ["e137b6cfec0a", "decbf05cf551", "05185c7d03f2", "7eba047c2117"],
    "cbrt": ["170c38ff2dde", "e6937e884e30", "c00e861430b5", "7b9e13038cf4"],
    "erf": ["bbb99e846831", "15d146080787", "808070c345d7", "b45175a9b057"],
}


@functools.cache
def fixed_inputs(op, dtype):
    """Random bits, and numbers up to 1, 8 and 128. Every step is the same on any machine."""
    storage = input_grid(dtype, 4)[0].dtype

    def one(name):
        data = hashlib.shake_128(name.encode()).digest(8 * COUNT)
        fractions = np.frombuffer(data, "<i8") / 2.0**63
        if storage.itemsize < 8:
            fractions = fractions.astype(np.float32)
        anything = np.frombuffer(data, f"<u{storage.itemsize}", COUNT).view(storage)
        return np.concatenate(
            [anything, *((fractions * top).astype(storage) for top in (8, 128, 1))]
        )

    return [one("a"), one("b")] if op in ("power", "arctan2", "hypot") else [one("x")]


def digest(result):
    """Devices differ in which NaN they give."""
    with np.errstate(invalid="ignore"):
        bits = result.view(f"u{result.itemsize}") * ~np.isnan(result)
        return hashlib.sha256(bits.tobytes() + np.isnan(result).tobytes()).hexdigest()[:12]


@pytest.fixture
def compiled(run):
    if run.kernel.backend == "numpy":
        pytest.skip("the reference is only within the tolerance")
    return run


@on_every_kernel(HASHES, device_dtypes=WIDE)
def test_pinned_hash(compiled):
    op, dtype = compiled.kernel.op, compiled.dtype
    assert digest(compiled(*fixed_inputs(op, dtype))) == HASHES[op][TYPES.index(dtype)]


@on_every_kernel(HASHES, *WIDE)
def test_a_rare_case_leaves_its_neighbours_alone(compiled):
    """One odd lane sends its whole vector down the slow path."""
    inputs = [
        np.abs(each[COUNT : COUNT + 999])
        for each in fixed_inputs(compiled.kernel.op, compiled.dtype)
    ]
    expected = compiled(*inputs)
    for odd in (np.finfo(compiled.dtype).smallest_subnormal, -1e30, np.inf):
        inputs[0][::3] = odd
        assert_same(compiled(*inputs).reshape(-1, 3)[:, 1:], expected.reshape(-1, 3)[:, 1:])
