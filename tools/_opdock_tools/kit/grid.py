"""Inputs that leave little out: every value of a narrow type, and the edges of a wide one."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from opdock._base.errors import ValidationError
from opdock._declare.elementwise import MAX_INPUTS
from opdock._values import dtypes
from opdock._values.dtypes import Array, DTypeLike

_EXHAUSTIVE_BITS = 16
_MAX_COMBINATIONS = 1 << 18


def storage_of(dtype: DTypeLike) -> np.dtype[Any]:
    return dtypes.TABLE[dtypes.canonical(dtype)].storage


def _integer_edges(bits: int) -> list[int]:
    powers = [2**power for power in (1, bits - 1, bits - 2, *range(2, bits - 2))]
    return [0, *(power + step for power in powers for step in (-1, 0, 1)), 6, 10, 25, 100, 1000]


def _float_edges(storage: np.dtype[Any]) -> list[int]:
    """The bits of magnitudes. They are read off the type, as np.finfo does not know bfloat16."""

    def bits_of(*values: float) -> list[int]:
        with np.errstate(over="ignore"):
            return [int(each) for each in np.array(values, storage).view(f"u{storage.itemsize}")]

    one, infinity = bits_of(1, np.inf)
    tiny = one & -one
    whole = float(tiny)  # from here up, no value has a fraction
    first = [0, one, infinity, infinity + tiny // 2, 1, infinity - 1, *bits_of(0.5, 1.5, 2.5, 0.1)]
    powers = bits_of(0.5, 1, 2, 128, 256, 2**15, 2**16, 2**31, 2**32, 2**63, 2**64)
    powers += [tiny, 2 * tiny, infinity - tiny, *bits_of(whole / 2, whole, 2 * whole)]
    near = [power + step for power in powers for step in (0, -1, 1)]
    return [*first, *near, infinity + 1, 2, 3, *bits_of(1 / 3, 3, 5, 7, 10, 100, 1e-3, 1e-20, 1e20)]


@functools.cache
def edge_values(storage: np.dtype[Any]) -> Array:
    """The most telling come first. Each is followed by its negative."""
    bits = storage.itemsize * 8
    if storage.kind == "b":
        patterns = [0, 1, 2, 0x80, 0xFF]
    elif storage.kind in "iu":
        patterns = [sign * each % 2**bits for each in _integer_edges(bits) for sign in (1, -1)]
    else:
        patterns = [each | sign << (bits - 1) for each in _float_edges(storage) for sign in (0, 1)]
    return np.array(list(dict.fromkeys(patterns)), f"u{storage.itemsize}").view(storage)


def _axis(storage: np.dtype[Any], count: int) -> Array:
    """The bits of the values that each of `count` inputs takes."""
    bits, unsigned = storage.itemsize * 8, f"u{storage.itemsize}"
    if bits * count <= _EXHAUSTIVE_BITS:
        return np.arange(1 << bits, dtype=unsigned)
    edges = edge_values(storage).view(unsigned)
    if count > 1:
        return edges[: int(_MAX_COMBINATIONS ** (1 / count))]
    spare = bits - _EXHAUSTIVE_BITS
    leading = np.arange(1 << _EXHAUSTIVE_BITS, dtype=unsigned) << spare
    return np.concatenate([edges, leading, leading | ((1 << spare) - 1)])


def input_grid(dtype: DTypeLike, count: int = 1) -> tuple[Array, ...]:
    """`count` flat arrays, as the type is stored, that hold every combination of some values.

    Those are all of the type's values where the inputs have 16 bits or fewer together. Otherwise
    they are its edges: limits, powers of two and their neighbours, zeros, denormals, infinities and
    NaNs. One wide input also takes each value of its top 16 bits, with the rest clear and set.
    """
    if count not in range(1, MAX_INPUTS + 1):
        raise ValidationError(f"count is 1 to {MAX_INPUTS} inputs, but got {count!r}.")
    storage = storage_of(dtype)
    axes = np.meshgrid(*[_axis(storage, count)] * count, indexing="ij")
    return tuple(axis.ravel().view(storage) for axis in axes)
