"""Descriptions of tensors: their quantization, shape and type."""

from __future__ import annotations

import itertools
import math
import numbers
import operator
from collections.abc import Iterable
from typing import Any, SupportsIndex, TypeAlias

import attrs
import numpy as np

from .._base.errors import ValidationError
from . import dtypes, providers

MAX_AXES = 32

Shape: TypeAlias = tuple[int, ...]
ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]


def as_shape(shape: Any) -> Shape:
    try:
        extents = tuple(map(operator.index, shape if np.iterable(shape) else (shape,)))
    except TypeError:
        refuse_unknown_extents(shape if isinstance(shape, tuple) else ())
        raise ValidationError(f"a shape is a tuple of integers, but got {shape!r}.") from None
    if any(extent < 0 for extent in extents):
        raise ValidationError(f"a shape has no negative extents, but got {extents}.")
    if len(extents) > MAX_AXES:
        raise ValidationError(f"a tensor has at most {MAX_AXES} axes, but got {len(extents)}.")
    if math.prod(filter(None, extents)) >= 2**60:
        raise ValidationError(f"a tensor has fewer than 2**60 elements, but got shape {extents}.")
    return extents


def refuse_unknown_extents(shape: tuple[Any, ...]) -> None:
    """Dask gives NaN for an extent that depends on the data."""
    if any(isinstance(extent, float) and math.isnan(extent) for extent in shape):
        raise ValidationError(
            "this Dask array's chunk sizes are unknown. Call its .compute_chunk_sizes() first."
        ) from None


def broadcast_shapes(*shapes: Shape) -> Shape | None:
    """By NumPy's rule, or None if they do not fit together."""
    if len(distinct := set(shapes) - {()}) <= 1:
        return distinct.pop() if distinct else ()
    extents = []
    for axis in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        wide = set(axis) - {1}
        if len(wide) > 1:
            return None
        extents.append(wide.pop() if wide else 1)
    return as_shape(extents[::-1])


def _as_scale(scale: Any) -> float:
    scale, rounded = scale.item() if isinstance(scale, np.generic) else scale, math.nan
    if isinstance(scale, numbers.Real) and not isinstance(scale, bool) and abs(scale) < 2**128:  # type: ignore[operator]
        with np.errstate(all="ignore"):
            rounded = providers.in_default_float_mode(lambda: float(np.float32(float(scale))))
    if not 0 < rounded < math.inf:
        raise ValidationError(f"a scale is finite and above 0 as a float32, but got {scale!r}.")
    return rounded


def _as_zero_point(zero_point: Any) -> int:
    zero_point = zero_point.item() if isinstance(zero_point, np.generic) else zero_point
    if isinstance(zero_point, numbers.Real) and zero_point % 1 == 0:
        return int(zero_point)  # type: ignore[call-overload,no-any-return]
    raise ValidationError(f"a zero point is an integer, but got {zero_point!r}.")


@attrs.frozen(repr=False, cache_hash=True)
class Quant:
    """real = (q - zero_point) * scale. The scale is kept rounded to float32."""

    scale: float = attrs.field(converter=_as_scale)
    zero_point: int = attrs.field(default=0, converter=_as_zero_point)

    def __repr__(self) -> str:
        return f"Quant({np.float32(self.scale)!s}, {self.zero_point})"


def quantized_type(dtype: dtypes.DTypeLike, quant: Quant | None) -> str:
    """The canonical type of `dtype` data that has this quantization, or none."""
    row = dtypes.TABLE[dtypes.canonical(dtype)]
    if quant is None:
        if row.quantized:
            raise ValidationError(f"{row.name} needs a quantization: pass quant=od.Quant(scale).")
        return row.name
    if not isinstance(quant, Quant):
        raise ValidationError(f"quant is an od.Quant(scale, zero_point), but got {quant!r}.")
    name = dtypes.name_of(row.storage, quantized=True)
    limits = np.iinfo(row.storage)
    low, high = (0, 0) if name.startswith("qsymm") else (limits.min, limits.max)
    if not low <= quant.zero_point <= high:
        allowed = f"lies in {low} to {high}" if high else "is 0"
        raise ValidationError(f"the zero point of {name} {allowed}, but got {quant.zero_point}.")
    return name


@attrs.frozen(init=False, repr=False)
class TensorInfo:
    """A tensor without data or layout. `dtype` is the canonical name, such as "qasymm8"."""

    shape: Shape
    dtype: str
    quant: Quant | None

    def __init__(
        self, shape: ShapeLike, dtype: dtypes.DTypeLike, quant: Quant | None = None
    ) -> None:
        self.__attrs_init__(as_shape(shape), quantized_type(dtype, quant), quant)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def storage(self) -> np.dtype[Any]:
        """The NumPy dtype that holds the elements."""
        return dtypes.TABLE[self.dtype].storage

    @property
    def nbytes(self) -> int:
        return self.size * dtypes.TABLE[self.dtype].size

    def __repr__(self) -> str:
        quant = f", {self.quant}" if self.quant else ""
        return f"TensorInfo({self.shape}, {self.dtype!r}{quant})"

    def __str__(self) -> str:
        return f"{self.dtype} {self.shape}" + (f" with {self.quant}" if self.quant else "")


def known_info(shape: Shape, dtype: str, quant: Quant | None = None) -> TensorInfo:
    """From parts that are checked already, which takes a tenth of the time."""
    info = object.__new__(TensorInfo)
    info.__attrs_init__(shape, dtype, quant)
    return info
