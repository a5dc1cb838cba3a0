"""The gate: how a fused function makes each of its calls. The extension remembers the verdicts."""

from __future__ import annotations

import builtins
import collections
import copy
import dataclasses
import functools
import inspect
import operator
import sys
import types
from typing import Any

import numpy as np

from opdock._base.errors import is_own_module
from . import _tracer, making, rewriting
from .trace import is_lazy

# As in gate.c. INSPECT runs none of its arguments' code, and THROUGH only by Python's protocols.
# RECORD and NUMPY write only to the arrays that they are given, and OPAQUE to any. Those three hand
# traced arguments over, unless RECORD finds a rule.
INSPECT, THROUGH, RECORD, NUMPY, OPAQUE, FOLLOW, NO_SOURCE = range(7)
REPLACE, UNWRAP, REPLACE_IF_TRACED = range(7, 10)
DISPATCHED = np.ufunc, type(np.sum)

# These reach arrays only through Python's own protocols.
_HARMLESS_MODULES = {"math", "itertools", "collections", "typing", "operator", "_operator"}
_HARMLESS = {functools.reduce, functools.partial, copy.copy, np.isscalar, np.iterable}
_HARMLESS |= {x for x in (*vars(builtins).values(), *vars(types).values()) if callable(x)}
_WRITING = {next, memoryview, bytearray, exec, eval, setattr, delattr, operator.setitem}
_WRITING |= {operator.methodcaller, np.vectorize, types.GeneratorType}
_WRITING |= {types.MethodWrapperType, types.WrapperDescriptorType}
_WRITING |= {
    x
    for name, x in vars(operator).items()
    if f"__{name[1:]}__" in vars(operator) and name[0] == "i"
}
# Following these would put lazy arrays inside their objects, and gain nothing.
FOREIGN = {"pandas", "xarray", "dask", "torch", "jax", "numba", "matplotlib", "pint", "PIL"}
_STANDARD_LIBRARY = collections.__path__[0].removesuffix("collections")
# NumPy's own Python, where it comes down to views and to what is claimed.
_NAMES = """atleast_1d atleast_2d atleast_3d stack hstack vstack dstack column_stack unstack append
split array_split hsplit vsplit dsplit flip flipud fliplr rot90 moveaxis rollaxis expand_dims
diff outer real imag isclose allclose polyval gradient average"""
FOLLOWED = {getattr(np, name): getattr(np, name)._implementation for name in _NAMES.split()}
# These branch on data or write, where Dask's own stay lazy.
EAGER = {np.gradient, np.average, np.allclose, np.bincount, np.histogram}
_INNER = {*FOLLOWED.values(), FOLLOWED[np.average].__globals__.get("_weights_are_valid")}


def _class_of(function: Any, /, *args: Any, **keywords: Any) -> Any:
    return args[0].__class__ if len(args) == 1 and is_lazy(args[0]) else function(*args, **keywords)


def _get_attribute(function: Any, /, *args: Any) -> Any:
    if len(args) > 1 and isinstance(args[1], str):
        _tracer.before_attribute(*args[:2])
    return function(*args)


def _as_scalar_type(kind: Any, given: Any) -> Any:
    result = making.as_array(np.asarray, given, kind)
    return result if result.ndim else result[()]


def _call_inner(outer: Any, /, *args: Any, **keywords: Any) -> Any:
    if type(outer) is functools.partial:
        return _tracer.current().run(outer.func, *outer.args, *args, **outer.keywords | keywords)
    return _tracer.current().run(type(outer).__call__, outer, *args, **keywords)


_MAKERS: list[Any] = [np.zeros, np.empty, np.ones, np.full]
_REPLACED: dict[Any, tuple[int, Any]] = {
    type: (REPLACE_IF_TRACED, _class_of),
    **dict.fromkeys([getattr, hasattr], (UNWRAP, _get_attribute)),
    **dict.fromkeys([isinstance, callable, id, super], (INSPECT, None)),
    **dict.fromkeys(making.CONVERSIONS, (REPLACE, making.as_array)),
    **dict.fromkeys(_MAKERS, (REPLACE, making.new_array)),
    **dict.fromkeys(np.sctypeDict.values(), (REPLACE_IF_TRACED, _as_scalar_type)),
}


def is_standard(file: str) -> bool:
    return file.startswith((_STANDARD_LIBRARY, "<frozen"))


def judge(function: Any, subject: Any) -> tuple[int, Any, Any]:
    """The verdict holds for `subject`: a function's code, a callable's class, or itself."""
    is_python = type(function) is types.FunctionType
    who = function if is_python else getattr(subject, "__objclass__", subject)
    module = function.__globals__.get("__name__") if is_python else getattr(who, "__module__", "")
    package, is_own = str(module).partition(".")[0], is_own_module(module)
    is_class = function is subject and isinstance(subject, type)
    if who is function and who in _REPLACED:
        return *_REPLACED[who], subject
    if who in _WRITING or getattr(who, "__name__", "").endswith("(vectorized)"):  # np.frompyfunc's
        return OPAQUE, None, subject
    if type(function) in DISPATCHED:
        return RECORD, None, subject
    if package in ("numpy", "time") and who not in _HARMLESS and who not in _INNER:
        return NUMPY, None, subject
    is_object = who is type(function) and isinstance(who.__call__, types.FunctionType)
    if type(function) is functools.partial or (is_object and not is_own):
        return UNWRAP, _call_inner, subject
    is_record = is_class and (
        dataclasses.is_dataclass(who)
        or (issubclass(who, tuple | dict) and not inspect.isfunction(who.__init__))
    )
    if (
        is_own
        or (is_record and not hasattr(who, "__post_init__"))
        or who in _HARMLESS
        or package in _HARMLESS_MODULES
    ):
        return THROUGH, None, subject
    is_named_so = package in sys.stdlib_module_names
    if not is_python or package in FOREIGN or (is_named_so and is_standard(subject.co_filename)):
        return OPAQUE, None, subject
    if (code := rewriting.gated(function)) is None:
        return NO_SOURCE, None, subject
    cells = tuple(types.CellType() for _ in code.co_freevars)
    model = types.FunctionType(code, function.__globals__, None, None, cells)
    if not cells:
        model.__defaults__, model.__kwdefaults__ = function.__defaults__, function.__kwdefaults__
    return FOLLOW, model, subject
