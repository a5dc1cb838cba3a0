"""The gate for all that is no call: operators, subscripts, attributes, loops and `with`.

Each may run a class's own code, which may write to an array that a pending step reads. So that code
is followed, or what is pending is computed first. statements.c serves the usual cases.
"""

from __future__ import annotations

import collections
import functools
import inspect
import itertools
import operator
import sys
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from opdock._base.errors import is_own_module
from opdock._values import providers
from . import _tracer, gate, handover, rewriting
from .trace import Trace, is_array, is_lazy

# What using an object may run, as in statements.c: nothing that writes; the code of what it wraps;
# what `may_write` decides, at any use or only if it is called back; or code of its own.
# The last is for xarray's objects, which write nothing either; see xarray/.
_INERT, _WRAPS, _DEPENDS, _CALLABLE, _WRITES, _LABELLED = range(6)
_WHY = "an object's own code may write to one of its inputs"
# Only a call or an assignment runs these, or they describe an object and are taken not to write.
_QUIET = """init new new_member call post_init dict weakref class_getitem init_subclass setattr
delattr del enter exit repr str format eq ne hash dir copy deepcopy replace reduce reduce_ex
getnewargs getstate setstate"""
_QUIET_NAMES = {f"__{name}__" for name in _QUIET.split()}
_FIELDS = types.MemberDescriptorType, type(collections.namedtuple("_", "field").field)  # type: ignore[attr-defined]
_USES: dict[Any, int] = {
    **dict.fromkeys([zip, enumerate, map, filter, reversed, type(iter(np.empty(0)))], _WRAPS),
    **dict.fromkeys([itertools.islice, itertools.pairwise, itertools.zip_longest], _WRAPS),
    **dict.fromkeys([itertools.product, itertools.combinations, itertools.permutations], _INERT),
    **dict.fromkeys([itertools.count, itertools.repeat, np.errstate], _INERT),
    type(iter(int, 0)): _WRITES,
    types.GeneratorType: _DEPENDS,
}


def _package_of(kind: type) -> str:
    return str(kind.__module__).partition(".")[0]


def _is_trusted(kind: type, name: str) -> bool:
    """Whether this member writes to arrays only when a call or an assignment asks for that."""
    package = _package_of(kind)
    if package in ("numpy", "enum") or is_own_module(package):
        return True
    is_python = type(vars(kind)[name]) is types.FunctionType
    if (is_python and name == "__iter__") or kind.__module__ in ("collections.abc", "weakref"):
        return False  # these go on to the user's code
    file = getattr(sys.modules.get(package), "__file__", "<frozen")
    return package in gate.FOREIGN or (
        package in sys.stdlib_module_names and gate.is_standard(file)
    )


def _is_computed(member: Any) -> bool:
    """As a property is."""
    is_method = callable(member) or isinstance(member, classmethod)
    return hasattr(type(member), "__get__") and not (is_method or isinstance(member, _FIELDS))


def _to_follow(member: Any) -> Any:
    """Not a method that may decline, since Python would then call it once more."""
    function: Any = member.fget if type(member) is property else member
    is_python = type(function) is types.FunctionType
    return function if is_python and "NotImplemented" not in function.__code__.co_names else None


def _is_xarrays(kind: type) -> bool:
    """Not a subclass, which may have a meaning of its own."""
    if kind.__module__ == f"{__package__}.xarray.variables":
        return True
    return kind.__name__ in ("DataArray", "Dataset", "Variable") and _package_of(kind) == "xarray"


def call_labelled(trace: Trace, verdict: int, function: Any, /, *args: Any, **keywords: Any) -> Any:
    from .xarray import calls

    return calls.call(trace, verdict, function, *args, **keywords)


def operate_labelled(trace: Trace, method: str, *operands: Any) -> Any:
    """`method` is as in rewriting.py's tables."""
    function = getattr(operator, method.removesuffix("()"))
    return call_labelled(trace, gate.THROUGH, function, *operands)


