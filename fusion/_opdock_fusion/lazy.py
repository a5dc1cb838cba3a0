"""What a fused function gets in place of an array, and of a scalar that is still to be computed."""

from __future__ import annotations

import functools
import itertools
import math
import operator
import sys
from typing import Any

import numpy as np

from opdock._base.errors import ValidationError
from opdock._base.trees import find_within
from opdock._values import arrays
from opdock._values.providers import TracedBase
from . import _tracer, handover, making, refusals, rules, views
from ._tracer import hand_over, record

# The operators and their ufuncs, in the order that lazy.c has them.
_NAMES = """lt:less le:less_equal eq:equal ne:not_equal gt:greater ge:greater_equal add sub:subtract
mul:multiply truediv:divide floordiv:floor_divide mod:remainder lshift:left_shift rshift:right_shift
and:bitwise_and or:bitwise_or xor:bitwise_xor matmul pow:power neg:negative pos:positive abs
invert"""
OPERATORS = tuple(
    (getattr(np, ufunc or name), vars(operator)[f"__{name}__"], vars(operator).get(f"__i{name}__"))
    for name, _, ufunc in (each.partition(":") for each in _NAMES.split())
)
# Each is the NumPy function of its name, with the array first.
_METHODS = """all any argmax argmin argsort clip cumprod cumsum diagonal dot max mean min nonzero
prod ravel repeat round searchsorted squeeze std sum swapaxes take trace var"""
# PyTorch's mean something else: the first always, and the second with an argument.
_UNLIKE = (
    {"std", "var", "transpose", "view", "repeat", "sort", "nonzero"},
    {"max", "min", "flatten"},
)
_PROTOCOLS = "__array_interface__", "__array_wrap__", "__array_namespace__", "__dlpack"


def _refuse_pytorchs(name: str, has_arguments: bool) -> None:
    is_unlike = name in _UNLIKE[0] or (has_arguments and name in _UNLIKE[1])
    if is_unlike and refusals.is_users(sys._getframe(2)):
        form = "reshape" if name in ("view", "flatten") else name
        raise ValidationError(
            f"a PyTorch tensor is taken as an array here, and .{name} of an array means something "
            f"else. Write np.{form}(x, ...), with NumPy's options."
        )


@functools.wraps(np.ndarray.resize)
def _resized(array: Any, shape: Any) -> Any:
    (copy := array.copy("A")).resize(*shape, refcheck=False)
    return copy


def _alter(lazy: Any, function: Any, reason: str | None, /, *args: Any, **keywords: Any) -> None:
    """Sets its shape, type or flags. Of a memory map it has only a view, so that follows suit."""
    origin = lazy._origin
    hand_over(function, reason, lazy, *args, **keywords)
    if type(origin) is np.memmap:
        lazy._trace.on_real(function, origin, *args, **keywords)
        lazy._origin = origin


class _Flags:
    def __init__(self, lazy: Any) -> None:
        vars(self)["_lazy"] = lazy

    def __getattr__(self, name: str) -> Any:
        return self[name.upper()]

    def __getitem__(self, name: str) -> Any:
        lazy, data = self._lazy, self._lazy._value.data
        if name in ("O", "OWNDATA"):
            return data.flags.owndata if type(data) is np.ndarray else not lazy._source
        return views.shadow_of(lazy).flags[name]

    def __setattr__(self, name: str, flag: bool) -> None:
        self[name.upper()] = flag

    def __setitem__(self, name: str, flag: bool) -> None:
        if name in ("W", "WRITEABLE") and not np.isscalar(self._lazy):
            self._lazy.setflags(bool(flag))
        else:
            handover.expose(self._lazy).flags[name] = flag

    def __repr__(self) -> str:
        return repr(views.shadow_of(self._lazy).flags)


