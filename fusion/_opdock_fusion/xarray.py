"""xarray's objects in a fused function. Imported when the gate first meets one.

xarray's own code runs every operation, so it aligns and labels as ever. For the pure operations
that are listed here it runs on shallow copies, whose variables give a `_Duck` as their `.data`:
a lazy array in a form that xarray does not convert. No duck outlives its operation. A variable
of the result is `_Pending` instead, and becomes a plain one when other code reads its data.
"""

from __future__ import annotations

import datetime
import operator
import sys
import types
import weakref
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from opdock._base.errors import Error
from opdock._base.trees import find_within, map_within
from opdock._values import arrays
from . import _tracer, gate, handover, refusals, views
from .lazy import OPERATORS
from .replacing import replace_within
from .trace import Trace, is_array, is_lazy

xr: Any = sys.modules["xarray"]
_CLASSES = xr.DataArray, xr.Dataset, xr.Variable
_Variable: Any = xr.Variable
_DATA: Any = _Variable._data
"""The slot itself."""

# An operation computes on the data, rearranges it, or only looks. None of them writes to an array.
_COMPUTES, _REARRANGES, _LOOKS = range(3)
_METHODS = {
    _COMPUTES: """where clip fillna astype round isnull notnull sum mean var std min max any all
    count diff""",
    _REARRANGES: """isel sel transpose squeeze expand_dims broadcast_like rename rename_vars
    rename_dims drop_vars reset_coords assign assign_attrs assign_coords to_dataset copy""",
    _LOOKS: "keys values items get get_axis_num item to_numpy load compute",
}
_FUNCTIONS = {
    _COMPUTES: [
        *(xr.where, abs, np.sum, np.mean, np.var, np.std, np.min, np.max, np.any, np.all),
        *(function for _, function, _ in OPERATORS if function is not operator.matmul),
    ],
    _REARRANGES: [operator.getitem, xr.align, xr.broadcast],
    _LOOKS: [np.shape, np.ndim, np.size],
}
_KINDS = {id(each): kind for kind, functions in _FUNCTIONS.items() for each in functions} | {
    id(getattr(owner, name)): kind
    for kind, names in _METHODS.items()
    for name in names.split()
    for owner in _CLASSES
    if hasattr(owner, name)
}
# Reading one of these runs none of the program's code, and leaves it as it was.
_INERT = (
    *(str, int, float, complex, slice, range, type, types.EllipsisType),
    *(np.dtype, np.generic, datetime.date, datetime.timedelta),
)
_MAX_ORPHANS = 16

_inputs = weakref.WeakKeyDictionary[Trace, dict[int, tuple[Any, _tracer.Value]]]()
"""Each array that pending steps read has one value, so that a pass loads it once."""


class _NeedsData(BaseException):
    """xarray asked a duck for elements. It is no Exception, so that xarray cannot catch it."""


def _is_labelled(item: Any) -> bool:
    return type(item) in _CLASSES or type(item) in (_Pending, _Lifted, _LiftedIndex)


def _is_duck(item: Any) -> bool:
    return type(item) is _Duck


def _is_operand(item: Any) -> bool:
    return _is_duck(item) or _is_labelled(item)


def _is_data(item: Any) -> bool:
    return (isinstance(item, np.ndarray) or arrays.is_dask(item)) and is_array(item)


def _may_misstate_its_type(array: Any) -> bool:
    """xarray's `interp` declares its input's type for Dask, but gives float64 chunks."""
    is_narrow = arrays.is_dask(array) and array.dtype.kind == "f" and array.dtype.itemsize < 8
    return is_narrow and any("interpnd" in str(x) for x in getattr(array.dask, "layers", ()))


def _to_lazy(item: Any) -> Any:
    if _is_duck(item):
        return item.lazy
    trace = _tracer.current()
    inputs = _inputs[trace]
    if id(item) not in inputs:
        if _may_misstate_its_type(item):
            raise _NeedsData
        inputs[id(item)] = item, trace.value_for(item)
    return trace.lazy(inputs[id(item)][1])


