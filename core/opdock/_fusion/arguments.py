"""Finding the arrays among a fused call's arguments and results, and where they live."""

from __future__ import annotations

import gc
import itertools
import operator
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._backends import devices
from .._backends.native import processor
from .._base.errors import ValidationError, errors_about
from .._plans import describe
from .._plans.execute import clashes
from .._plans.operands import session_among, take, take_out
from .._values import providers, pytorch
from .._values.device import Device, DeviceLike
from .._values.device_array import DeviceArray, Session
from .._values.info import TensorInfo
from .._values.tensor import Tensor
from . import refusals
from .steps import Kind, kind_for, kind_of
from .trace import Trace, Value

_PLAIN = frozenset({int, float, bool, str, type(None), tuple, list, dict})
_ON_HOST = frozenset({np.ndarray, type(None)})
_OWN = _ON_HOST | {DeviceArray}
_SEQUENCES = (tuple, list)
_CONTAINERS = (tuple, list, dict)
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


def find_within(value: Any, wanted: Callable[[Any], bool]) -> list[Any]:
    """In the order of `map_within`."""
    found = []
    for item in (
        value.values()
        if isinstance(value, dict)
        else value
        if isinstance(value, _SEQUENCES)
        else [value]
    ):
        if wanted(item):
            found.append(item)
        elif isinstance(item, _CONTAINERS):
            found += find_within(item, wanted)
    return found


def map_within(
    value: Any,
    wanted: Callable[[Any], bool],
    change: Callable[[Any], Any],
    copies: list[tuple[Any, list[Any]]] | None = None,
) -> Any:
    """Through tuples, lists and dicts. One with nothing that is `wanted` stays the same object.

    `copies` gets each list and dict that is made, with its contents.
    """
    if not isinstance(value, _CONTAINERS):
        return change(value) if wanted(value) else value
    old = value.values() if isinstance(value, dict) else value
    new = [map_within(each, wanted, change, copies) for each in old]
    if all(map(operator.is_, new, old)):
        return value
    copy: Any
    if isinstance(value, dict):
        copy = value.copy()
        copy.update(zip(value, new, strict=True))
    else:
        copy = value._make(new) if hasattr(value, "_make") else type(value)(new)
    if copies is not None and not isinstance(copy, tuple):
        copies.append((copy, _contents(copy)))
    return copy


def _contents(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else [*container]


def require_unchanged(copies: list[tuple[Any, list[Any]]]) -> None:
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
    return type(value) not in _PLAIN and not isinstance(value, _OPAQUE + _CONTAINERS)


def is_traced(value: Any) -> bool:
    return isinstance(value, Value)


def described(value: Any) -> tuple[Kind, Any]:
    """An array's kind, and what a trace keeps of it: on the host, a NumPy array."""
    if type(value) is np.ndarray:
        return kind_of(value.shape, value.dtype), value
    if type(value) is Tensor and type(data := value._data) in (np.ndarray, DeviceArray):
        return kind_of(data.shape, data.dtype, value._quant), value
    if isinstance(value, np.matrix):
        raise ValidationError("* and ** of an np.matrix cannot be fused. Pass np.asarray of it.")
    given = take(value)
    return kind_for(given.info), given.array if type(given.array) is np.ndarray else value


class Placement(NamedTuple):
    device: Device
    session: Session | None
    resident: bool
    """Whether some operand lives on the device."""
    adapter: Any


def placement(values: Sequence[Any], asked: DeviceLike | None) -> Placement:
    """By the rules of an operator's call."""
    if asked is None and set(map(type, values)) <= _ON_HOST:
        return Placement(processor.host(), None, False, None)
    data = [each._data if type(each) is Tensor else each for each in values]
    kinds = set(map(type, data))
    if not kinds <= _OWN and (adapter := providers.adapter_for(data)):
        return Placement(adapter.device_of(values, asked), None, False, adapter)
    session = session_among(data) if DeviceArray in kinds else None
    device = describe.choose_device(session, asked)
    if session or device.name == "cpu":
        return Placement(device, session, bool(session), None)
    return Placement(device, devices.session_of(device), False, None)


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
        if given.info != kind.info:
            raise ValidationError(
                f"out is {given.info}, but the result is {kind.info}. Make them agree."
            )
        found.append(given.array)
    for one, other in itertools.combinations([each for each in found if each is not None], 2):
        if clashes(one, other, False):
            raise ValidationError("two arrays of out overlap. Give each result its own.")
    return [pytorch.for_writing(x) if isinstance(x, np.ndarray) else x for x in found]
