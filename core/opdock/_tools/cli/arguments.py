"""From the words after `opdock run OP` to the operator's inputs and attributes."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

import typer

from ..._base.errors import ValidationError, errors_about, suggest
from ..._declare.operator import Operand, Operator
from ..._plans.operands import gather
from ..._values import dtypes
from ..._values.literals import is_literal, literal_array
from .. import files
from . import literals


def read_inputs(operator: Operator, words: list[str], dtype: str | None) -> list[Any]:
    """With a `dtype`, numbers that are typed in place take it, and files must have it."""
    required = [place for place, each in enumerate(operator.inputs) if not each.optional]
    if not required[-1] < len(words) <= len(operator.inputs):
        names = " ".join(f"{each.name}{'|None' * each.optional}" for each in operator.inputs)
        raise typer.BadParameter(
            f"{operator.name} takes the inputs {names}, but got {len(words)}.", param_hint="INPUT"
        )
    pairs = list(zip(operator.inputs, words, strict=False))
    inputs = {operand.name: _read_input(operand, word) for operand, word in pairs}
    values = [each.name for each, _ in pairs if each.role == "value"]
    values = [name for name in values if inputs[name] is not None]
    if dtype is None and all(is_literal(inputs[name]) for name in values):
        dtype = _stand_in_type(operator, inputs)
    if dtype is not None:
        for name in values:
            with errors_about(name):
                inputs[name] = _as_type(inputs[name], dtypes.TABLE[dtypes.canonical(dtype)])
    return list(inputs.values())


def _stand_in_type(operator: Operator, inputs: dict[str, Any]) -> str | None:
    """The operator's widest type, if it does not take the one that NumPy gives typed numbers."""
    with errors_about(operator.name):
        if gather(operator, inputs).dtype in operator.dtypes:
            return None
    widest_first = reversed(("bool", *dtypes.INTEGERS, *dtypes.FLOATS))
    return next((name for name in widest_first if name in operator.dtypes), None)


def _as_type(value: Any, dtype: dtypes.DType) -> Any:
    if dtype.quantized:
        raise ValidationError(f"{dtype.name} needs a quantization, which only Python can give.")
    if is_literal(value):
        return literal_array(value, dtype.storage)
    if (actual := dtypes.name_of(value.dtype)) != dtype.name:
        raise ValidationError(f"the file holds {actual}, and --dtype {dtype.name} casts no files.")
    return value


def _number_or_file(word: str) -> Any:
    try:
        return literals.scalar(word)
    except ValueError:
        return files.read(Path(word))


def _read_input(operand: Operand, word: str) -> Any:
    text = word.strip()
    word = text if text.startswith("-") else word  # the parser puts a space before such a word
    try:
        value = literals.parse(text)
    except ValueError as error:
        if os.path.lexists(word):
            return files.read(Path(word))
        if operand.role == "index" and re.fullmatch(r"\([^()]*\.[a-zA-Z][^()]*\)", text):
            return _read_tuple(text)
        if re.fullmatch(r"[][(),\s\d.eE+-]*|[\[(].*", text):
            raise ValidationError(
                f"{operand.name}: {text[:60]!r} is neither a file nor numbers: {error}."
            ) from None
        return files.read(Path(word))
    nested = isinstance(value, list) and any(isinstance(item, list | tuple) for item in value)
    if operand.role == "index" and nested and not _is_enclosed(text):
        raise ValidationError(
            f"{operand.name}: {text[:60]} is ambiguous. Put [ ] around it for a list of points, "
            "or ( ) for one list per axis."
        )
    return value


def _is_enclosed(text: str) -> bool:
    return len(literals.parse(f"[{text}]")) == 1


def _read_tuple(text: str) -> Any:
    try:
        return literals.parse(text, _number_or_file)
    except ValidationError:
        raise
    except ValueError as error:
        raise ValidationError(f"cannot read the indices {text[:60]}: {error}.") from None


def read_attributes(operator: Operator, assignments: list[str]) -> dict[str, Any]:
    known = {attribute.name: attribute for attribute in operator.attributes}
    found: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            message = f"expected NAME=VALUE, but got {assignment!r}."
            raise typer.BadParameter(message, param_hint="--set")
        if name in found:
            raise typer.BadParameter(f"{name!r} is set twice.", param_hint="--set")
        if name not in known:
            hint = suggest(name, known)
            raise ValidationError(f"{operator.name} has no attribute {name!r}. {hint}")
        found[name] = text if text in known[name].choices else _read_value(text)
    return found


def _read_value(text: str) -> Any:
    if quoted := re.fullmatch(r"""(["'])(.*)\1""", text, re.DOTALL):
        return quoted[2]
    try:
        return _frozen(literals.parse(text))
    except ValueError:
        return text


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list | tuple) else value