def _forward(function: Any, /, *args: Any, **keywords: Any) -> Any:
    args, keywords = map_within((args, keywords), lambda x: _is_duck(x) or _is_data(x), _to_lazy)
    return map_within(function(*args, **keywords), is_lazy, _Duck)


class _Duck:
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
        if any(map(_is_labelled, args)):
            return NotImplemented
        return _forward(getattr(ufunc, method), *args, **keywords)

    def __array_function__(self, function: Any, kinds: Any, args: Any, keywords: Any) -> Any:
        return _forward(function, *args, **keywords)

    def __getitem__(self, key: Any) -> Any:
        # xarray indexes by arrays differently for each kind of array, so it gets the real one.
        if not all(map(views.is_basic, key if type(key) is tuple else [key])):
            raise _NeedsData
        return _forward(operator.getitem, self, key)

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy("K")

    def __array__(self, *args: Any, **keywords: Any) -> Any:
        raise _NeedsData

    __bool__ = __array__


def _operator(ufunc: Any, function: Any, is_reflected: bool) -> Any:
    def method(*operands: Any) -> Any:
        operands = operands[::-1] if is_reflected else operands
        if any(map(_is_labelled, operands)):  # as an ndarray does
            return ufunc(*operands)
        return _forward(function, *operands)

    return method


for _row, (_ufunc, _function, _) in enumerate(OPERATORS):
    _name = _function.__name__.rstrip("_")
    setattr(_Duck, f"__{_name}__", _operator(_ufunc, _function, False))
    if _row >= 6 and _ufunc.nin == 2:  # the comparisons come first, and reflect one another
        setattr(_Duck, f"__r{_name}__", _operator(_ufunc, _function, True))


class _Lifted(_Variable):  # type: ignore[misc]
    """It keeps its real array until xarray computes, so aligning loads no more of a file."""

    __slots__ = ()

    @property
    def data(self) -> Any:
        data = super().data
        return _Duck(data) if is_lazy(data) else _Duck(_to_lazy(data)) if _is_data(data) else data


class _LiftedIndex(_Lifted):
    """A subclass as IndexVariable is, since that decides which side of a comparison leads."""

    __slots__ = ()


class _Pending(_Variable):  # type: ignore[misc]
    """Its slot has a lazy array. It has a Variable's layout, so it can become one in place."""

    __slots__ = ()
    shape = property(lambda self: _DATA.__get__(self).shape)
    dtype = property(lambda self: _DATA.__get__(self).dtype)

    def __new__(cls, *args: Any, **keywords: Any) -> Any:
        """xarray makes its new variables with `type(self)`."""
        return _Variable(*args, **keywords)

    @property
    def _data(self) -> Any:
        _settle(self)
        return _DATA.__get__(self)

    @_data.setter
    def _data(self, data: Any) -> None:
        _DATA.__set__(self, data)
        self.__class__ = _Variable

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _settle(self).__reduce_ex__(protocol)


def _settle(variable: Any) -> Any:
    if is_lazy(data := _DATA.__get__(variable)):
        _DATA.__set__(variable, handover.with_its_file(handover.read(data)))
    if type(variable) is _Pending:
        variable.__class__ = _Variable
    return variable


def _variables(item: Any) -> Mapping[Hashable, Any]:
    """Those that are no coordinates."""
    if type(item) is xr.Dataset:
        return {name: x for name, x in item._variables.items() if name not in item._coord_names}
    return {None: item.variable if type(item) is xr.DataArray else item}


def _settle_all(item: Any) -> Any:
    for variable in _variables(item).values():
        _settle(variable)
    return item


def settle_within(trace: Trace, value: Any) -> None:
    """At the end of a call. A variable that this does not reach settles when it is read."""
    if _inputs.pop(trace, None) is not None:
        replace_within(value, _is_labelled, _settle_all, objects=True)


