"""Traced: what a fused function gets in place of an array."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from opdock._base.errors import Error, ValidationError
from opdock._values import dtypes
from opdock._values.info import Quant, Shape
from . import refusals, shaping
from .dispatch import as_type, assign, call_ufunc, claimed, plain_ufunc, require_options
from .replay import replayed
from .trace import Trace, Value

_BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "matmul": np.matmul,
    "divmod": np.divmod,
}
_COMPARISONS = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_UNARY = {"neg": np.negative, "pos": np.positive, "abs": np.absolute, "invert": np.invert}
# Each is the NumPy function of its name, with the value first.
_METHODS = (
    "all any argmax argmin argsort clip cumprod cumsum diagonal dot max mean min nonzero prod "
    "ravel repeat round searchsorted squeeze std sum swapaxes take trace var"
)
# These give an array even where it has no axes. Ufuncs and reductions give a scalar.
_GIVE_ARRAYS = {np.where, np.copy, np.empty_like, np.zeros_like, np.ones_like, np.full_like}


class _RefusedAsByNumPyError(ValidationError, IndexError):
    """NumPy's errors about indices and axes are IndexErrors."""


def _as_by_numpy(error: Exception, subject: str) -> Exception:
    kind = _RefusedAsByNumPyError if isinstance(error, IndexError) else ValidationError
    return error if isinstance(error, Error) else kind(f"{subject}: {error}")


class Traced(Value):
    """It has a shape and a type, and records what is done with it."""

    __slots__ = ()

    @property
    def shape(self) -> Shape:
        return self._kind.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._kind.dtype

    @property
    def quant(self) -> Quant | None:
        return self._kind.quant

    @property
    def ndim(self) -> int:
        return len(self._kind.shape)

    @property
    def size(self) -> int:
        return math.prod(self._kind.shape)

    @property
    def itemsize(self) -> int:
        return self._kind.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def T(self) -> Any:
        return self.transpose()

    def transpose(self, *axes: Any) -> Any:
        return np.transpose(self, axes[0] if len(axes) == 1 else axes or None)

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return np.reshape(self, shape[0] if len(shape) == 1 else shape, **options)

    def flatten(self, order: Any = "C") -> Any:
        return np.ravel(self.copy(), order).copy()

    def copy(self, order: str = "C") -> Any:
        return self._trace.copy(self)

    def astype(
        self,
        dtype: Any,
        order: str = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Any:
        dtype = _as_dtype(dtype)
        if casting != "unsafe" and not np.can_cast(self.dtype, dtype, casting):
            raise ValidationError(
                f"NumPy's rule {casting!r} does not cast {self.dtype} to {dtype}."
            )
        result = as_type(self, dtype)
        result._is_array = self._is_array
        return self.copy() if copy and result is self else result

    def view(self, dtype: Any = None) -> Any:
        return shaping.view(self, "bits", self.dtype if dtype is None else _as_dtype(dtype))

    def __getitem__(self, key: Any) -> Any:
        try:
            return shaping.index(self, key)
        except (IndexError, TypeError, ValueError) as error:
            raise _as_by_numpy(error, "indexing") from None

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise ValidationError(refusals.ASSIGNMENT)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d value has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[place] for place in range(len(self)))

    def __contains__(self, item: Any) -> bool:
        return bool(np.any(self == item))

    def item(self, *index: Any) -> Any:
        place = index[0] if len(index) == 1 else index
        source = self.copy() if isinstance(place, tuple) else self.flatten()
        return (source[place] if index else self)._element(".item()")

    def _element(self, construct: str) -> Any:
        """Computes the only element, here and now."""
        if self.size != 1:
            raise ValidationError(
                f"{construct} needs one element, but the value has shape {self.shape}. To choose "
                "by element write np.where(condition, a, b), & and |; else reduce it first, with "
                ".any() or .all()."
            )
        return self._trace.compute([self], construct)[0].item()

    def __bool__(self) -> bool:
        return bool(self._element("a branch or bool()"))

    def __int__(self) -> int:
        return int(self._element("int()"))

    def __float__(self) -> float:
        return float(self._element("float()"))

    def __trunc__(self) -> Any:
        return math.trunc(self._element("math.trunc()"))

    def __round__(self, digits: int | None = None) -> Any:
        if self.shape:
            raise refusals.NotSupportedError(
                f"round() takes a scalar, but the value has shape {self.shape}. Write np.round(x)."
            )
        return round(self._element("round()")) if digits is None else np.round(self, digits)

    def __format__(self, spec: str) -> str:
        if not self.shape:
            return format(self.dtype.type(self._element("formatting")), spec)
        if spec:
            raise refusals.NotSupportedError(
                f"the format {spec!r} takes a scalar, but the value has shape {self.shape}. Format "
                "one element, or return the value."
            )
        return repr(self)

    def __hash__(self) -> NoReturn:
        raise refusals.NotSupportedError(
            "a traced value cannot be a key or be in a set. For its number write x.item()."
        )

    def __index__(self) -> int:
        if self.shape or self.dtype.kind not in "iu":
            raise refusals.NotSupportedError(
                f"only a 0-d integer is an index or a count, but this is {self._kind.info}. Write "
                "int(x) for one element, and od.ops.gather(table, (x,)) to look up many."
            )
        return int(self)

    def __array__(self, *args: Any, **keywords: Any) -> NoReturn:
        self._trace.number_of(self)
        raise ValidationError(refusals.CONVERSION)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if options or method != "__call__":
            return call_ufunc(self._trace, ufunc, method, inputs, options)
        return plain_ufunc(self._trace, ufunc, *inputs)

    def __array_function__(
        self, function: Any, types: Any, args: Any, keywords: dict[str, Any]
    ) -> Any:
        trace, own = self._trace, shaping.FUNCTIONS.get(function)
        out = keywords.pop("out", None)
        if out is not None:
            trace.writable(out)
        try:
            if own and function not in trace.context.catalog.claims:
                result = _shaped(function, own, args, keywords)
            else:
                name, values = (function, *keywords), (*args, *keywords.values())
                result = replayed(trace, name, values, _claimed, function, args, keywords)
        except (IndexError, TypeError, ValueError, OverflowError) as error:
            raise _as_by_numpy(error, refusals.name_of(function)) from error.__cause__
        if out is None:
            if function in _GIVE_ARRAYS:
                result._is_array = True
            elif function is np.astype:
                result._is_array = self._is_array
            return result
        # NumPy computes in the type of `out`, but for clip, which is a ufunc underneath.
        if function is not np.clip and out._kind.info != result._kind.info:
            raise refusals.option(
                function,
                f"an out= of {out._kind.info} for a result of {result._kind.info}",
                "Make them agree, by dtype= or .astype",
            )
        return assign(out, result)

    @classmethod
    def __torch_function__(cls, function: Any, *details: Any, **keywords: Any) -> NoReturn:
        raise refusals.NotSupportedError(
            f"PyTorch's {function.__name__} cannot be fused. Write it with NumPy's functions, "
            "which here take PyTorch's tensors too."
        )

    def __getattr__(self, name: str) -> NoReturn:
        raise refusals.NoAttributeError(
            f"a traced value has no .{name}. Use NumPy's functions on it, or return it and use "
            f".{name} on the result."
        )

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def __repr__(self) -> str:
        return f"<traced {self._kind.info}>"


