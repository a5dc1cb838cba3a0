"""Several sources as one text, in C or OpenCL. Their authors never knew of one another.

Each gets a section under a name of its own, and the wiring between them is a few macros of lists,
which the back end's own sources unfold.
"""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from opdock._declare.elementwise import MAX_INPUTS
from opdock._declare.signature import Signature
from . import sources

_NO_CODE = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\'', re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#.*$", re.MULTILINE)
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", re.MULTILINE)
# The core undoes those that a source defines for it, such as OD_STATE.
_CORE_MACRO = re.compile(r"^#(?:define|undef) (\w+)", re.MULTILINE)
_TOKEN = re.compile(r"\w+|\S")
_KEYWORDS = {"struct", "union", "enum", "__attribute__", "_Pragma", "_Static_assert"}


class Part(NamedTuple):
    """A source, as one call compiles it."""

    text: str
    signature: Signature
    defines: str
    params: tuple[str, ...]
    inputs: int
    macros: tuple[str, ...] = ()
    """Those of its own that are undone at the end of its section."""


def _code(text: str) -> str:
    return _NO_CODE.sub(" ", text.replace("\\\n", ""))


def _declared(code: str) -> Iterator[str]:
    """The names of functions, types, constants and enumerators at file scope."""
    tokens = _TOKEN.findall(_DIRECTIVE.sub("", code))
    depth, in_value, in_enum = 0, False, False
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        depth += (token in "([{") - (token in ")]}")
        if depth == 0 and token in "=;,}":
            in_value, in_enum = token == "=" or (in_value and token == "}"), False
        in_enum |= depth == 0 and token == "enum"
        named = depth == 0 and not in_value and (after in "([=;,{" or after == "__attribute__")
        listed = in_enum and depth == 1 and before in "{," and after in "=,}"
        if (
            token.isidentifier()
            and token not in _KEYWORDS
            and (listed or (named and before not in ";}"))
        ):
            yield token


@functools.cache
def _core_names(include: Path) -> frozenset[str]:
    paths = itertools.chain(sources.SHARED_INCLUDE.rglob("*.h"), include.rglob("*.*"))
    codes = [_code(sources.read(path)) for path in paths]
    return frozenset(
        name for code in codes for name in (*_CORE_MACRO.findall(code), *_declared(code))
    )


@functools.lru_cache(maxsize=512)
def isolated(part: Part, include: Path) -> Part:
    """Its file-scope names go through OD_NAME, and its macros are undone after it. `include` has
    the back end's own sources, whose names stay."""
    code, core = _code(part.text), _core_names(include)
    macros = dict.fromkeys(name for name in _DEFINE.findall(code) if name not in core)
    taken = {*macros, *core, *_DEFINE.findall(part.defines)}
    names = dict.fromkeys(name for name in _declared(code) if name not in taken)
    return part._replace(
        defines=part.defines + "".join(f"#define {name} OD_NAME({name})\n" for name in names),
        macros=tuple(macros),
    )


def section(part: Part, name: str, macros: sources.Defines, before: str, after: str) -> str:
    """The source with these macros of its type, between the back end's own texts."""
    defined = sources.define_lines({**macros, "OD_DTYPE": name, "OD_INPUTS": part.inputs})
    defined += part.defines
    undone = "".join(f"#undef {macro}\n" for macro in (*_DEFINE.findall(defined), *part.macros))
    return f"{defined}{sources.params_struct(part.params)}{before}{part.text}{after}{undone}"


def each_macro(name: str, rows: Iterable[Iterable[object]]) -> str:
    """OD_EACH_NAME(form), which applies `form` to each row."""
    forms = (f"form({', '.join(map(str, row))})" for row in rows)
    return f"#define OD_EACH_{name}(form) {' '.join(forms)}\n"


def padded(operands: Sequence[int]) -> list[int]:
    """Every step takes the most operands that there can be, and ignores the spare ones."""
    return ([*operands] * MAX_INPUTS)[:MAX_INPUTS]
