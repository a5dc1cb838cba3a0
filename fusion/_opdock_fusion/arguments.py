"""Finding the arrays among a fused call's arguments and results, and where they live."""

from __future__ import annotations

import gc
import itertools
import types
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from opdock._base.errors import ValidationError, errors_about
from opdock._base.trees import CONTAINERS, find_within
from opdock._plans import describe
from opdock._plans.operands import require_same_out, session_among, take, take_out
from opdock._values import devices, providers, watched
from opdock._values.backend import Resident, Session
from opdock._values.device import Device, DeviceLike
from opdock._values.info import TensorInfo
from opdock._values.overlap import clashes
from opdock._values.tensor import Tensor
from . import refusals
from .steps import Kind, kind_for, kind_of
from .trace import Trace, Value

_PLAIN = frozenset({int, float, bool, str, type(None), tuple, list, dict})
_ON_HOST = frozenset({np.ndarray, type(None)})
_OPAQUE = (type, types.ModuleType, types.FrameType, np.ndarray, np.generic, Tensor, Value)
# A result may lead to all of the program's objects, and the search runs on every call.
_MAX_SEARCHED = 1000
_PROTOCOLS = ("__array__", "__dlpack__", "__array_interface__")


def is_array(value: Any) -> bool:
    kind = type(value)
    if kind is np.ndarray or kind is Tensor:
        return True
    if kind in _PLAIN or isinstance(value, np.generic | type):
        return False
    known = kind is TensorInfo or providers.adapter_for([value])
    return bool(known) or any(hasattr(kind, name) for name in _PROTOCOLS)


class Copies(list[tuple[Any, list[Any]]]):
    """The lists and dicts that a function gets in place of the caller's, with their contents."""

    def note(self, copy: Any) -> None:
        if not isinstance(copy, tuple):
            self.append((copy, _contents(copy)))


def _contents(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else [*container]


def require_unchanged(copies: Copies) -> None:
    for copy, before in copies:
        if list(map(id, _contents(copy))) != list(map(id, before)):
            kind = "dict" if isinstance(copy, dict) else "list"
            raise ValidationError(refusals.WRITE_TO_CONTAINER.format(kind))


def require_no_hidden_result(returned: Any, trace: Trace) -> None:
    """Searches the objects that pass through, nearest first, for this call's traced values."""
    for holder in find_within(returned, _may_hold):
        found, seen = [holder], {id(holder)}
        for each in itertools.islice(found, _MAX_SEARCHED):
            if isinstance(each, Value) and each._trace is trace:
                raise ValidationError(refusals.HIDDEN_RESULT.format(type(holder).__name__))
            if isinstance(each, types.FunctionType):  # but not its globals
                held = [each.__closure__, each.__defaults__]
            else:
                held = [] if isinstance(each, _OPAQUE) else gc.get_referents(each)
            fresh = {id(x): x for x in held[:_MAX_SEARCHED] if id(x) not in seen}
            seen.update(fresh)
            found += fresh.values()


def _may_hold(value: Any) -> bool:
    return type(value) not in _PLAIN and not isinstance(value, _OPAQUE + CONTAINERS)


def described(value: Any) -> tuple[Kind, Any]:
    """An array's kind, and what a trace keeps of it: on the host, a NumPy array."""
    if type(value) is np.ndarray:
        return kind_of(value.shape, value.dtype), value
    if type(value) is Tensor and isinstance(data := value._data, np.ndarray | Resident):
        return kind_of(data.shape, data.dtype, value._quant), value
    if isinstance(value, np.matrix):
        raise ValidationError("* and ** of an np.matrix cannot be fused. Pass np.asarray of it.")
    given = take(value)
    return kind_for(given.info), given.array if type(given.array) is np.ndarray else value


class Placement(NamedTuple):
    device: Device
    session: Session | None
    """Where the operands on a device live, if there are any."""
    adapter: Any


def placement(values: Sequence[Any], asked: DeviceLike | None) -> Placement:
    """By the rules of an operator's call."""
    if asked is None and set(map(type, values)) <= _ON_HOST:
        return Placement(devices.host(), None, None)
    data = [each._data if type(each) is Tensor else each for each in values]
    if adapter := providers.adapter_for(data):
        return Placement(adapter.device_of(values, asked), None, adapter)
    session = session_among(data)
    return Placement(describe.choose_device(session, asked), session, None)


def listed_outs(out: Any, count: int) -> list[Any]:
    outs = list(out) if isinstance(out, tuple) else [out]
    if len(outs) != count:
        raise ValidationError(
            f"the function returns {count} arrays, but out has {len(outs)}. Pass a tuple with an "
            "array or None for each."
        )
    return outs


def writable_arrays(outs: Sequence[Any], kinds: Sequence[Kind]) -> list[Any]:
    """Each `out` as an array, if it can take its result."""
    found: list[Any] = []
    for out, kind in zip(outs, kinds, strict=True):
        if out is None:
            found.append(None)
            continue
        with errors_about("out"):
            given = take_out(out)
            if given.array is None:
                raise ValidationError("it has no memory to write to. Pass an array.")
        require_same_out(given.info, kind.info)
        found.append(given.array)
    for one, other in itertools.combinations([each for each in found if each is not None], 2):
        if clashes(one, other, False):
            raise ValidationError("two arrays of out overlap. Give each result its own.")
    return [watched.for_writing(x) for x in found]
