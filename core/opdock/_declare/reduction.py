"""Reduction: an operator that folds one input along axes, and whose loops the core runs."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import Any, Literal

import attrs
import numpy as np

from .._base.errors import PluginError, ValidationError
from .._values import dtypes
from .._values.info import Shape, TensorInfo, known_info
from .._values.window import Window
from . import output_type
from .call import Call
from .laws import Independent, Index, Law
from .operator import Attribute, Operand, Operator
from .samples import Sample, Values
from .signature import Signature


class _AxisError(ValidationError, IndexError):
    """An IndexError too, as NumPy's is."""


def _as_axis(axis: Any) -> int | tuple[int, ...]:
    items = axis if isinstance(axis, tuple | list) else [axis]
    if not all(isinstance(each, int | np.integer) and not isinstance(each, bool) for each in items):
        raise TypeError(f"expected None, an integer or a tuple of integers, but got {axis!r}.")
    return tuple(map(operator.index, items)) if items is axis else operator.index(axis)


def _as_flag(flag: Any) -> bool:
    if not (isinstance(flag, int | np.bool_) and flag in (0, 1)):
        raise TypeError(f"expected True or False, but got {flag!r}.")
    return bool(flag)


_AXIS = Attribute("axis", None, convert=_as_axis, positional=True)
_KEEPDIMS = Attribute("keepdims", False, convert=_as_flag)


def reduced_axes(call: Call) -> tuple[int, ...]:
    """In rising order, counted from the first."""
    rank, axis = call["x"].ndim, call["axis"]
    if axis is None:
        return tuple(range(rank))
    given = axis if isinstance(axis, tuple) else (axis,)
    for each in given:
        if not -rank <= each < rank:
            valid = f"Valid axes are {-rank} to {rank - 1}" if rank else "Leave axis out"
            raise _AxisError(
                f"{call.op}: x has the shape {call['x'].shape}, so no axis {each}. {valid}."
            )
    axes = sorted({each % rank for each in given})
    if len(axes) < len(given):
        raise ValidationError(f"axis names an axis twice: {axis}.")
    return tuple(axes)


def _slices(call: Call, window: Window) -> dict[str, Index]:
    axes, kept = reduced_axes(call), iter(window.slices)
    cuts = []
    for axis in range(call["x"].ndim):
        cut = next(kept) if axis not in axes or call["keepdims"] else None
        cuts.append(slice(None) if axis in axes or cut is None else cut)
    return {"x": tuple(cuts), "out": window.slices}


@attrs.frozen(eq=False, repr=False)
class Reduction(Operator):
    """OP(x, axis=None, *, keepdims=False, out=None), whose result depends on no order."""

    inputs: tuple[Operand, ...] = attrs.field(default=(Operand("x"),), init=False)
    out_dtype: output_type.OutputTypeLike = attrs.field(default=None, kw_only=True)
    """As for Elementwise."""
    positions: bool = attrs.field(default=False, kw_only=True)
    """Whether the fold reads each element's `position`. It then takes one axis, or None."""
    takes_empty: bool = attrs.field(default=True, kw_only=True)
    """Whether no elements have a result."""
    nests: bool = attrs.field(default=False, kw_only=True)
    """Whether reducing the results of parts gives the result of the whole, as for a maximum."""
    infer: Any = attrs.field(init=False, default=attrs.Factory(lambda op: op._infer, True))
    law: Law = attrs.field(default=Independent(slices=_slices), init=False)
    _output: output_type.OutputType = attrs.field(init=False)

    gives_scalars = True

    def __attrs_post_init__(self) -> None:
        own = [each for each in self.attributes if each not in (_AXIS, _KEEPDIMS)]
        object.__setattr__(self, "attributes", (_AXIS, _KEEPDIMS, *own))
        object.__setattr__(self, "_output", output_type.settle(self, self.out_dtype))
        types = {each for dtype in self.dtypes for each in (dtype, *self._output.choices(dtype))}
        if types & set(dtypes.QUANTIZED):
            raise PluginError(f"{self.name}: a Reduction takes and gives no quantized types.")
        Operator.__attrs_post_init__(self)

    @property
    def out_has_call_type(self) -> bool:
        return self.out_dtype is None

    def signatures(self, dtype: str) -> tuple[Signature, ...]:
        loop: Literal["fold", "fold_at"] = "fold_at" if self.positions else "fold"
        return tuple(Signature(dtype, out, loop=loop) for out in self._output.choices(dtype))

    def _infer(self, call: Call) -> TensorInfo:
        if self.positions and isinstance(call["axis"], tuple):
            raise ValidationError(f"axis is one integer or None, but got {call['axis']}.")
        shape, axes = call["x"].shape, reduced_axes(call)
        if not self.takes_empty and not math.prod(shape[axis] for axis in axes):
            raise ValidationError(
                f"x has the shape {shape}, so there is nothing to reduce and no result."
            )
        kept = (
            1 if axis in axes else extent
            for axis, extent in enumerate(shape)
            if call["keepdims"] or axis not in axes
        )
        return known_info(tuple(kept), self._output.of(call.dtype, call.attributes))

    def _default_samples(self, shape: Shape) -> Iterator[Sample]:
        first, *others = Operator._default_samples(self, shape)
        yield first
        axes: list[Any] = [0, -1, 1][: len(shape)]
        if len(shape) > 2 and not self.positions:
            axes += [(0, 2), (1, 2)]
        for turn, axis in enumerate(axes):
            yield Sample(Values(shape), **first.attributes, axis=axis, keepdims=turn % 2 == 1)
        for sample in others:
            yield Sample(Values(shape), **sample.attributes, axis=-1 if shape else None)
