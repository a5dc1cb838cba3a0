"""The table of data types, and their spellings."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from .._base.errors import ValidationError, suggest

DTypeLike: TypeAlias = str | type | np.dtype[Any]
Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]


@attrs.frozen(slots=False)
class DType:
    name: str
    kind: str
    """As NumPy's letters, for the stored elements: b, i, u or f."""
    size: int
    aliases: tuple[str, ...] = ()
    fraction_bits: int = 0
    quantized: bool = False
    in_numpy: bool = True
    """If not, ml_dtypes has it, and is imported at first use."""

    @functools.cached_property
    def storage(self) -> np.dtype[Any]:
        if self.in_numpy:
            return np.dtype(f"{self.kind}{self.size}")
        import ml_dtypes

        storage: np.dtype[Any] = np.dtype(getattr(ml_dtypes, self.name))
        return storage


TABLE = {
    row.name: row
    for row in [
        DType("bool", "b", 1, ("boolean",)),
        DType("int8", "i", 1, ("s8", "i8")),
        DType("uint8", "u", 1, ("u8",)),
        DType("int16", "i", 2, ("s16", "i16")),
        DType("uint16", "u", 2, ("u16",)),
        DType("int32", "i", 4, ("s32", "i32")),
        DType("uint32", "u", 4, ("u32",)),
        DType("int64", "i", 8, ("s64", "i64")),
        DType("uint64", "u", 8, ("u64",)),
        DType("float16", "f", 2, ("f16", "fp16", "half"), 10),
        DType("bfloat16", "f", 2, ("bf16",), 7, in_numpy=False),
        DType("float32", "f", 4, ("f32", "fp32", "single"), 23),
        DType("float64", "f", 8, ("f64", "fp64", "double"), 52),
        DType("qasymm8", "u", 1, ("qu8",), quantized=True),
        DType("qasymm8_signed", "i", 1, ("qs8",), quantized=True),
        DType("qsymm16", "i", 2, ("qs16",), quantized=True),
    ]
}

QUANTIZED = tuple(name for name, row in TABLE.items() if row.quantized)
INTEGERS = tuple(name for name, row in TABLE.items() if row.kind in "iu" and not row.quantized)
ALL_FLOATS = tuple(name for name, row in TABLE.items() if row.kind == "f")
# It never grows: a plugin that lists it knows no other float, and the names of its prebuilt
# libraries depend on the list.
FLOATS = ("float16", "float32", "float64")

_BY_SPELLING = {word: row.name for row in TABLE.values() for word in (row.name, *row.aliases)}
_BY_STORAGE: dict[tuple[str, int, bool], str] = {
    (row.kind, row.size, row.quantized): row.name for row in TABLE.values() if row.in_numpy
}


def kind_of(storage: np.dtype[Any]) -> str:
    """NumPy's `kind`, but "f" for bfloat16, which NumPy takes for raw bytes."""
    return "f" if storage.type.__name__ == "bfloat16" else storage.kind


def name_of(storage: np.dtype[Any], quantized: bool = False) -> str:
    """The type that is stored as `storage`, in either byte order."""
    name = _BY_STORAGE.get((storage.kind, storage.itemsize, quantized))
    if name:
        return name
    if quantized:
        raise ValidationError(f"quantized data is uint8, int8 or int16, but this is {storage}.")
    if storage.type.__name__ == "bfloat16":
        return "bfloat16"
    if storage.kind == "c":
        raise ValidationError(
            f"opdock has no type for {storage} data. Pass x.real and x.imag apart."
        )
    raise ValidationError(
        f"opdock has no type for {storage} data. It takes bool, integers, float16, bfloat16, "
        'float32 and float64; convert first, e.g. x.astype("float32").'
    )


def holds(wide: str, narrow: str) -> bool:
    """Whether NumPy counts the cast to `wide` as safe. A quantized type's values are float32."""
    if wide == narrow or wide in QUANTIZED or wide == "bfloat16":
        return wide == narrow or (wide == "bfloat16" and narrow in ("bool", "int8", "uint8"))
    return bool(np.can_cast("float32" if narrow in (*QUANTIZED, "bfloat16") else narrow, wide))


def narrowest_for(names: Iterable[str], among: Sequence[str] = tuple(TABLE)) -> str | None:
    """The first of `among`, in the table's order, that holds all of these types."""
    wanted = list(names)
    fitting = (each for each in TABLE if all(holds(each, name) for name in wanted))
    return next((each for each in fitting if each in among), None)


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
