"""What C and OpenCL sources share: finding them, their macros and their parameters."""

from __future__ import annotations

import math
import re
import struct
import sys
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from .._base.errors import PluginError
from .._declare.call import Call
from .._declare.operator import check_name
from .._values.dtypes import DType

Defines: TypeAlias = Mapping[str, int | float | str]
Params: TypeAlias = Mapping[str, Callable[[Call], Any]]

LOCAL_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)".*$', re.MULTILINE)
_SHARED = Path(__file__).parent / "include"
_INCLUDE = re.compile(
    r'^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|<(opdock/[^>\n]+)>).*$', re.MULTILINE
)
PARAM = struct.Struct("=qdf4x")  # od_param


def beside_caller(source: str | PathLike[str]) -> Path:
    """The source's path, relative to the module that called the function that calls this one."""
    caller = sys._getframe(2).f_globals.get("__file__")
    path = (Path(caller).parent if caller else Path()).absolute() / source
    if not path.is_file():
        raise PluginError(
            f"the kernel source {path} does not exist. In a wheel, list it as package data."
        )
    return path


def read(path: Path) -> str:
    """The text of a source, however an editor saved it."""
    data = path.read_bytes()
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return re.sub(r"\r\n?", "\n", data.decode(encoding, errors="replace"))


def expand(path: Path, _including: tuple[Path, ...] = ()) -> str:
    """The source with its own headers and <opdock/math.h> written in, so that no path goes to a
    compiler."""

    def mark(line: int) -> str:
        name = re.sub(r"[^\w.+-]", "_", path.name, flags=re.ASCII)
        return f'#line {line} "{name}"'

    def include(match: re.Match[str]) -> str:
        header = (path.parent / match[1] if match[1] else _SHARED / match[2]).resolve()
        if not header.is_file():
            return match[0]
        chain = (*_including, path.resolve())
        body = "" if header in chain else expand(header, chain)
        return body + "\n" + mark(match.string.count("\n", 0, match.start()) + 2)

    text = read(path)
    body = _INCLUDE.sub(include, text)
    once = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+once\b.*$", re.MULTILINE)
    if once.search(text):
        guard = "OD_ONCE_" + path.name.encode().hex()
        return f"#ifndef {guard}\n#define {guard}\n{mark(1)}\n{once.sub('', body)}\n#endif\n"
    return f"{mark(1)}\n{body}\n"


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


def type_macros(row: DType, stored_as: str) -> dict[str, int | str]:
    storage = row.storage
    macros: dict[str, int | str] = {
        "OD_DTYPE": f"type_{row.name}",  # the prefix keeps `bool` from expanding
        "OD_TYPE": stored_as,
        "OD_BITS": storage.itemsize * 8,
        "OD_IS_BOOL": storage.kind == "b",
        "OD_IS_FLOAT": storage.kind == "f",
        "OD_IS_SIGNED": storage.kind in "if",
        "OD_IS_QUANTIZED": row.quantized,
    }
    if row.quantized:
        macros |= {"OD_LOWEST": np.iinfo(storage).min, "OD_HIGHEST": np.iinfo(storage).max}
    return macros


def params_struct(params: Params) -> str:
    for name in params:
        check_name(name, "a parameter")
    return f"typedef struct {{ od_param {', '.join(params) or 'unused'}; }} od_params;\n"


def pack_params(params: Params, call: Call) -> bytes:
    """The bytes of `od_params` for this call."""
    packed = []
    for name, compute in params.items():
        value = compute(call)
        if not isinstance(value, int | float | np.integer | np.floating | np.bool_):
            raise PluginError(f"{call.op}: the parameter {name} is a number, but got {value!r}.")
        whole = int(value) if math.isfinite(value) else 0
        with np.errstate(all="ignore"):
            single = np.float32(value)
        packed.append(PARAM.pack((whole + 2**63) % 2**64 - 2**63, float(value), single))
    return b"".join(packed) or bytes(PARAM.size)
