"""The remedies in messages, which speak Python, as commands on the files of one `opdock run`."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from opdock._base.errors import ValidationError
from opdock._declare.operator import Operator
from opdock._values import dtypes
from opdock._values.info import TensorInfo
from opdock._values.literals import is_literal, literal_array
from opdock._values.tensor import Tensor
from .. import files
from .arguments import value_names

_WORDING = {
    r"out_quant=od\.Quant\(scale, zero_point\), or a quantized Tensor as out": (
        "--set out_quant=SCALE,ZERO_POINT"
    ),
    r'Pass (\w+)="\w+" or another type, or an array as out': r"Pass --set \1=TYPE",
    r" Or quantize real values to one type, with od\.Tensor\.quantize\.": "",
    r"Quantize them with od\.Tensor\.quantize, or drop": "Drop",
}


def _command(*words: str) -> str:
    return f"`opdock run {shlex.join(words)}`"


def _as_input(word: str) -> str:
    return f"./{word}" if word.startswith("-") and files.exists(word) else word


class Remedies:
    def __init__(self, operator: Operator, words: dict[str, str], inputs: dict[str, Any]) -> None:
        self._operator, self._words, self._inputs = operator, words, inputs
        self._values = value_names(operator, inputs)
        self._files = [name for name in self._values if not is_literal(inputs[name])]
        self._advised: set[str] = set()

    @contextlib.contextmanager
    def translating(self) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            rules: dict[str, Any] = {
                **_WORDING,
                r", or cast the arrays to a wider type, .*\)": self._widen,
                r'od\.ops\.cast\((\w+), "(\w+)"(?:, out_quant=[^)]*\))?\)': self._cast,
                r'od\.Tensor\.quantize\((\w+), quant, "(\w+)"\)': self._cast,
                r"od\.ops\.where\((\w+), (\w+), 0\)": self._mask,
            }
            message = str(error)
            for pattern, replacement in rules.items():
                message = re.sub(pattern, replacement, message)
            raise ValidationError(message) from None

    def for_output(self, info: TensorInfo, path: Path, dtype: str) -> str:
        """For a result that the file's format would hold as `dtype`."""
        if not self._files and self._operator.out_has_call_type and self._numbers_fit(dtype):
            return f"Or give the numbers a type: --dtype {dtype}."
        kept = self._new_name(path.stem, info.dtype)
        saturate = ["--set", "policy=saturate"] * (info.dtype in dtypes.INTEGERS)
        command = _command("cast", kept, dtype, *saturate, "-o", str(path))
        return f"After -o {shlex.quote(kept)}, {command} makes the image."

    def _new_name(self, stem: str, dtype: str) -> str:
        """That overwrites nothing."""
        suffix = ".npz" if dtype in dtypes.QUANTIZED else ".npy"
        counts = itertools.chain([""], (f"-{count}" for count in itertools.count(2)))
        names = (f"{stem.lstrip('-')}-{dtype}{count}{suffix}" for count in counts)
        name = next(each for each in names if not (each in self._advised or os.path.lexists(each)))
        self._advised.add(name)
        return name

    def _casts(self, names: list[str], dtype: str) -> str:
        quantized = dtype in dtypes.QUANTIZED
        options = ["--set", f"out_quant={self._quantization(dtype)}"] if quantized else []
        commands = []
        for name in names:
            word = self._words[name]
            if files.exists(word) or quantized:
                sources = [word]
            else:  # numbers, or a tuple of indices that may name files
                sources = [each for each in re.findall(r"[^(),\s]+", word) if files.exists(each)]
            for source in sources:
                made = self._new_name(Path(source).stem if files.exists(source) else name, dtype)
                commands.append(_command("cast", _as_input(source), dtype, *options, "-o", made))
        return " and ".join(commands)

    def _quantization(self, dtype: str) -> str:
        """That of an input of this type, if there is one."""
        for each in self._inputs.values():
            if isinstance(each, Tensor) and each.info.dtype == dtype and each.quant:
                return str(each.quant).removeprefix("Quant(").removesuffix(")").replace(" ", "")
        return "SCALE,ZERO_POINT"

    def _cast(self, match: re.Match[str]) -> str:
        name, dtype = match.groups()
        indices = [each.name for each in self._operator.inputs if each.role == "index"]
        if name in indices or (name == "indices" and name not in self._words):
            given = [each for each in indices if each in self._words]
            return self._casts(given, dtype) or "whole numbers"
        names = [name] if name in self._words else self._values
        casts = self._casts(names, dtype)
        return casts or f"--dtype {dtype}"

    def _mask(self, match: re.Match[str]) -> str:
        return _command("where", *(_as_input(self._words[name]) for name in match.groups()), "0")

    def _numbers_fit(self, dtype: str) -> bool:
        try:
            for name in {*self._values} - {*self._files}:
                literal_array(self._inputs[name], dtypes.TABLE[dtype].storage)
        except ValidationError:
            return False
        return dtype in self._operator.dtypes

    def _widen(self, match: re.Match[str]) -> str:
        """To the narrowest type of the operator that holds the files and the numbers."""
        held = [Tensor(self._inputs[name]).info.dtype for name in self._files]
        # 16-bit floats would round the very number that did not fit.
        fitting = filter(self._numbers_fit, (*dtypes.INTEGERS, "float32", "float64"))
        if (dtype := dtypes.narrowest_for(held, [*fitting])) is None:
            return ""
        if self._files:
            return f", or a wider type, e.g. {self._casts(self._files, dtype)}"
        return f", or --dtype {dtype}"
