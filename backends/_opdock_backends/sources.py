"""What C and OpenCL sources share: finding them, their macros and their parameters."""

from __future__ import annotations

import functools
import json
import math
import re
import struct
import sys
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from opdock._base.errors import PluginError
from opdock._declare.call import Call
from opdock._declare.elementwise import MAX_INPUTS
from opdock._declare.operator import Operator, check_name
from opdock._declare.signature import Signature
from opdock._values.dtypes import TABLE, DType
from opdock._values.info import Quant
from . import disk_cache

Defines: TypeAlias = Mapping[str, int | float | str]
Params: TypeAlias = Mapping[str, Callable[[Call], Any]]

LOCAL_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)".*$', re.MULTILINE)
SHARED_INCLUDE = Path(__file__).parent / "include"
_COMMENT = r"/\*[\s\S]*?\*/|//(?:\\\n|.)*"
_LITERAL = r'"(?:\\[\s\S]|[^"\\\n])*"' + r"|'\\?.'"
# Comments and literals match too, so that what looks like a directive inside one is passed over.
_DIRECTIVE = re.compile(
    r'^[ \t]*#[ \t]*(?:include[ \t]*(?:"(?P<local>[^"\n]+)"|<(?P<shared>opdock/[^>\n]+)>)'
    rf"|(?P<branch>elif|else|endif))(?:{_COMMENT}|\\\n|.)*|{_COMMENT}|{_LITERAL}",
    re.MULTILINE,
)
PARAM = struct.Struct("=qdf4x")  # od_param
_FORMAT_KINDS = {"b": 0x10, "i": 0x20, "u": 0x30, "f": 0x40}
_OPENCL_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}
_NUMBERS = (int, float, np.integer, np.floating, np.bool_)


def beside_caller(source: str | PathLike[str]) -> Path:
    """The source's path, relative to the module that called the function that calls this one."""
    caller = sys._getframe(2).f_globals.get("__file__")
    path = (Path(caller).parent if caller else Path()).absolute() / source
    if archive := next(filter(Path.is_file, path.parents), None):
        raise PluginError(f"kernel sources cannot be read inside the zip {archive}. Unpack it.")
    if not path.is_file():
        raise PluginError(
            f"the kernel source {path} does not exist. In a wheel, list it as package data."
        )
    return path


def read(path: Path) -> str:
    """The text of a source, with plain line ends. It is hashed into the names of libraries."""
    # JSON's rule for telling UTF-8 from UTF-16 suits any text that starts with a BOM or in ASCII.
    return path.read_text(json.detect_encoding(path.read_bytes()), errors="replace")


def expand(path: Path, shared: bool = True, _including: tuple[Path, ...] = ()) -> str:
    """The source with its own headers written in, so that no path of a user's goes to a compiler.
    With `shared`, so are those that C and OpenCL share, such as <opdock/math.h>."""
    text, shifted = read(path), False

    def mark(line: int) -> str:
        name = re.sub(r"[^\w.+-]", "_", path.name, flags=re.ASCII)
        return f'#line {line} "{name}"'

    def rewrite(match: re.Match[str]) -> str:
        nonlocal shifted
        written = match[0]
        if name := match["local"] or (shared and match["shared"]):
            header = ((path.parent if match["local"] else SHARED_INCLUDE) / name).resolve()
            if not header.is_file():
                return written
            chain = (*_including, path.resolve())
            if match["shared"]:
                written = _expand_shared(header)
            else:
                written = "" if header in chain else expand(header, shared, chain)
            shifted = True
        # A compiler that skips a branch counts the header's lines, but obeys no mark among them.
        elif not (match["branch"] and shifted):
            return written
        return written + "\n" + mark(text.count("\n", 0, match.end()) + 2)

    body = _DIRECTIVE.sub(rewrite, text)
    once = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b.*$", re.MULTILINE)
    if once.search(text):
        guard = "OD_ONCE_" + disk_cache.digest(path.name, text)[:16]
        return f"#ifndef {guard}\n#define {guard}\n{mark(1)}\n{once.sub('', body)}\n#endif\n"
    return f"{mark(1)}\n{body}\n"


_expand_shared = functools.cache(expand)


