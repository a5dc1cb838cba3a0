"""Keeping the OpenCL sources of one program apart. Their authors never knew of one another."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator

from opdock._values.chain import Chain, ChainStep
from .. import sources
from .program_text import INCLUDE, Part

_NO_CODE = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\'', re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*#.*$", re.MULTILINE)
_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", re.MULTILINE)
# The core undoes those that a source defines for it, such as OD_STATE.
_CORE_MACRO = re.compile(r"^#(?:define|undef) (\w+)", re.MULTILINE)
_TOKEN = re.compile(r"\w+|\S")
_KEYWORDS = {"struct", "union", "enum", "__attribute__", "_Pragma", "_Static_assert"}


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
def _core_names() -> frozenset[str]:
    paths = itertools.chain(sources.SHARED_INCLUDE.rglob("*.h"), INCLUDE.glob("*.cl"))
    codes = [_code(sources.read(path)) for path in paths]
    return frozenset(
        name for code in codes for name in (*_CORE_MACRO.findall(code), *_declared(code))
    )


@functools.lru_cache(maxsize=512)
def _isolated(part: Part) -> Part:
    """Its file-scope names go through OD_NAME, and its macros are undone after it."""
    code = _code(part.text)
    macros = dict.fromkeys(name for name in _DEFINE.findall(code) if name not in _core_names())
    taken = {*macros, *_core_names(), *_DEFINE.findall(part.defines)}
    names = dict.fromkeys(name for name in _declared(code) if name not in taken)
    return part._replace(
        defines=part.defines + "".join(f"#define {name} OD_NAME({name})\n" for name in names),
        text=part.text + "".join(f"#undef {name}\n" for name in macros),
    )


def with_sources_apart(chain: Chain) -> Chain:
    def apart(steps: tuple[ChainStep, ...]) -> tuple[ChainStep, ...]:
        return tuple(x._replace(link=x.link._replace(part=_isolated(x.link.part))) for x in steps)

    return chain._replace(steps=apart(chain.steps), tails=apart(chain.tails))
