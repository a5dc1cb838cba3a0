"""From the words of `--set` to an operator's attributes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import typer

from opdock._base.errors import ValidationError, errors_about, suggest
from opdock._declare.operator import Operator
from opdock._values.info import Quant
from . import literals


def read_attributes(operator: Operator, assignments: Iterable[str] | None) -> dict[str, Any]:
    known = {attribute.name: attribute for attribute in operator.attributes}
    found: dict[str, Any] = {}
    for assignment in assignments or ():
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            message = f"expected NAME=VALUE, but got {assignment!r}."
            raise typer.BadParameter(message, param_hint="--set")
        if name in found:
            raise typer.BadParameter(f"{name!r} is set twice.", param_hint="--set")
        if name not in known:
            hint = suggest(name, known)
            raise ValidationError(f"{operator.name} has no attribute {name!r}. {hint}")
        read = _read_quant if name == "out_quant" else _read_value
        with errors_about(name):
            found[name] = text if text in known[name].choices else read(text)
    return found


def _read_quant(text: str) -> Quant | None:
    """SCALE or SCALE,ZERO_POINT, or as a result's heading shows it."""
    value = _read_value(text.removeprefix("od.").removeprefix("Quant"))
    parts = value if isinstance(value, tuple) else (value,)
    if isinstance(value, str) or len(parts) not in (1, 2):
        raise ValidationError(f"expected SCALE,ZERO_POINT such as 0.5,10, but got {text!r}.")
    return None if value is None else Quant(*parts)


def _read_value(text: str) -> Any:
    if quoted := re.fullmatch(r"""(["'])(.*)\1""", text, re.DOTALL):
        return quoted[2]
    try:
        return _frozen(literals.parse(text))
    except ValueError:
        return text


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
