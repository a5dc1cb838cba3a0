"""Every pair of 8-bit values, every 16-bit float against a few, and outputs past the cache."""

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same, input_grid, on_every_kernel


def all_pairs(storage):
    values = np.arange(256, dtype="uint8").view(storage)
    return np.repeat(values, 256), np.tile(values, 256)


def clamped(values, storage):
    return np.clip(values, np.iinfo(storage).min, np.iinfo(storage).max).astype(storage)


@on_every_kernel("sub", "uint8", "int8")
def test_every_pair_of_bytes(run):
    a, b = all_pairs(run.dtype)
    exact = a.astype(int) - b
    assert_same(run(a, b), exact.astype(run.dtype))
    assert_same(run(a, b, policy="saturate"), clamped(exact, run.dtype))


@pytest.mark.parametrize("scales", [(0.0235, 0.0187, 0.041), (0.5, 0.25, 1), (0.1, 0.3, 0.2)])
@on_every_kernel("sub", "qasymm8", "qasymm8_signed")
def test_every_pair_of_quantized_bytes(run, scales):
    """With the last scales, a fused multiply-add rounds many ties the other way."""
    storage = "uint8" if run.dtype == "qasymm8" else "int8"
    (a, b), (sa, sb, so) = all_pairs(storage), np.float32(scales)
    real = np.float32(a.astype(int) - 3) * (sa / so) - np.float32(b.astype(int) - 100) * (sb / so)
    a, b = od.Tensor(a, od.Quant(sa, 3)), od.Tensor(b, od.Quant(sb, 100))
    assert_same(run(a, b, out_quant=od.Quant(so, 41)), clamped(np.rint(real) + 41, storage))


@on_every_kernel("sub", "float16", "bfloat16")
def test_every_16_bit_float_is_correctly_rounded(run):
    """float64 has so many more digits that rounding to it first changes nothing."""
    (a,) = input_grid(run.dtype)
    few = np.array([0.0, -0.0, 2**-24, 2**-11, 1, -1.001, 2048, -65504, np.inf], a.dtype)
    for b in (few[:, None], np.random.default_rng(0).permutation(a), np.roll(a, 1)):
        with np.errstate(all="ignore"):
            expected = (a.astype("float64") - b.astype("float64")).astype(a.dtype)
        assert_same(run(a, b), expected)


@pytest.mark.parametrize(("shift", "width"), [(0, 4096), (1, 2051), (37, 16384 + 70), (63, 2**24)])
@on_every_kernel("sub", "uint8", device_dtypes=[])
def test_an_output_past_the_cache_is_streamed_to_its_very_ends(run, shift, width):
    rows = -(-(2**24) // width)
    a = np.resize(np.arange(251, dtype="uint8"), (rows, width))
    for b in (a[::-1], a[:, :1].copy()):
        frame = np.full((rows, width + 128), 77, "uint8")
        run.on_threads(3)(a, b, out=frame[:, shift : shift + width])
        assert np.array_equal(frame[:, shift : shift + width], a - b)
        assert (frame[:, :shift] == 77).all() and (frame[:, shift + width :] == 77).all()


@pytest.mark.parametrize("ahead", [4, 64, 100, 192, 196])
@on_every_kernel("sub", "int32", device_dtypes=[])
def test_an_output_just_ahead_of_an_input_modulo_a_page(run, ahead):
    """AVX-512 kernels run such rows backwards, from 64 KiB on."""
    before, start = np.arange(2**16, dtype="int32") * 7919 % 10007, 3 + 40 * 1024 + ahead // 4
    for length in range(2**14 - 1, 2**14 + 17):
        a, there = slice(3, 3 + length), slice(start, start + length)
        for b in (slice(20000, 20000 + length), there):
            memory, expected = before.copy(), before.copy()
            expected[there] = before[a] - before[b]
            run.on_threads(1)(memory[a], memory[b], out=memory[there])
            assert_same(memory, expected)


@on_every_kernel("sub", "uint8", "float64", device_dtypes=[])
def test_short_rows_over_many_tiles(run):
    for width in (3, 23, 191):
        a = np.resize(np.arange(251).astype(run.dtype), (300_007 // width, width + 1))
        for x in (a[:, :width], a[:, :width].copy()):
            assert_same(run.on_threads(3)(x, x[5]), x - x[5])
