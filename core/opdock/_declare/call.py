"""The description of one call, which is all that validation and selection see."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from types import MappingProxyType
from typing import Any

import attrs

from .._values.device import Device
from .._values.info import Shape, TensorInfo

MAX_RESULTS = 8


def _read_only(mapping: Mapping[str, Any]) -> Mapping[str, Any]:
    return mapping if type(mapping) is MappingProxyType else MappingProxyType(dict(mapping))


@attrs.frozen(eq=False)
class Call:
    """One call of an operator, without its data. `call[name]` gives an input or an attribute."""

    op: str
    dtype: str
    """The canonical type of the value operands."""
    inputs: Mapping[str, Any] = attrs.field(converter=_read_only)
    """A TensorInfo each; None for an absent input, and a tuple for a tuple of indices."""
    attributes: Mapping[str, Any] = attrs.field(converter=_read_only)
    device: Device
    out: TensorInfo | None = None
    """While the operator infers it, the caller's `out` if any. None for a result on the host."""
    shape: Shape = ()
    """The shape of the window. Not known yet while the operator infers."""
    outs: tuple[TensorInfo, ...] = ()
    """Each result, if there are several. `out` is then the first."""
    _result: int = 0
    """Which of an Elementwise operator's several results `out` is."""

    @property
    def _operands(self) -> dict[str, Any]:
        """The inputs, and then "out", which is a tuple if there are several."""
        return {**self.inputs, "out": self.outs or self.out}

    @property
    def _results(self) -> tuple[TensorInfo, ...]:
        return self.outs or ((self.out,) if self.out else ())

    def _only(self, result: int) -> Call:
        return attrs.evolve(self, out=self.outs[result], outs=(), result=result)

    def __getitem__(self, name: str) -> Any:
        return self.inputs[name] if name in self.inputs else self.attributes[name]


def items_of(operands: Iterable[Any]) -> list[Any]:
    """In the order that kernels take them: a tuple of indices gives one for each item."""
    return [item for each in operands for item in (each if isinstance(each, tuple) else (each,))]


def flatten(inputs: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """As `items_of`, each with its name."""
    return ((name, item) for name, operand in inputs.items() for item in items_of([operand]))


def grouped_like(models: Iterable[Any], items: Iterable[Any]) -> list[Any]:
    """The reverse of `items_of(models)`."""
    rest = iter(items)
    return [
        tuple(next(rest) for _ in each) if isinstance(each, tuple) else next(rest)
        for each in models
    ]


def map_items(inputs: Mapping[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    """With each input, or each item of a tuple of indices, changed."""
    return {
        name: tuple(map(change, each)) if isinstance(each, tuple) else change(each)
        for name, each in inputs.items()
    }


def regroup(call: Call, operands: Iterable[Any]) -> dict[str, Any]:
    """The reverse of `flatten(call.inputs)`."""
    return dict(zip(call.inputs, grouped_like(call.inputs.values(), operands), strict=True))
