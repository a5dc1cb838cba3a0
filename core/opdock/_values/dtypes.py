"""The table of data types, and their spellings."""

from __future__ import annotations

import re
from typing import Any, TypeAlias

import attrs
import numpy as np

from .._base.errors import ValidationError, suggest

DTypeLike: TypeAlias = str | type | np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


@attrs.frozen
class DType:
    name: str
    storage: np.dtype[Any] = attrs.field(converter=np.dtype)
    c_type: str
    opencl_type: str
    aliases: tuple[str, ...] = ()
    quantized: bool = False
    opencl_extension: str | None = None


TABLE = {
    row.name: row
    for row in [
        DType("bool", "bool", "uint8_t", "uchar", ("boolean",)),
        DType("int8", "int8", "int8_t", "char", ("s8", "i8")),
        DType("uint8", "uint8", "uint8_t", "uchar", ("u8",)),
        DType("int16", "int16", "int16_t", "short", ("s16", "i16")),
        DType("uint16", "uint16", "uint16_t", "ushort", ("u16",)),
        DType("int32", "int32", "int32_t", "int", ("s32", "i32")),
        DType("uint32", "uint32", "uint32_t", "uint", ("u32",)),
        DType("int64", "int64", "int64_t", "long", ("s64", "i64")),
        DType("uint64", "uint64", "uint64_t", "ulong", ("u64",)),
        DType("float16", "float16", "uint16_t", "ushort", ("f16", "fp16", "half")),
        DType("float32", "float32", "float", "float", ("f32", "fp32", "single")),
        DType(
            "float64",
            "float64",
            "double",
            "double",
            ("f64", "fp64", "double"),
            opencl_extension="cl_khr_fp64",
        ),
        DType("qasymm8", "uint8", "uint8_t", "uchar", ("qu8",), quantized=True),
        DType("qasymm8_signed", "int8", "int8_t", "char", ("qs8",), quantized=True),
        DType("qsymm16", "int16", "int16_t", "short", ("qs16",), quantized=True),
    ]
}

QUANTIZED = tuple(name for name, row in TABLE.items() if row.quantized)
FLOATS = tuple(name for name, row in TABLE.items() if row.storage.kind == "f")
INTEGERS = tuple(
    name for name, row in TABLE.items() if row.storage.kind in "iu" and not row.quantized
)

_BY_SPELLING = {word: row.name for row in TABLE.values() for word in (row.name, *row.aliases)}
_BY_STORAGE: dict[tuple[str, int, bool], str] = {
    (row.storage.kind, row.storage.itemsize, row.quantized): row.name for row in TABLE.values()
}


def name_of(storage: np.dtype[Any], quantized: bool = False) -> str:
    """The type that is stored as `storage`, in either byte order."""
    name = _BY_STORAGE.get((storage.kind, storage.itemsize, quantized))
    if name:
        return name
    if quantized:
        raise ValidationError(f"quantized data is uint8, int8 or int16, but this is {storage}.")
    raise ValidationError(
        f"opdock has no type for {storage} data. It takes bool, integers, float16, float32 and "
        'float64; cast first, e.g. x.astype("float32").'
    )


def canonical(dtype: DTypeLike) -> str:
    """The long name of a type. Strings never go to NumPy, which reads "u8" as uint64."""
    if isinstance(dtype, str):
        return _BY_SPELLING.get(dtype) or _read_spelling(dtype)
    if isinstance(dtype, np.dtype | type):
        try:
            storage = np.dtype(dtype)
        except TypeError:
            pass
        else:
            return name_of(storage)
    raise ValidationError(f'{dtype!r} is not a type. Give a NumPy dtype or a name such as "F32".')


def _read_spelling(text: str) -> str:
    spelling = text.strip().lower()
    if spelling in _BY_SPELLING:
        return _BY_SPELLING[spelling]
    byte_code = re.fullmatch(r"[<>=|]?([biuf])([1248])", spelling)
    meant = byte_code and _BY_STORAGE.get((byte_code[1], int(byte_code[2]), False))
    if meant:
        hint = f"That is a NumPy byte code, but digits here are bits: write {meant!r}."
    elif spelling in ("float", "int", "uint"):
        hint = f"Give its width, such as '{spelling}32'."
    else:
        hint = suggest(spelling, TABLE)
    raise ValidationError(f"unknown type {text!r}. {hint}")
