"""Seeded inputs. Each is made once and shared by every case and library, so nobody writes to it."""

import functools
import importlib
import math

import numpy as np

from opdock.plugin import Array

# PyTorch's own tensors start on a cache line, so it must not get worse ones from here.
_ALIGNMENT = 64


def aligned_copy(array: Array) -> Array:
    raw = np.empty(array.nbytes + _ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % _ALIGNMENT
    copy = raw[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def _dtype(name: str) -> np.dtype[np.generic]:
    if name == "bfloat16":
        importlib.import_module("ml_dtypes")  # which tells NumPy the name
    return np.dtype(name)


def item_size(dtype: str) -> int:
    return 2 if dtype == "bfloat16" else np.dtype(dtype).itemsize


def image_shape(count: int) -> tuple[int, int]:
    """As near to a square as a power of two of rows allows."""
    rows = 1 << (count.bit_length() - 1) // 2
    return rows, count // rows


@functools.cache
def _noise(dtype: str, count: int, seed: int) -> Array:
    rng = np.random.default_rng(seed)
    if dtype == "float32":
        values = aligned_copy(rng.random(count, np.float32))
        values -= 0.5
        values *= 2000
        return values
    if dtype == "bool":
        return aligned_copy(_noise("uint8", count, seed) > 127)
    if "float" in dtype:
        return aligned_copy(_noise("float32", count, seed).astype(_dtype(dtype)))
    words = rng.bit_generator.random_raw(-(-count * np.dtype(dtype).itemsize // 8))
    return aligned_copy(words.view(dtype)[:count])


def noise(dtype: str, shape: tuple[int, ...], seed: int = 0) -> Array:
    """Uniform: floats between -1000 and 1000, integers over their whole range."""
    count = math.prod(shape)
    return _noise(dtype, 1 << (count - 1).bit_length(), seed)[:count].reshape(shape)


@functools.lru_cache(maxsize=4)
def _between(dtype: str, count: int, low: float, high: float, seed: int) -> Array:
    values = np.random.default_rng(seed).uniform(low, high, count)
    return aligned_copy(values.astype(_dtype(dtype)))


def between(dtype: str, shape: tuple[int, ...], low: float, high: float, seed: int = 0) -> Array:
    """Uniform, and with as many digits as the type holds."""
    count = math.prod(shape)
    return _between(dtype, 1 << (count - 1).bit_length(), low, high, seed)[:count].reshape(shape)


@functools.cache
def zeros(dtype: str, shape: tuple[int, ...]) -> Array:
    return aligned_copy(np.broadcast_to(np.zeros((), _dtype(dtype)), shape))


@functools.cache
def indices(count: int, destinations: int, skewed: bool = False) -> Array:
    """Uniform, or by Zipf's law: then one of a million destinations gets one update in twenty."""
    rng = np.random.default_rng(destinations)
    if not skewed:
        return aligned_copy(rng.integers(destinations, size=count))
    ranks = np.exp(rng.random(count) * math.log(destinations)).astype(np.int64)
    return aligned_copy(rng.permutation(destinations)[ranks - 1])


def forget() -> None:
    for cached in (_noise, _between, zeros, indices):
        cached.cache_clear()
