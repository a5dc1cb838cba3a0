"""Operators: their operands, attributes, output and reference."""

from __future__ import annotations

import inspect
import keyword
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, Literal

import attrs
import numpy as np

from .._base.errors import PluginError, ValidationError, suggest
from .._values import dtypes as _dtypes
from .._values.info import Shape, TensorInfo
from .call import Call
from .laws import Law, Merged, Ordered
from .samples import Sample, Values
from .signature import Signature
from .tolerance import Tolerances, as_tolerances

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


def _as_fixed_type(dtype: _dtypes.DTypeLike | None) -> str | None:
    return None if dtype is None else _dtypes.canonical(dtype)


@attrs.frozen
class Operand:
    """An input. Values share the call's type; indices have any integer type, and may be a tuple."""

    name: str
    role: Literal["value", "index"] = "value"
    optional: bool = False
    """Whether None is accepted for it."""
    in_place: bool = False
    """Whether kernels cope with `out` being this very view. Other overlapping inputs are copied."""
    dtype: str | None = attrs.field(default=None, converter=_as_fixed_type, kw_only=True)
    """A type of its own, whatever the call's."""

    def __attrs_post_init__(self) -> None:
        if self.role not in ("value", "index"):
            raise _BadDeclarationError(
                f'the role of {self.name} is "value" or "index", but got {self.role!r}. A mask is '
                'a value with dtype="bool".'
            )
        if self.dtype and (self.role == "index" or self.dtype in _dtypes.QUANTIZED):
            raise _BadDeclarationError(
                f"{self.name} cannot have dtype={self.dtype!r}: only a value can have a type of "
                "its own, and not a quantized one."
            )


class _BadDeclarationError(PluginError, ValueError):
    pass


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
    positional: bool = attrs.field(default=False, kw_only=True)
    """Whether it may follow the inputs without its name."""
    added: bool = attrs.field(default=False, kw_only=True)
    """Set this if the operator was released without it. A kernel that does not list it among its
    `attributes` never sees it, and serves only its default."""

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
            # In a short word one letter is another meaning: "sum" is not "sub". And a slip seldom
            # changes the first letter: "round" is not "trunc".
            start = f"did you mean '{str(value)[:1]}".lower()
            near = isinstance(value, str) and hint.lower().startswith(start)
            hint = f" {hint}" if near and (len(value) > 3 or value.lower() in self.choices) else ""
            raise ValidationError(f"{self.name} is one of {options}, but got {value!r}.{hint}")
        return value


def as_operands(inputs: Iterable[Operand | str]) -> tuple[Operand, ...]:
    return tuple(item if isinstance(item, Operand) else Operand(item) for item in inputs)


def _as_attributes(attributes: Iterable[Attribute]) -> tuple[Attribute, ...]:
    return tuple(attributes)


@attrs.frozen(eq=False, repr=False)
class Operator:
    """What an operator takes and returns, whichever kernel runs it."""

    name: str
    inputs: tuple[Operand, ...] = attrs.field(converter=as_operands, kw_only=True)
    dtypes: tuple[str, ...] = attrs.field(converter=as_dtypes, kw_only=True)
    reference: Callable[..., Any] = attrs.field(kw_only=True)
    """reference(*inputs, **attributes) on NumPy arrays, or on Tensors if they are quantized. It is
    the operator's definition, and its `numpy` kernel."""
    infer: Callable[[Call], TensorInfo | tuple[TensorInfo, ...]] | None = attrs.field(
        default=None, kw_only=True
    )
    """Describes the output or several, or raises ValidationError. None for a host result."""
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
    tolerance: Tolerances = attrs.field(default=0.0, converter=as_tolerances, kw_only=True)
    """How far kernels may be from the reference: Ulps(n), or a number that is relative above 1 and
    absolute below, or a mapping from types to those. 0 is exact."""
    doc: str = attrs.field(default="", kw_only=True)
    plugin: str = attrs.field(default="", kw_only=True)
    """Filled in by the registry."""

    gives_scalars: ClassVar[bool] = False
    """Whether a result on the host with no axes is a NumPy scalar."""

    def __attrs_post_init__(self) -> None:
        check_name(self.name, "an operator")
        names = [part.name for part in self.inputs] + [part.name for part in self.attributes]
        for name in names:
            check_name(name, f"a parameter of {self.name}")
            if name in _RESERVED or names.count(name) > 1:
                raise PluginError(f"{self.name}: the parameter name {name!r} is taken.")
        if all(each.role != "value" or each.optional or each.dtype for each in self.inputs):
            raise PluginError(
                f"{self.name} needs a value input that is not optional and has the call's type."
            )
        if any(each.added and each.default is inspect.Parameter.empty for each in self.attributes):
            raise PluginError(f"{self.name}: an added attribute needs a default.")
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

    @property
    def out_has_call_type(self) -> bool:
        """Whether numbers and lists may take their type from `out`."""
        return True

    def signatures(self, dtype: str) -> tuple[Signature, ...]:
        """All that a source may be compiled for when the call has this type."""
        return (Signature(dtype, dtype),)

    def signature(self, call: Call) -> Signature:
        first, *others = self.signatures(call.dtype)
        wanted = call.out and call.out.dtype, call._result
        return next((each for each in others if (each.out, each.result or 0) == wanted), first)

    def sample_calls(self, dtype: str, shape: Shape) -> Iterator[Sample]:
        """`samples`, or else inputs of that shape with each attribute's choices and examples."""
        samples = self.samples(dtype, shape) if self.samples else self._default_samples(shape)
        return (self.completed(sample, dtype) for sample in samples)

    def _default_samples(self, shape: Shape) -> Iterator[Sample]:
        inputs = [Values(shape)] * len(self.inputs)
        required = (each for each in self.attributes if each.default is inspect.Parameter.empty)
        needed = {
            each.name: values[0] for each in required if (values := each.choices + each.examples)
        }
        yield Sample(*inputs, **needed)
        for attribute in self.attributes:
            for choice in (*attribute.choices, *attribute.examples):
                if choice != attribute.default:
                    yield Sample(*inputs, **{**needed, attribute.name: choice})

    def completed(self, sample: Sample, dtype: str) -> Sample:
        """With what the declaration says, and a sample need not repeat."""
        inputs = [
            attrs.evolve(each, dtype=operand.dtype)
            if operand.dtype and isinstance(each, Values)
            else each
            for operand, each in zip(self.inputs, sample.inputs, strict=False)
        ]
        return Sample(*inputs, *sample.inputs[len(inputs) :], **sample.attributes)

    def unknown_attribute(self, call: Call, known: Iterable[str]) -> str | None:
        """An added attribute that the call uses, and that is not among the `known` ones."""
        for each in self.attributes:
            if each.added and each.name not in known and call[each.name] != each.default:
                return each.name
        return None

    def __repr__(self) -> str:
        return f"<Operator {self.name} of plugin {self.plugin}: {', '.join(self.dtypes)}>"