def define_lines(defines: Defines) -> str:
    """#define lines. Values are numbers or names, so that no text can turn into code."""
    lines = []
    for name, value in defines.items():
        check_name(name, "a macro")
        if isinstance(value, int | np.integer | np.bool_):
            text = str(int(value))
        elif isinstance(value, float) and math.isfinite(value):
            text = float(value).hex()
        elif isinstance(value, str) and re.fullmatch(r"[A-Za-z_]\w*", value, re.ASCII):
            text = value
        else:
            raise PluginError(f"the macro {name} is a finite number or a name, but got {value!r}.")
        lines.append(f"#define {name} {text}\n")
    return "".join(lines)


def format_of(dtype: str) -> int:
    """As in <opdock/formats.h>."""
    row = TABLE[dtype]
    kind = 0x50 if row.name == "bfloat16" else _FORMAT_KINDS[row.kind]
    return kind + row.size


def _element_type(row: DType, opencl: bool) -> str:
    """A 16-bit float is stored as an unsigned integer, and so is a bool."""
    if row.kind == "f" and row.size > 2:
        return "float" if row.size == 4 else "double"
    integer = _OPENCL_INTEGERS[row.size] if opencl else f"int{row.size * 8}_t"
    return integer if row.kind == "i" else f"u{integer}"


def type_macros(signature: Signature, opencl: bool) -> dict[str, int | str]:
    row, out = TABLE[signature.compute], TABLE[signature.out]
    macros: dict[str, int | str] = {
        "OD_DTYPE": f"type_{signature.name}",  # the prefix keeps `bool` from expanding
        "OD_TYPE": _element_type(row, opencl),
        "OD_FRACTION_BITS": row.fraction_bits,
        "OD_IS_MIXED": signature.mixed,
        "OD_NARROWEST_SIZE": min(signature.sizes),
        "OD_OUT_IS_CONVERTED": out is not row,
        "OD_OUT_IS_SCALED": signature.quantizes,
    }
    for prefix, each in [("OD", row), ("OD_OUT", out)]:
        macros |= {
            f"{prefix}_BITS": each.size * 8,
            f"{prefix}_FORMAT": format_of(each.name),
            f"{prefix}_IS_BOOL": each.kind == "b",
            f"{prefix}_IS_FLOAT": each.kind == "f",
            f"{prefix}_IS_SIGNED": each.kind in "if",
            f"{prefix}_IS_QUANTIZED": each.quantized,
        }
    for place in range(MAX_INPUTS):
        macros[f"OD_INPUT_FORMAT_{place}"] = format_of(signature.input(place))
    if signature.result is not None:
        macros["OD_RESULT"] = signature.result
    if signature.loop:
        macros["OD_OUT_TYPE"] = _element_type(out, opencl)
        macros["OD_HAS_POSITIONS"] = signature.loop == "fold_at"
    if row.quantized:
        limits = np.iinfo(row.storage)
        macros |= {"OD_LOWEST": limits.min, "OD_HIGHEST": limits.max}
    return macros


def _out_quant(call: Call) -> Quant:
    return (call.out and call.out.quant) or Quant(1)


def params_for(params: Params, operator: Operator) -> Params:
    """A kernel's own, and after them the core's if it quantizes the output."""
    if operator.out_has_call_type or not any(x.name == "out_quant" for x in operator.attributes):
        return params
    return {
        **params,
        "od_out_scale": lambda call: _out_quant(call).scale,
        "od_out_zero": lambda call: _out_quant(call).zero_point,
    }


def params_struct(names: Iterable[str]) -> str:
    params = list(names)
    for name in params:
        check_name(name, "a parameter")
    return f"typedef struct {{ od_param {', '.join(params) or 'unused'}; }} od_params;\n"


def _pack(value: Any) -> bytes:
    whole = int(value) if math.isfinite(value) else 0
    with np.errstate(all="ignore"):
        single = np.float32(value)
    return PARAM.pack((whole + 2**63) % 2**64 - 2**63, float(value), single)


_pack_remembered = functools.lru_cache(maxsize=1024)(_pack)  # not for floats: 0.0 == -0.0


def pack_params(params: Params, call: Call) -> bytes:
    """The bytes of `od_params` for this call."""
    packed = []
    for name, compute in params.items():
        value = compute(call)
        if not isinstance(value, _NUMBERS):
            raise PluginError(f"{call.op}: the parameter {name} is a number, but got {value!r}.")
        packed.append(_pack_remembered(value) if type(value) in (int, bool) else _pack(value))
    return b"".join(packed) or bytes(PARAM.size)