def judge_class(kind: type) -> tuple[int, dict[str, Any]]:
    """What using one may run. Then its properties, as "name", and its special methods, as
    "__name__()", each with a function to follow or None."""
    if _is_xarrays(kind):
        return _LABELLED, {}
    members = {name: (x, member) for x in kind.__mro__[::-1] for name, member in vars(x).items()}
    code: dict[str, Any] = {"__getattr__()": None} if kind is super else {}
    for name, (base, member) in members.items():
        is_special = str(name)[:2] == str(name)[-2:] == "__" and callable(member)
        if (is_special or _is_computed(member)) and not (
            name in _QUIET_NAMES or _is_trusted(base, name)
        ):
            is_followed = is_special or "__getattr__" not in members
            code[name + "()" * is_special] = _to_follow(member) if is_followed else None
    if "__getattribute__()" in code:
        code = dict.fromkeys([*code, "__getattr__()"])
    if any(name.endswith("()") and not name.startswith("__getattr") for name in code):
        return _WRITES, code
    if "__next__" in members:
        use = _INERT if _package_of(kind) in ("builtins", "numpy") else _WRITES
    else:
        use = _CALLABLE if "__call__" in members and not issubclass(kind, type) else _INERT
    return next((known for each, known in _USES.items() if each is kind), use), code


def may_write(item: Any) -> bool:
    """Of a generator, or of something that may be called back."""
    if type(item) is types.GeneratorType:
        return not rewriting.is_gated(item.gi_code)
    is_python = type(item) in (types.FunctionType, types.MethodType)
    return is_python or _tracer.verdict_on(item)[0] > gate.RECORD


def before_attribute(trace: Trace, holder: Any, name: str) -> None:
    holder = holder.__self__ if issubclass(type(holder), super) else holder
    is_intercepted = type(type(holder).__getattribute__) is types.FunctionType
    if is_intercepted or _is_computed(inspect.getattr_static(holder, name, property())):
        trace.compute_all(_WHY)


def before_write(trace: Trace, target: Any, operand: Any = None) -> Any:
    """Gives the operand of `target += operand`, as the target can take it."""
    if not isinstance(target, np.ndarray):
        trace.compute_all("it writes to an object")
    elif not trace.pure and (readers := trace.readers_of(target)):
        trace.compute(readers, "the function's Python may write to one of its inputs")
    is_foreign = any(_package_of(x) in gate.FOREIGN - {"dask"} for x in type(target).__mro__)
    return handover.expose(operand) if is_foreign and is_lazy(operand) else operand


def _special(holder: Any, name: str) -> Any:
    """Bound, and found on the class alone, as Python finds it."""
    kind = type(holder)
    member: Any = next((vars(x)[name] for x in kind.__mro__ if name in vars(x)), None)
    return member.__get__(holder, kind) if hasattr(type(member), "__get__") else member


class Gated:
    """Stands for an object that is assigned to, or that a `with` statement enters."""

    def __init__(self, holder: Any) -> None:
        vars(self)["holder"] = holder

    def __setitem__(self, key: Any, item: Any) -> None:
        _tracer.call(operator.setitem, self.holder, key, item)

    def __setattr__(self, name: str, item: Any) -> None:
        _tracer.set_attribute(item, self.holder, name)

    def __delattr__(self, name: str) -> None:
        _tracer.call(delattr, self.holder, name)

    def _through_the_gate(self, name: str) -> Any:
        return functools.partial(_tracer.call, _special(self.holder, name))

    # As properties, so that no frame of this module comes between.
    holder: Any
    __enter__ = property(lambda self: self._through_the_gate("__enter__"))
    __exit__ = property(lambda self: self._through_the_gate("__exit__"))


def manager(item: Any) -> Any:
    is_one = all(hasattr(type(item), name) for name in ("__enter__", "__exit__"))
    return Gated(item) if is_one else item


def _may_be_traced(trace: Trace, item: Any) -> bool:
    """PyTorch's tensors are taken as arrays only beside one that is an argument."""
    if providers.is_instance(item, "torch", "Tensor"):
        return trace.has_torch and not item.requires_grad
    return is_array(item)


def target(trace: Trace, holder: Any) -> Any:
    """What takes the write `holder[key] = item`."""
    if type(holder) is collections.deque:
        return holder
    is_traced = _may_be_traced(trace, holder) and not trace.pure
    return trace.adopt(holder) if is_traced else Gated(holder)


def look_up(trace: Trace, table: Any, key: Any) -> Any:
    if _may_be_traced(trace, table):
        return trace.borrow(table)[key]
    return _tracer.hand_over(operator.getitem, None, table, key)


class Turns(Iterator[Any]):
    """Stands for an iterator that may fill one array again for each turn."""

    def __init__(self, trace: Trace, items: Any) -> None:
        trace.compute_all(_WHY)
        self._trace, self._items = trace, iter(items)

    def __next__(self) -> Any:
        self._trace.compute_all("the loop's iterator may write to one of its inputs")
        return next(self._items)

    def __getattr__(self, name: str) -> Any:
        """`send`, `throw` and `close`, for `yield from`."""
        return functools.partial(_tracer.call, getattr(self._items, name))