class Lazy(_tracer.Lazy, TracedBase):
    """Its operators, subscripts, shape and type are in lazy.c."""

    __slots__ = ()
    __pandas_priority__ = 5000  # pandas then leaves the operator to us, and gets a real array
    __array_priority__ = 0.0
    _call_operator = rules.call_operator
    device = "cpu"
    quant = property(lambda self: self._value.quant)
    itemsize = property(lambda self: self.dtype.itemsize)
    nbytes = property(lambda self: self.size * self.itemsize)
    strides = property(lambda self: views.shadow_of(self).strides)
    flags = property(_Flags)
    T = property(functools.partial(record, np.transpose, np.transpose))
    mT = property(lambda self: np.swapaxes(self, -1, -2))

    def __getattr__(self, name: str) -> Any:
        """What a Dask array, a memory map, an array or a scalar has besides."""
        # NumPy would prefer __array_interface__ to __array__, and it has no word for bfloat16.
        if name[:1] == "_" and not (name.startswith(_PROTOCOLS) and self.dtype.kind != "V"):
            raise AttributeError(name)
        if name == "real" and self.dtype.kind != "c":
            return self
        if self._trace.is_on_dask(self._value) or name in ("real", "imag"):
            return hand_over(getattr, refusals.option(np.ndarray, f".{name}"), self, name)
        if not (self._trace.has_maps or hasattr(self.__class__, name)):
            raise AttributeError(f"{self.__class__.__name__!r} object has no attribute {name!r}")
        return getattr(handover.with_its_file(handover.expose(self)), name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name[:1] == "_":
            return object.__setattr__(self, name, value)
        _alter(self, setattr, refusals.option(np.ndarray, f".{name} ="), name, value)
        return None

    def transpose(self, *axes: Any) -> Any:
        if self._trace.has_torch:
            _refuse_pytorchs("transpose", True)
        return record(np.transpose, np.transpose, self, axes[0] if len(axes) == 1 else axes or None)

    def reshape(self, shape: Any, *extents: Any, **options: Any) -> Any:
        shape = (shape, *extents) if extents else shape
        return record(np.reshape, np.reshape, self, shape, **options)

    def flatten(self, order: Any = "C") -> Any:
        if self._trace.has_torch:
            _refuse_pytorchs("flatten", order != "C")
        return np.ravel(self, order).copy()

    def item(self, *index: Any) -> Any:
        return arrays.computed(handover.read(self, ".item()")).item(*index)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        # A view, since f2py and its like overwrite what they take for their own copy.
        return np.array(np.asarray(handover.expose(self))[...], dtype, copy=copy)

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        is_hidden = not find_within((args, keywords), lambda each: each is self)
        if is_hidden and hasattr(function, "_implementation"):  # which those with like= lack
            # It is inside another kind of container, so a hand-over would only come back here.
            return function._implementation(*args, **keywords)
        return record(function, function, *args, **keywords)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        return hand_over(function, None, *args, **kwargs or {})

    def __divmod__(self, other: Any) -> Any:
        return record(np.divmod, divmod, self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return record(np.divmod, divmod, other, self)

    def __copy__(self, memo: Any = None) -> Any:
        return self.copy("K")

    __deepcopy__ = __copy__

    def __reduce_ex__(self, protocol: Any) -> Any:
        return handover.read(self).__reduce_ex__(protocol)


class LazyArray(Lazy):
    __slots__ = ()
    __class__ = property(lambda self: np.ndarray)
    __hash__ = None  # type: ignore[assignment]

    def astype(self, dtype: Any, *args: Any, **options: Any) -> Any:
        if args or options:
            return making.astype(self, dtype, *args, **options)
        return record(np.astype, np.ndarray.astype, self, dtype)

    def copy(self, order: Any = "C") -> Any:
        if self._value.data is not None and _tracer.is_small(self):
            return self._trace.on_real(np.ndarray.copy, self, order)
        order = ("F" if self.flags.fnc else "C") if order == "A" else order
        return record(np.copy, np.ndarray.copy, self, order)

    def fill(self, value: Any) -> None:
        if np.ndim(value):
            hand_over(np.ndarray.fill, None, self, value)
        self[...] = value

    def setflags(self, *args: Any, **keywords: Any) -> None:
        _alter(self, np.ndarray.setflags, None, *args, **keywords)

    def resize(self, *shape: Any, refcheck: bool = True) -> None:
        if np.prod(shape) == self.size or self._trace.plain or not self._is_private():
            _alter(self, np.ndarray.resize, None, *shape, refcheck=refcheck)
        else:  # the real array would not own its memory
            reason = refusals.unclaimed(np.ndarray.resize)
            self._become(hand_over(_resized, reason, self, shape)._value)

    def __len__(self) -> int:
        return self.shape[0] if self.ndim else len(np.empty(()))

    def __iter__(self) -> Any:
        if self._trace.plain and self.ndim == 1:
            return iter(handover.read(self))
        return map(operator.getitem, itertools.repeat(self), range(len(self)))

    def __reversed__(self) -> Any:
        return iter(self[::-1])

    def __contains__(self, item: Any) -> bool:
        return bool(np.any(self == item))


class LazyScalar(Lazy):
    __slots__ = ()
    __class__ = property(lambda self: self.dtype.type)
    __iter__ = None
    astype = making.astype

    def copy(self, order: Any = "C") -> Any:
        return self


def _reader(function: Any) -> Any:
    what = "a branch or " * (function is bool) + f"{function.__name__}()"

    def read(self: Any, *args: Any) -> Any:
        data = handover.read(self, what)
        return function(data if function in (repr, str) else arrays.computed(data), *args)

    return read


def _method(name: str, own: Any) -> Any:
    function = np.ndarray.view if name == "view" else name in _METHODS.split() and getattr(np, name)

    def method(self: Any, *args: Any, **keywords: Any) -> Any:
        if self._trace.has_torch:
            _refuse_pytorchs(name, bool(args or keywords))
        if function:
            return record(function, own, self, *args, **keywords)
        return hand_over(own, None, self, *args, **keywords)

    return method


_each: Any
for _each in (bool, int, float, complex, repr, str, format, operator.index):
    setattr(Lazy, f"__{_each.__name__}__", _reader(_each))
for _each in (hash, round, math.trunc, math.floor, math.ceil):
    setattr(LazyScalar, f"__{_each.__name__}__", _reader(_each))
for _class, _owner in (LazyArray, np.ndarray), (LazyScalar, np.generic):
    for _name, _own in vars(_owner).items():
        if callable(_own) and _name[0] != "_" and _name not in dir(_class):
            setattr(_class, _name, _method(_name, _own))
