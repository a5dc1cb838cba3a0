"""Example calls. Queries, the conformance kit, the benchmark and the tuner all start from them."""

from __future__ import annotations

from typing import Any

import attrs

from .._base.trees import map_within
from .._values import dtypes
from .._values.info import Quant, Shape, TensorInfo, as_shape

TYPICAL_SHAPE = (4096, 4096)


@attrs.frozen
class Values:
    """Stands for any values of the call's type, special ones too, unless `between` bounds them."""

    shape: Shape = attrs.field(converter=as_shape)
    between: tuple[float, float] | None = None
    dtype: str | None = attrs.field(default=None, kw_only=True)
    """Filled in for an Operand that has a type of its own."""


@attrs.frozen
class Indices:
    """Stands for indices from `low` up to but not including `high`, which may repeat."""

    shape: Shape = attrs.field(converter=as_shape)
    high: int
    low: int = 0
    dtype: str = "int64"


@attrs.frozen(init=False)
class Sample:
    """One call: Sample(Values(shape), Values(shape), policy="wrap"). Real arrays serve too."""

    inputs: tuple[Any, ...]
    attributes: dict[str, Any]

    def __init__(self, *inputs: Any, **attributes: Any) -> None:
        self.__attrs_init__(inputs, attributes)

    def _described(self, dtype: str) -> tuple[Any, ...]:
        """The inputs, with each placeholder replaced by a TensorInfo."""
        return tuple(_describe(each, dtype, place) for place, each in enumerate(self.inputs))

    def _with_leading_axes(self, count: int) -> Sample:
        """The same call, with so many axes of length 1 before those of each Values."""
        inputs = (
            attrs.evolve(each, shape=(1,) * count + each.shape)
            if isinstance(each, Values)
            else each
            for each in self.inputs
        )
        return Sample(*inputs, **self.attributes)


def sample_quant(dtype: str, position: int) -> Quant | None:
    """A quantization for the operand at `position`, different from its neighbours'."""
    if dtype not in dtypes.QUANTIZED:
        return None
    centre = 128 if dtypes.TABLE[dtype].kind == "u" else 0
    zero_point = 0 if dtype.startswith("qsymm") else centre + (3, -9, 5)[position % 3]
    return Quant((0.0235, 0.0187, 0.041)[position % 3], zero_point)


def _describe(operand: Any, dtype: str, position: int) -> Any:
    def info(placeholder: Values | Indices) -> TensorInfo:
        own = placeholder.dtype or dtype
        return TensorInfo(placeholder.shape, own, sample_quant(own, position))

    return map_within(operand, lambda each: isinstance(each, Values | Indices), info)