class _Operation:
    """One run of xarray's code on copies of its operands."""

    def __init__(self, trace: Trace, kind: int) -> None:
        self._trace, self._kind = trace, kind
        self._copies: dict[int, Any] = {}
        self._originals: dict[int, Any] = {}

    def run(self, function: Any, given: Any) -> Any:
        args, keywords = map_within(given, lambda x: is_lazy(x) or _is_labelled(x), self._lift)
        return map_within(function(*args, **keywords), _is_labelled, self._lower)

    def _lift(self, item: Any) -> Any:
        if is_lazy(item):
            return _Duck(item)
        if id(item) not in self._copies:
            copy = self._copies[id(item)] = self._copy(item)
            self._originals[id(copy)] = item
        return self._copies[id(item)]

    def _copy(self, item: Any) -> Any:
        if type(item) is xr.DataArray:
            return item._replace(self._lift(item.variable))
        if type(item) is xr.Dataset:
            lifted = {name: self._lift(x) for name, x in _variables(item).items()}
            return item._replace({**item._variables, **lifted})
        data = _DATA.__get__(item)
        if is_lazy(data) and data._trace is not self._trace:
            data = _settle(item)._data
        kind = {_Variable: _Lifted, _Pending: _Lifted, xr.IndexVariable: _LiftedIndex}
        if type(item) not in kind or not (self._kind == _COMPUTES or is_lazy(data)):
            return item
        copy = object.__new__(kind[type(item)] if self._kind == _COMPUTES else _Variable)
        copy._dims, copy._attrs, copy._encoding = item._dims, item._attrs, item._encoding
        copy._data = _Duck(data) if is_lazy(data) else data
        return copy

    def _lower(self, item: Any) -> Any:
        if id(item) in self._originals:
            return self._originals[id(item)]
        if _is_duck(item):
            return item.lazy
        if self._kind == _REARRANGES and type(item) is not xr.DataArray:  # as assign_attrs does
            item._attrs = map_within(item._attrs, _is_operand, self._lower)
        if type(item) is xr.DataArray:
            item._variable = self._lower(item._variable)
            self._lower_all(item._coords, item._coords)
        elif type(item) is xr.Dataset:
            self._lower_all(item._variables, item._coord_names)
        elif _is_duck(data := _DATA.__get__(item)):
            _DATA.__set__(item, np.copy(data.lazy) if np.isscalar(data.lazy) else data.lazy)
            item.__class__ = _Pending
        elif isinstance(item, _Lifted):
            item.__class__ = _Variable
        return item

    def _lower_all(self, variables: dict[Hashable, Any], coordinates: Any) -> None:
        for name, variable in variables.items():
            variables[name] = self._lower(variable)
            if name in coordinates:
                _settle(variables[name])


def _is_pending(item: Any) -> bool:
    return is_lazy(item) or (
        _is_labelled(item) and _Pending in map(type, _variables(item).values())
    )


def _is_other(item: Any) -> bool:
    """Whether it is an operand whose own code xarray might run."""
    if item is None or type(item) in (tuple, list, dict) or isinstance(item, _INERT):
        return False
    return not (is_lazy(item) or _is_labelled(item) or type(item) is np.ndarray or _is_data(item))


def _forget_inputs(trace: Trace) -> None:
    """Keeps those that steps read. A loop may load a new one in each turn, which only they hold."""
    inputs = _inputs.setdefault(trace, {})
    # Beyond the pair and the call; and of an array, also its value.
    if sum(sys.getrefcount(pair[0]) <= 3 for pair in inputs.values()) > _MAX_ORPHANS:
        trace.compute_all("it holds many arrays that xarray made")
    for key in [key for key, pair in inputs.items() if sys.getrefcount(pair[1]) <= 2]:
        del inputs[key]


def _name_of(function: Any, args: Any) -> str:
    name = getattr(function, "__name__", "")
    if args and getattr(type(args[0]), name, None) is function:
        return f"{'Variable' if type(args[0]) is _Pending else type(args[0]).__name__}.{name}"
    return f"xr.{name}" if getattr(xr, name, None) is function else refusals.name_of(function)


def _report(trace: Trace, function: Any, given: Any) -> None:
    what = _name_of(function, given[0])
    trace.compute_all(f"{what} is handed over")
    if not find_within(given, is_lazy):  # or else their own hand-over says so
        reason = f"this call of {what} cannot be fused. Make it outside the fused function."
        handover._permit(trace, what, reason)


