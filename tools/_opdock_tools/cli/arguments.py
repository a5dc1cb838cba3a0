"""From the words after `opdock run OP` to the operator's inputs."""

from __future__ import annotations

import re
from typing import Any

import typer

from opdock._base.errors import ValidationError, errors_about
from opdock._declare.operator import Operand, Operator
from opdock._plans.operands import Argument, gather
from opdock._values import dtypes
from opdock._values.literals import is_literal, literal_array
from opdock._values.tensor import Tensor
from .. import advice, files
from . import literals


def split(operator: Operator, words: list[str]) -> tuple[dict[str, str], list[str]]:
    """The inputs' words by name, and the positional attributes after them as NAME=VALUE."""
    required = [place for place, each in enumerate(operator.inputs) if not each.optional]
    positional = [each.name for each in operator.attributes if each.positional]
    if not required[-1] < len(words) <= len(operator.inputs) + len(positional):
        names = [f"{each.name}{'|None' * each.optional}" for each in operator.inputs]
        names += [f"[{name}]" for name in positional]
        raise typer.BadParameter(
            f"{operator.name} takes the inputs {' '.join(names)}, but got {len(words)}.",
            param_hint="INPUT",
        )
    # The parser puts a space before a word that looks like a negative number.
    words = [word.strip() if word.startswith(" -") else word for word in words]
    rest = zip(positional, words[len(operator.inputs) :], strict=False)
    named = {each.name: word for each, word in zip(operator.inputs, words, strict=False)}
    return named, [f"{name}={word}" for name, word in rest]


def read_inputs(operator: Operator, words: dict[str, str]) -> dict[str, Any]:
    return {
        each.name: _read_input(each, words[each.name])
        for each in operator.inputs
        if each.name in words
    }


def value_names(operator: Operator, inputs: dict[str, Any]) -> list[str]:
    """Of the inputs that are given and share the call's type."""
    names = (each.name for each in operator.inputs if each.role == "value" and not each.dtype)
    return [name for name in names if inputs.get(name) is not None]


def with_type(operator: Operator, inputs: dict[str, Any], dtype: str | None) -> list[Any]:
    """With a `dtype`, numbers that are typed in place take it, and files must have it."""
    values, typed = value_names(operator, inputs), dict(inputs)
    if dtype is None and all(is_literal(inputs[name]) for name in values):
        dtype = _stand_in_type(operator, inputs)
    if dtype is not None:
        row = dtypes.TABLE[dtypes.canonical(dtype)]
        for name in values:
            with errors_about(name):
                typed[name] = _as_type(name, inputs[name], row)
    return list(typed.values())


def with_signed_zeros(
    operator: Operator, words: dict[str, str], inputs: dict[str, Any], operands: list[Any]
) -> list[Any]:
    """Numbers that turn out to be floats are read again, as -0 was taken for an integer."""
    typed = dict(zip(inputs, operands, strict=True))
    for name, given in gather(operator, typed).inputs.items():
        floats = isinstance(given, Argument) and given.info.dtype in dtypes.ALL_FLOATS
        if floats and is_literal(inputs[name]):
            typed[name] = literals.parse(words[name], literals.signed_scalar)
    return list(typed.values())


def _stand_in_type(operator: Operator, inputs: dict[str, Any]) -> str | None:
    """The operator's widest type, if it does not take the one that NumPy gives typed numbers."""
    with errors_about(operator.name):
        if gather(operator, inputs).dtype in operator.dtypes:
            return None
    widest_first = reversed(("bool", *dtypes.INTEGERS, *dtypes.FLOATS))
    return next((name for name in widest_first if name in operator.dtypes), None)


def _as_type(name: str, value: Any, dtype: dtypes.DType) -> Any:
    if not is_literal(value):
        if (actual := Tensor(value).info.dtype) == dtype.name:
            return value
        fault = f"the file holds {actual}, and --dtype {dtype.name} casts no files"
    elif dtype.quantized:
        fault = f"{dtype.name} needs a quantization, which only an .npz file keeps"
    else:
        return literal_array(value, dtype.storage)
    raise ValidationError(f"{fault}. Use {advice.cast(name, dtype.name)}.")


def _number_or_file(word: str) -> Any:
    try:
        return literals.scalar(word)
    except ValueError:
        return files.read(word)


def _read_input(operand: Operand, word: str) -> Any:
    text = word.strip()
    try:
        value = literals.parse(text)
    except ValueError as error:
        if files.exists(word):
            return files.read(word)
        if operand.role == "index" and re.fullmatch(r"\([^()]*\.[a-zA-Z][^()]*\)", text):
            return _read_tuple(text)
        if re.fullmatch(r"[][(),\s\d.eE+-]*|[\[(].*", text):
            raise ValidationError(
                f"{operand.name}: {text[:60]!r} is neither a file nor numbers: {error}."
            ) from None
        return files.read(word)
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
