"""What the core is given by the layers around it, which it never imports.

Importing opdock fills these in; see _wiring.py.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, ParamSpec, Protocol, TypeVar

import attrs

from .dtypes import Array

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class FloatMode(Protocol):
    def __call__(
        self,
        function: Callable[Arguments, Result],
        /,
        *args: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Result:
        """Call with round-to-nearest and denormals, and then restore the caller's mode."""


class Foreign(Protocol):
    """For other libraries' arrays on the host."""

    def host_array(self, value: Any, writable: bool) -> Array:
        """A NumPy view of anything that offers DLPack, a buffer or `__array__`."""

    def check_meaning(self, value: Any) -> None:
        """Refuse a value whose bare numbers would be wrong, and warn if they may mislead."""

    def check_alike(
        self,
        operands: Mapping[str, Sequence[Any]],
        unitless: Collection[str] = (),
        addressed: str | None = None,
    ) -> None:
        """Refuse operands, each given as its items, whose units, axes or labels differ. They
        broadcast, unless the first is `addressed` by the others."""

    def export(self, data: Any, options: Mapping[str, Any]) -> Any:
        """What `__dlpack__(**options)` returns for a Tensor of this data."""


class Lock(Protocol):
    """The plugins that a deployment was tested with. Both methods raise PluginError."""

    def verify(self, candidates: Sequence[Any]) -> Mapping[Any, str]:
        """Before any is imported. Gives those that it does not list, each with that reason."""

    def require_loaded(self, outcomes: Mapping[Any, Any]) -> None: ...


@attrs.frozen
class ArrayKind:
    """A class of arrays whose calls an adapter serves."""

    module: str
    name: str
    adapter: Callable[[], Any]
    """Imports the adapter. Its `run(engine_for, bound)` serves a call whose arguments are `bound`
    by name; `engine_for(bound)` validates such arguments and gives their Engine. Its `hold(array)`
    gives what a Tensor of such an array keeps. If that is the array itself, the adapter also has
    `reshape(array, shape)` and `view(array, dtype)`."""


class TracedBase:
    """A value inside a fused function. It takes over the operators' calls that it is part of."""

    __slots__ = ()
    _call_operator: Callable[..., Any]


backends: Mapping[str, Any]
"""Each Backend by its name. The first has the host's processor."""
reference_kernel: Callable[[Any], Any]
"""Makes an Operator's reference its Kernel of last resort."""
in_default_float_mode: FloatMode
number_as_array: Callable[[Any, Any], Any]
"""Gives a 0-d array of a dtype, or None for a number that does not fit."""
new_dispatcher: Callable[[Callable[..., Any], int], Any]
"""Makes a Dispatcher from its `resolve` and the size of its cache; see _plans/route.py."""
read_profile: Callable[[Any], list[Any]]
"""The Devices that the file at a path describes."""
read_tuning: Callable[[], Callable[[Any, Any], int | None]]
"""Gives what finds the tuner's number for a Kernel and a Call."""
read_lock: Callable[[Any], Lock]
usable_memory: Callable[[], int]
document: Callable[[Any, Any], None]
"""Gives the function of an Operator its signature and its docstring."""
advice: Any
"""Words the remedies for operands of the wrong type, which name bundled operators."""
queries: Callable[[], Any]
"""Imports what reads the arguments of `which`, `explain` and `using`, and prints the answers."""
logs: list[Any] = []
"""Those of the open `od.record` blocks. While there are any, the extensions take no short cut."""
recorded: Callable[..., Any]
"""recorded(steps, function, *arguments) calls it, and logs each step: (Engine, line or None)."""
fuse: Callable[..., Any]
foreign: Callable[[], Foreign]
array_kinds: list[ArrayKind] = []
"""In a call with several kinds, the first decides."""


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