def _hand_over(trace: Trace, function: Any, given: Any) -> Any:
    """It runs before it is reported, so that a strict function too raises the call's own error."""
    trace.compute_all(f"{_name_of(function, given[0])} is handed over")
    args, keywords = map_within(given, is_lazy, handover.read)
    result = trace.on_real(function, *args, **keywords)
    _report(trace, function, (args, keywords))
    return result


def _run(trace: Trace, kind: int, function: Any, given: Any) -> Any:
    """The operation is pure, so it may be begun again: with computed operands, and then as it is.
    That also leaves its errors to xarray and NumPy."""
    for _ in range(2):
        _forget_inputs(trace)
        try:
            return _Operation(trace, kind).run(function, given)
        except _NeedsData:
            trace.compute_all("xarray needs the elements")
            given = map_within(given, is_lazy, handover.read)
            map_within(given, _is_labelled, _settle_all)
        except Exception as error:
            if isinstance(error, Error) and "line" in vars(error):  # of an earlier step
                raise
            if trace.refusal:
                raise trace.refusal.with_traceback(None) from None
            break
    return _hand_over(trace, function, given)


def _call_back(function: Any, args: Any, keywords: dict[str, Any]) -> Any:
    """Calls the functions that `where` and `assign` take, through the gate."""
    if not (callables := find_within((args, keywords), lambda x: type(x) is types.FunctionType)):
        return args, keywords
    own = _tracer.call(args[0].copy) if function is xr.Dataset.assign else args[0]
    rest, keywords = map_within(
        (args[1:], keywords),
        lambda x: any(x is each for each in callables),
        lambda each: _tracer.call(each, own),
    )
    return (own, *rest), keywords


def call(trace: Trace, verdict: int, function: Any, /, *args: Any, **keywords: Any) -> Any:
    """A call with one of xarray's objects. NotImplemented leaves it to the gate's usual way."""
    kind = _KINDS.get(id(function))
    if type(function) is np.ufunc and not function.signature and len(args) == function.nin:
        kind = None if "out" in keywords else _COMPUTES
    if kind == _LOOKS:
        return trace.on_real(function, *args, **keywords)
    if not handover.is_seen(trace):
        trace.compute_all("other code may write to its inputs")
        return NotImplemented
    if function is xr.DataArray.pipe and len(args) > 1 and callable(args[1]):
        return _tracer.call(args[1], args[0], *args[2:], **keywords)
    if _can_join(function, keywords):
        return function._inline(trace, args, keywords, None, None)
    if kind is None or trace.session or (verdict == gate.THROUGH and _is_others(args)):
        return _leave(trace, verdict, function, (args, keywords))
    if function is xr.DataArray.where or function is xr.Dataset.assign:
        args, keywords = _call_back(function, args, keywords)
    given = args, keywords
    if find_within(given, _is_other):
        return _hand_over(trace, function, given)
    if kind == _REARRANGES and not find_within(given, _is_pending):
        return function(*args, **keywords)
    return _run(trace, kind, function, given)


def _is_others(operands: Any) -> bool:
    """Whether an operator may be another class's to serve."""
    return isinstance(operands[0], str | tuple | list | dict | type) or any(
        map(_is_other, operands)
    )


def _can_join(function: Any, keywords: Mapping[str, Any]) -> bool:
    """Whether it is a fused function that can join this trace."""
    fused: Any = function
    return (
        isinstance(function, _tracer.Fused)
        and keywords.keys().isdisjoint(fused._options)
        and _tracer.verdict_on(fused._function)[0] == gate.FOLLOW
    )


def _leave(trace: Trace, verdict: int, function: Any, given: Any) -> Any:
    package = str(getattr(function, "__module__", None) or "builtins").partition(".")[0]
    if verdict in (gate.RECORD, gate.NUMPY) or package == "xarray" or function is operator.matmul:
        _report(trace, function, given)
    elif verdict == gate.THROUGH and package != "builtins":
        trace.compute_all("other code may write to its inputs")  # as od.ops may, with out=
    return NotImplemented
