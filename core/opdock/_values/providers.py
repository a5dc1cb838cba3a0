"""What tensors need from the layers above: devices, and the kinds of array that have an adapter.

Importing opdock fills both in.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import attrs


class Devices(Protocol):
    """As in _backends/devices.py."""

    def find(self, device: Any) -> Any: ...
    def session_for(self, device: Any) -> Any: ...
    def synchronize(self, device: Any) -> None: ...


@attrs.frozen
class ArrayKind:
    """A class of arrays whose calls an adapter serves."""

    module: str
    name: str
    adapter: Callable[[], Any]
    """Imports the adapter. Its `run(engine_for, bound)` serves a call whose arguments are `bound`
    by name; `engine_for(bound)` validates such arguments and gives their Engine. Its `hold(array)`
    gives what a Tensor of such an array keeps. If that is the array itself, the adapter also has
    `reshape(array, shape)` and `view(array, dtype)`. For what fusion needs of an adapter, see
    _fusion/running.py and _fusion/lazy.py."""


devices: Devices
array_kinds: list[ArrayKind] = []
"""In a call with several kinds, the first decides."""


class TracedBase:
    """A value inside a fused function. Its `_trace` records the calls of operators."""

    __slots__ = ()
    _trace: Any


def trace_among(args: Iterable[Any], keywords: Mapping[str, Any]) -> Any:
    for value in (*args, *keywords.values()) if keywords else args:
        if isinstance(value, TracedBase):
            return value._trace
        if type(value) is tuple and (trace := trace_among(value, {})):
            return trace
    return None


def is_instance(value: Any, module: str, name: str) -> bool:
    """isinstance, without importing a library that the program has not."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(value, kind)


def adapter_for(values: Iterable[Any]) -> Any:
    """The adapter that these values need, or None."""
    classes = set(map(type, values))
    for kind in array_kinds:
        base = getattr(sys.modules.get(kind.module), kind.name, None)
        if base is not None and any(issubclass(each, base) for each in classes):
            return kind.adapter()
    return None