def _as_dtype(dtype: Any) -> np.dtype[Any]:
    """As NumPy reads it, since this is NumPy's code: "u8" has eight bytes."""
    try:
        return dtypes.TABLE[dtypes.name_of(np.dtype(dtype))].storage
    except TypeError as error:
        raise ValidationError(f"{error}. Name a type of NumPy's, such as np.float32.") from None


def _shaped(function: Any, own: Callable[..., Any], args: Any, keywords: dict[str, Any]) -> Any:
    try:
        return own(*args, **keywords)
    except TypeError:
        require_options(function, own, args, keywords)
        raise


def _claimed(trace: Trace, function: Any, args: Any, keywords: dict[str, Any]) -> Any:
    for each in args:
        if isinstance(each, Value) and each._kind.quant:
            raise ValidationError(refusals.QUANTIZED.format(each._kind.info.dtype))
    return claimed(trace, function, args, keywords)


def _forward(ufunc: np.ufunc) -> Any:
    return lambda self, other: plain_ufunc(self._trace, ufunc, self, other)


def _reflected(ufunc: np.ufunc) -> Any:
    return lambda self, other: plain_ufunc(self._trace, ufunc, other, self)


def _in_place(name: str) -> Any:
    def update(self: Traced, other: Any) -> Any:
        if not (self.shape or self._is_array):  # NumPy has a scalar here, which never changes
            return NotImplemented
        return assign(self._trace.writable(self), getattr(self, f"__{name}__")(other))

    return update


def _power(self: Traced, other: Any) -> Any:
    if self.dtype.kind == "b" and type(other) is int and other == 2:  # NumPy squares, to int8
        return self.astype(operator.pow(np.ones(self.ndim * (1,), bool), 2).dtype)
    return plain_ufunc(self._trace, np.power, self, other)


def _method(function: Any) -> Any:
    return lambda self, *args, **keywords: function(self, *args, **keywords)


for _name, _ufunc in _BINARY.items():
    setattr(Traced, f"__{_name}__", _power if _ufunc is np.power else _forward(_ufunc))
    setattr(Traced, f"__r{_name}__", _reflected(_ufunc))
    setattr(Traced, f"__i{_name}__", _in_place(_name))
for _name, _ufunc in _COMPARISONS.items():
    setattr(Traced, f"__{_name}__", _forward(_ufunc))
for _name, _ufunc in _UNARY.items():
    setattr(Traced, f"__{_name}__", _method(_ufunc))
for _name in _METHODS.split():
    setattr(Traced, _name, _method(getattr(np, _name)))
