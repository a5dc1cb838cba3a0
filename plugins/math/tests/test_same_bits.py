"""Every compiled kernel, on every machine, gives the results whose hashes are pinned here."""

import functools
import hashlib

import numpy as np
import pytest

from opdock.testing import assert_same, input_grid, on_every_kernel

WIDE = ["float32", "float64"]
TYPES = ["float16", "bfloat16", *WIDE]
COUNT = 1 << 14

# A change to the arithmetic changes these. Run tools/accuracy.py in full before pinning new ones.
HASHES = {
    "exp": ["f8e7797ec477", "fc599b8353ab", "be8eff680270", "c7bbd8bae709"],
    "log": ["a5e60acf72e2", "298a14137c80", "b46dcd6a5e60", "8b95e1930cf7"],
    "tanh": ["8af1c05773fe", "1bcdb33bcd30", "ede5718a58cf", "3722d931ba13"],
    "sin": ["826e41b13e82", "9bebefe35155", "1bb5127bca6c", "31e4418a2cb2"],
    "cos": ["84187547646b", "e1f9924cb7da", "b5c5e4c9822c", "3a9c4b1cde06"],
    "power": ["9974ad5204ed", "cf551988a6eb", "19b3c17740df", "439c1a542fd4"],
}


@functools.cache
def fixed_inputs(op, dtype):
    """Random bits, numbers up to 8 and numbers up to 128. Every step is the same on any machine."""
    storage = input_grid(dtype, 4)[0].dtype

    def one(name):
        data = hashlib.shake_128(name.encode()).digest(8 * COUNT)
        fractions = np.frombuffer(data, "<i8") / 2.0**63
        if storage.itemsize < 8:
            fractions = fractions.astype(np.float32)
        anything = np.frombuffer(data, f"<u{storage.itemsize}", COUNT).view(storage)
        return np.concatenate([anything, *((fractions * top).astype(storage) for top in (8, 128))])

    return [one("a"), one("b")] if op == "power" else [one("x")]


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
