"""Operators: their operands, attributes, output and reference."""

from __future__ import annotations

import inspect
import keyword
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal

import attrs
import numpy as np

from .._base.errors import PluginError, ValidationError, suggest
from .._values import dtypes as _dtypes
from .._values.info import Quant, Shape, TensorInfo, broadcast_shapes
from .call import Call
from .laws import Independent, Law, Merged, Ordered
from .samples import Sample, Values, sample_quant

MAX_ELEMENTWISE_INPUTS = 4
_RESERVED = ("out", "device", "kernel", "window")


def check_name(name: object, what: str) -> None:
    """Names become Python parameters and C symbols, so they are plain identifiers."""
    plain = isinstance(name, str) and re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name)
    if not plain or keyword.iskeyword(str(name)):
        raise PluginError(
            f"{name!r} cannot name {what}: use ASCII letters, digits and underscores, start with "
            "a letter, and avoid Python's keywords."
        )


def as_dtypes(names: Iterable[_dtypes.DTypeLike] | _dtypes.DTypeLike) -> tuple[str, ...]:
    listed = [names] if isinstance(names, str | type | np.dtype) else names
    return tuple(dict.fromkeys(map(_dtypes.canonical, listed)))


def _as_tuple(items: Iterable[Any]) -> tuple[Any, ...]:
    """Given `tuple` itself as a converter, mypy refuses every caller's argument."""
    return tuple(items)


@attrs.frozen
class Operand:
    """An input. Values share the call's type; indices have any integer type, and may be a tuple."""

    name: str
    role: Literal["value", "index"] = attrs.field(
        default="value", validator=attrs.validators.in_(("value", "index"))
    )
    optional: bool = False
    """Whether None is accepted for it."""
    in_place: bool = False
    """Whether kernels cope with `out` being this very view. Other overlapping inputs are copied."""


@attrs.frozen
class Attribute:
    """A keyword argument that is part of the plan."""

    name: str
    default: Any = inspect.Parameter.empty
    choices: tuple[Any, ...] = attrs.field(default=(), converter=_as_tuple, kw_only=True)
    examples: tuple[Any, ...] = attrs.field(default=(), converter=_as_tuple, kw_only=True)
    """Values to test with, besides the default and the choices."""
    convert: Callable[[Any], Any] | None = attrs.field(default=None, kw_only=True)
    """Returns the value in its normal, hashable form, or raises ValueError or TypeError."""
    from_out: Callable[[TensorInfo], Any] | None = attrs.field(default=None, kw_only=True)
    """Gives the value when it is None and the caller passed `out`."""

    def accept(self, value: Any, out: TensorInfo | None) -> Any:
        if value is None and self.from_out and out:
            value = self.from_out(out)
        if value is None and self.default is None:
            return None
        if self.convert:
            try:
                value = self.convert(value)
            except (TypeError, ValueError) as error:
                raise ValidationError(f"{self.name}: {error}") from None
        if self.choices and not any(
            isinstance(value, type(choice)) and value == choice for choice in self.choices
        ):
            options = ", ".join(map(repr, self.choices))
            hint = suggest(value, map(str, self.choices))
            # In a short word one letter is another meaning: "sum" is not "sub".
            near = isinstance(value, str) and hint.startswith("Did")
            hint = f" {hint}" if near and (len(value) > 3 or value.lower() in self.choices) else ""
            raise ValidationError(f"{self.name} is one of {options}, but got {value!r}.{hint}")
        return value


def _as_operands(inputs: Iterable[Operand | str]) -> tuple[Operand, ...]:
    return tuple(item if isinstance(item, Operand) else Operand(item) for item in inputs)


def _as_attributes(attributes: Iterable[Attribute]) -> tuple[Attribute, ...]:
    return tuple(attributes)


