"""What a trace is made of. A step is a tuple: one of these, and the numbers of its operands.

They are shared between calls and compare by identity, so a whole trace is a cheap key.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, TypeAlias

import attrs
import numpy as np

from opdock._declare.operator import Operator
from opdock._values import arrays, dtypes
from opdock._values.info import Quant, Shape, TensorInfo
from opdock._values.views import viewed


class Kind:
    """A value's shape, type and quantization."""

    __slots__ = ("array", "dtype", "info", "number", "quant", "shape")

    def __init__(self, info: TensorInfo) -> None:
        self.info, self.shape, self.dtype, self.quant = info, info.shape, info.storage, info.quant
        self.array, self.number = Leaf(self, False), Leaf(self, True)


@functools.lru_cache(maxsize=4096)
def kind_for(info: TensorInfo) -> Kind:
    return Kind(info)


@functools.lru_cache(maxsize=4096)
def kind_of(shape: Shape, dtype: np.dtype[Any], quant: Quant | None = None) -> Kind:
    return kind_for(TensorInfo(shape, dtypes.name_of(dtype), quant))


@attrs.frozen(eq=False)
class Leaf:
    """An input. Its data is no part of the trace, so a changed number changes no key."""

    out: Kind
    is_number: bool


@attrs.frozen(eq=False)
class Recipe:
    """A call of an operator."""

    operator: Operator
    inputs: tuple[int | bool, ...]
    """For each input: whether it is given, or the length of its tuple."""
    options: Mapping[str, Any]
    operands: tuple[Kind, ...]
    out: Kind


@attrs.frozen(eq=False)
class ViewOf:
    """`how` is "index", "transpose", "reshape", "broadcast" or "bits"."""

    how: str
    argument: Any
    out: Kind

    def apply(self, array: Any) -> Any:
        """To a NumPy array, a Resident or a Dask array."""
        if self.how == "index":
            return array[(*decode_index(self.argument), ...)]
        if self.how == "transpose":
            return array.transpose(self.argument)
        if self.how == "broadcast":
            own = getattr(array, "broadcast_to", None)
            return own(self.argument) if own else np.broadcast_to(array, self.argument)
        if isinstance(array, np.ndarray):
            return (arrays.reshape if self.how == "reshape" else arrays.view)(array, self.argument)
        return (array.reshape if self.how == "reshape" else array.view)(self.argument)


@attrs.frozen(eq=False)
class Join:
    """Its operands, one after another along an axis."""

    axis: int
    out: Kind


What: TypeAlias = Leaf | Recipe | ViewOf | Join
Step: TypeAlias = tuple[Any, ...]


def decode_index(index: tuple[Any, ...]) -> tuple[Any, ...]:
    """Slices are kept as triples, since they have no hash before Python 3.12."""
    return tuple([slice(*item) if type(item) is tuple else item for item in index])


def stand_in(kind: Kind) -> Any:
    """An array of that kind with no memory, on which NumPy checks arguments and finds shapes."""
    return np.broadcast_to(np.empty((), kind.dtype), kind.shape)


@functools.lru_cache(maxsize=4096)
def view_of(kind: Kind, how: str, argument: Any) -> ViewOf:
    """An "index" has an item for each axis. The argument of "bits" is a dtype."""
    if how == "bits":
        return ViewOf(how, argument, kind_of(viewed(kind.shape, kind.dtype, argument), argument))
    if how == "index":
        shape = stand_in(kind)[(*decode_index(argument), ...)].shape
    else:
        shape = tuple(kind.shape[axis] for axis in argument) if how == "transpose" else argument
    return ViewOf(how, argument, kind_of(shape, kind.dtype, kind.quant))


@functools.lru_cache(maxsize=1024)
def join_of(axis: int, out: Kind) -> Join:
    return Join(axis, out)
