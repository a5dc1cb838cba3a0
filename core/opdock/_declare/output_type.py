"""An output whose type is not the call's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

import attrs

from .._base.errors import PluginError, ValidationError
from .._values import dtypes
from .._values.dtypes import DTypeLike
from .operator import Attribute, Operator, as_dtypes

OutputTypeLike: TypeAlias = DTypeLike | Mapping[Any, DTypeLike] | Attribute | None


@attrs.frozen
class OutputType:
    """By the call's type, or by the value of an attribute. With neither it is the call's type."""

    by_input: Mapping[str, str] = attrs.field(factory=dict)
    attribute: Attribute | None = None

    def choices(self, dtype: str) -> tuple[str, ...]:
        return self.attribute.choices if self.attribute else (self.by_input.get(dtype, dtype),)

    def of(self, dtype: str, attributes: Mapping[str, Any]) -> str:
        if self.attribute is None:
            return self.by_input.get(dtype, dtype)
        if (chosen := attributes.get(self.attribute.name, self.attribute.default)) is None:
            choices = self.attribute.choices
            plain = (each for each in ("float32", *choices) if each not in dtypes.QUANTIZED)
            example = next((each for each in plain if each in choices), choices[0])
            raise ValidationError(
                f"the result's type is missing. Pass {self.attribute.name}="
                f'"{example}" or another type, or an array as out.'
            )
        return dtypes.canonical(chosen)


def settle(operator: Operator, given: OutputTypeLike) -> OutputType:
    """Read `out_dtype`, while the operator is made. An attribute takes any spelling from now on."""
    others = {each.name: each for each in operator.attributes}
    given = others.get(given, given) if isinstance(given, str) else given
    if given is None:
        return OutputType()
    if isinstance(given, Mapping):
        return OutputType({dtypes.canonical(k): dtypes.canonical(v) for k, v in given.items()})
    if not isinstance(given, Attribute):
        return OutputType(dict.fromkeys(operator.dtypes, dtypes.canonical(given)))
    if not given.choices:
        raise PluginError(
            f"{operator.name}: the attribute {given.name} gives the output's type, so it needs "
            "choices. A kernel is compiled for each."
        )
    attribute = attrs.evolve(
        given,
        choices=as_dtypes(given.choices),
        convert=dtypes.canonical,
        from_out=lambda out: out.dtype,
    )
    first = {} if given.name in others else {given.name: attribute}
    attributes = {**first, **others, given.name: attribute}
    object.__setattr__(operator, "attributes", tuple(attributes.values()))
    return OutputType(attribute=attribute)
