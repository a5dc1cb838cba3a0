"""Real inputs for an operator's declared samples."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from opdock._declare.samples import Indices, Sample, Values, sample_quant
from opdock._values import dtypes
from opdock._values.dtypes import Array
from opdock._values.tensor import Tensor

# Wide enough for rounding to matter, and narrow enough that float16 differences stay finite.
_FLOAT_SPREAD = 32

Editor: TypeAlias = Callable[[Array, Array], None]
"""Takes a flat array of ordinary elements, which it changes, and the special ones allowed in it."""


@functools.cache
def special_values(storage: np.dtype[Any]) -> Array:
    """The elements at which arithmetic, conversions and comparisons tend to go wrong."""
    if storage.kind == "b":
        return np.array([0, 1, 2, 0x80, 0xFF], np.uint8).view(storage)
    if dtypes.kind_of(storage) != "f":
        low, high = int(np.iinfo(storage).min), int(np.iinfo(storage).max)
        middle = high // 2
        wanted = {low, low + 1, -2, -1, 0, 1, 2, middle, middle + 1, high - 1, high}
        wanted |= {2**bits + step for bits in (8, 16, 24, 32, 53) for step in (-1, 1)}
        return np.array(sorted(each for each in wanted if low <= each <= high), storage)
    limits = ml_dtypes.finfo(storage)  # type: ignore[no-untyped-call]
    whole = 2.0 ** int(limits.nmant)
    sizes = [0, 0.5, 1, 1.5, 2.5, 1 - float(limits.epsneg), whole - 0.5, whole + 1, np.inf, np.nan]
    sizes += [float(each) for each in (limits.smallest_subnormal, limits.tiny, limits.max)]
    sizes += [each for each in (2.0**31, 2.0**63) if each < float(limits.max)]
    bits = np.array(sizes, storage).view(f"u{storage.itemsize}")
    signalling_nan = np.array([np.inf], storage).view(bits.dtype) + 1
    bits = np.concatenate([bits, signalling_nan])
    return np.concatenate([bits, bits | 1 << (limits.bits - 1)]).view(storage)


def _ordinary_values(wanted: Values, storage: np.dtype[Any], rng: np.random.Generator) -> Array:
    shape, between = wanted.shape, wanted.between
    real = dtypes.kind_of(storage) == "f"
    if real and between:
        return np.asarray(rng.uniform(*between, shape), storage)
    if real:
        drawn = rng.standard_normal(shape, np.float64 if storage.itemsize == 8 else np.float32)
        return np.asarray(drawn * _FLOAT_SPREAD, storage)
    low, high = (0, 1) if storage.kind == "b" else (np.iinfo(storage).min, np.iinfo(storage).max)
    if between:
        low, high = (min(max(end, low), high) for end in between)  # type: ignore[assignment]
        low, high = int(-(-low // 1)), int(high // 1)
    return np.asarray(rng.integers(min(low, high), high, shape, storage, endpoint=True))


def _allowed_specials(wanted: Values, storage: np.dtype[Any]) -> Array:
    specials = special_values(storage)
    if wanted.between is None:
        return specials
    with np.errstate(invalid="ignore"):
        real = specials.astype(np.float64)
    return specials[(wanted.between[0] <= real) & (real <= wanted.between[1])]


def _indices(wanted: Indices, rng: np.random.Generator) -> tuple[Array, Array]:
    """Uniform indices and the two ends of their range. An empty range gives `low`."""
    storage = dtypes.TABLE[dtypes.canonical(wanted.dtype)].storage
    low = max(wanted.low, np.iinfo(storage).min)
    last = max(low, min(wanted.high - 1, np.iinfo(storage).max))
    drawn = rng.integers(low, last, wanted.shape, storage, endpoint=True)
    return np.asarray(drawn), np.array([low, last], storage)


def draw_edited(
    sample: Sample, dtype: str, rng: np.random.Generator, edit: Editor | None
) -> tuple[Any, ...]:
    """As `draw`, with `edit` applied to the array of each placeholder."""

    def fill(operand: Any, position: int) -> Any:
        if isinstance(operand, tuple):
            return tuple(fill(item, position) for item in operand)
        if isinstance(operand, Indices):
            (array, specials), quant = _indices(operand, rng), None
        elif isinstance(operand, Values):
            own = operand.dtype or dtype
            storage = dtypes.TABLE[own].storage
            array, quant = _ordinary_values(operand, storage, rng), sample_quant(own, position)
            specials = _allowed_specials(operand, storage)
        else:
            return operand
        if edit and array.size and specials.size:
            edit(array.reshape(-1), specials)
        return Tensor(array, quant) if quant else array

    return tuple(fill(operand, position) for position, operand in enumerate(sample.inputs))


def mix_in(rng: np.random.Generator, flat: Array, specials: Array) -> None:
    """Make about three elements in four special."""
    picks = rng.integers(0, specials.size * 4 // 3 + 1, flat.size)
    chosen = picks < specials.size
    flat[chosen] = specials[picks[chosen]]


def draw(
    sample: Sample, dtype: str, rng: np.random.Generator, special: bool = False
) -> tuple[Any, ...]:
    """The sample's inputs, each placeholder as a new host array, or a Tensor if quantized.

    Floats are finite and of moderate size, and integers span their type, unless `special` mixes in
    NaNs, infinities, denormals, zeros of both signs and the limits of the type.
    """
    return draw_edited(sample, dtype, rng, functools.partial(mix_in, rng) if special else None)
