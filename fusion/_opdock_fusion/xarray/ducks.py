"""Lazy arrays in a form that xarray does not convert."""

from __future__ import annotations

import operator
import sys
import weakref
from typing import Any

import numpy as np

from opdock._base.trees import map_within
from opdock._values import arrays
from .. import _tracer, views
from ..lazy import OPERATORS
from ..trace import Trace, is_array, is_lazy

xr: Any = sys.modules["xarray"]
CLASSES = xr.DataArray, xr.Dataset, xr.Variable
_MAX_ORPHANS = 16

leaves = weakref.WeakKeyDictionary[Trace, dict[int, tuple[Any, _tracer.Value]]]()
"""Each array that pending steps read has one value, so that a pass loads it once."""


class NeedsData(BaseException):
    """xarray asked a duck for elements. It is no Exception, so that xarray cannot catch it."""


def is_labelled(item: Any) -> bool:
    """Not one of the program's subclasses, which may have a meaning of its own."""
    return type(item) in CLASSES or type(item).__module__ == f"{__package__}.variables"


def is_duck(item: Any) -> bool:
    return type(item) is Duck


def is_data(item: Any) -> bool:
    return (isinstance(item, np.ndarray) or arrays.is_dask(item)) and is_array(item)


def _may_misstate_its_type(array: Any) -> bool:
    """xarray's `interp` declares its input's type for Dask, but gives float64 chunks."""
    is_narrow = arrays.is_dask(array) and array.dtype.kind == "f" and array.dtype.itemsize < 8
    return is_narrow and any("interpnd" in str(x) for x in getattr(array.dask, "layers", ()))


def to_lazy(item: Any) -> Any:
    if is_duck(item):
        return item.lazy
    trace = _tracer.current()
    inputs = leaves[trace]
    if id(item) not in inputs:
        if _may_misstate_its_type(item):
            raise NeedsData
        inputs[id(item)] = item, trace.value_for(item)
    return trace.lazy(inputs[id(item)][1])


def _forward(function: Any, /, *args: Any, **keywords: Any) -> Any:
    args, keywords = map_within((args, keywords), lambda x: is_duck(x) or is_data(x), to_lazy)
    return map_within(function(*args, **keywords), is_lazy, Duck)


class Duck:
    """A lazy array is an ndarray to `isinstance`, and xarray would treat it as one."""

    __slots__ = ("lazy",)
    # xarray's protocols look for these on the class.
    shape, ndim, size, dtype = (
        property(operator.attrgetter(f"lazy.{name}")) for name in ("shape", "ndim", "size", "dtype")
    )
    real = imag = NotImplemented  # no operation that is listed reads them

    def __init__(self, lazy: Any) -> None:
        self.lazy = lazy

    def __getattr__(self, name: str) -> Any:
        if name in ("astype", "transpose", "round", "clip", "copy"):
            return lambda *args, **keywords: _forward(getattr(self.lazy, name), *args, **keywords)
        raise AttributeError(name)

    def __array_ufunc__(self, ufunc: Any, method: str, /, *args: Any, **keywords: Any) -> Any:
        if any(map(is_labelled, args)):
            return NotImplemented
        return _forward(getattr(ufunc, method), *args, **keywords)

    def __array_function__(self, function: Any, kinds: Any, args: Any, keywords: Any) -> Any:
        return _forward(function, *args, **keywords)

    def __getitem__(self, key: Any) -> Any:
        # xarray indexes by arrays differently for each kind of array, so it gets the real one.
        if not all(map(views.is_basic, key if type(key) is tuple else [key])):
            raise NeedsData
        return _forward(operator.getitem, self, key)

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy("K")

    def __array__(self, *args: Any, **keywords: Any) -> Any:
        raise NeedsData

    __bool__ = __array__


def _operator(ufunc: Any, function: Any, is_reflected: bool) -> Any:
    def method(*operands: Any) -> Any:
        operands = operands[::-1] if is_reflected else operands
        if any(map(is_labelled, operands)):  # as an ndarray does
            return ufunc(*operands)
        return _forward(function, *operands)

    return method


for _row, (_ufunc, _function, _) in enumerate(OPERATORS):
    _name = _function.__name__.rstrip("_")
    setattr(Duck, f"__{_name}__", _operator(_ufunc, _function, False))
    if _row >= 6 and _ufunc.nin == 2:  # the comparisons come first, and reflect one another
        setattr(Duck, f"__r{_name}__", _operator(_ufunc, _function, True))


def forget_inputs(trace: Trace) -> None:
    """Keeps those that steps read. A loop may load a new one in each turn, which only they hold."""
    inputs = leaves.setdefault(trace, {})
    # Beyond the pair and the call; and of an array, also its value.
    if sum(sys.getrefcount(pair[0]) <= 3 for pair in inputs.values()) > _MAX_ORPHANS:
        trace.compute_all("it holds many arrays that xarray made")
    for key in [key for key, pair in inputs.items() if sys.getrefcount(pair[1]) <= 2]:
        del inputs[key]