@attrs.frozen(eq=False, repr=False)
class Operator:
    """What an operator takes and returns, whichever kernel runs it."""

    name: str
    inputs: tuple[Operand, ...] = attrs.field(converter=_as_operands, kw_only=True)
    dtypes: tuple[str, ...] = attrs.field(converter=as_dtypes, kw_only=True)
    reference: Callable[..., Any] = attrs.field(kw_only=True)
    """reference(*inputs, **attributes) on NumPy arrays, or on Tensors if they are quantized. It is
    the operator's definition, and its `numpy` kernel."""
    infer: Callable[[Call], TensorInfo] | None = attrs.field(default=None, kw_only=True)
    """The output's description, or a ValidationError. Without it the result is on the host."""
    result: Callable[..., Any] | None = attrs.field(default=None, kw_only=True)
    """Builds a host result from the values that a micro-kernel gives with od_result."""
    attributes: tuple[Attribute, ...] = attrs.field(
        default=(), converter=_as_attributes, kw_only=True
    )
    law: Law = attrs.field(factory=Law, kw_only=True)
    samples: Callable[[str, Shape], Iterable[Sample]] | None = attrs.field(
        default=None, kw_only=True
    )
    """samples(dtype, shape) gives calls of about that shape; the first is the typical one."""
    tolerance: float = attrs.field(default=0.0, kw_only=True)
    """How far kernels may be from the reference: relative above 1, absolute below. 0 is exact."""
    doc: str = attrs.field(default="", kw_only=True)
    plugin: str = attrs.field(default="", kw_only=True)
    """Filled in by the registry."""

    def __attrs_post_init__(self) -> None:
        check_name(self.name, "an operator")
        names = [part.name for part in self.inputs] + [part.name for part in self.attributes]
        for name in names:
            check_name(name, f"a parameter of {self.name}")
            if name in _RESERVED or names.count(name) > 1:
                raise PluginError(f"{self.name}: the parameter name {name!r} is taken.")
        if not any(operand.role == "value" and not operand.optional for operand in self.inputs):
            raise PluginError(f"{self.name} needs a value input that is not optional.")
        if not self.dtypes or not callable(self.reference):
            raise PluginError(f"{self.name} needs dtypes and a reference function.")
        if type(self.law) is not Law and isinstance(self.law, Merged) == bool(self.infer):
            raise PluginError(
                f"{self.name}: the Merged law is for results on the host, and the others are for "
                "operators that infer a tensor."
            )
        in_place = [operand.name for operand in self.inputs if operand.in_place]
        if isinstance(self.law, Ordered) and self.law.target not in in_place:
            raise PluginError(f"{self.name}: an Ordered law's target is an in_place Operand.")

    def sample_calls(self, dtype: str, shape: Shape) -> Iterator[Sample]:
        """`samples`, or else inputs of that shape with each attribute's choices and examples."""
        if self.samples:
            yield from self.samples(dtype, shape)
            return
        inputs = [Values(shape)] * len(self.inputs)
        needed = self._sample_attributes(dtype)
        yield Sample(*inputs, **needed)
        for attribute in self.attributes:
            for choice in (*attribute.choices, *attribute.examples):
                if choice != attribute.default:
                    yield Sample(*inputs, **{**needed, attribute.name: choice})

    def _sample_attributes(self, dtype: str) -> dict[str, Any]:
        """Those that a call cannot do without."""
        required = (each for each in self.attributes if each.default is inspect.Parameter.empty)
        return {
            each.name: values[0] for each in required if (values := each.choices + each.examples)
        }

    def __repr__(self) -> str:
        return f"<Operator {self.name} of plugin {self.plugin}: {', '.join(self.dtypes)}>"


def _as_quant(quant: Any) -> Quant:
    if not isinstance(quant, Quant):
        raise TypeError(f"expected an od.Quant(scale, zero_point), but got {quant!r}.")
    return quant


_OUT_QUANT = Attribute("out_quant", None, convert=_as_quant, from_out=lambda out: out.quant)


def _infer_elementwise(call: Call) -> TensorInfo:
    shape = broadcast_shapes(*(info.shape for info in call.inputs.values()))
    if shape is None:
        shapes = " and ".join(f"{name} is {info.shape}" for name, info in call.inputs.items())
        raise ValidationError(
            f"the shapes do not broadcast: {shapes}. Counted from the last axis, extents must be "
            "equal or 1."
        )
    quant = call.attributes.get("out_quant")
    if quant is None and call.dtype in _dtypes.QUANTIZED:
        raise ValidationError(
            f"{call.dtype} inputs need the output's quantization. Pass "
            "out_quant=od.Quant(scale, zero_point), or a quantized Tensor as out."
        )
    if quant is not None and call.dtype not in _dtypes.QUANTIZED:
        raise ValidationError(
            f"the output is quantized (by out or out_quant), but the inputs are {call.dtype}. "
            "Quantize them with od.Tensor.quantize, or drop the quantization."
        )
    return TensorInfo(shape, call.dtype, quant)


def _as_elementwise_operands(inputs: Sequence[Operand | str]) -> tuple[Operand, ...]:
    operands = tuple(Operand(operand.name, in_place=True) for operand in _as_operands(inputs))
    if len(operands) > MAX_ELEMENTWISE_INPUTS:
        raise PluginError(f"an Elementwise operator has at most {MAX_ELEMENTWISE_INPUTS} inputs.")
    return operands


@attrs.frozen(eq=False, repr=False)
class Elementwise(Operator):
    """An operator whose inputs broadcast, and whose output has their type.

    If it lists a quantized type, it gains the attribute `out_quant`.
    """

    inputs: tuple[Operand, ...] = attrs.field(converter=_as_elementwise_operands, kw_only=True)
    infer: Callable[[Call], TensorInfo] | None = attrs.field(default=_infer_elementwise, init=False)
    law: Law = attrs.field(factory=Independent, init=False)

    def __attrs_post_init__(self) -> None:
        if set(self.dtypes) & set(_dtypes.QUANTIZED) and _OUT_QUANT not in self.attributes:
            object.__setattr__(self, "attributes", (*self.attributes, _OUT_QUANT))
        Operator.__attrs_post_init__(self)

    def _sample_attributes(self, dtype: str) -> dict[str, Any]:
        quant = sample_quant(dtype, len(self.inputs))
        return Operator._sample_attributes(self, dtype) | ({"out_quant": quant} if quant else {})
