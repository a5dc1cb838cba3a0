"""Any operator's result as named parts, and as text."""

from __future__ import annotations

import dataclasses
import shutil
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from opdock._values.tensor import Tensor


def fields_of(result: Any) -> dict[str, Any] | None:
    """The parts of a result that has several; None for a lone array or number."""
    if attrs.has(type(result)):
        names = [field.name for field in attrs.fields(type(result))]
    elif dataclasses.is_dataclass(result):
        names = [field.name for field in dataclasses.fields(result)]
    elif isinstance(result, Mapping):
        return {str(name): value for name, value in result.items()}
    elif isinstance(result, tuple):
        labels = getattr(result, "_fields", map(str, range(len(result))))
        return dict(zip(labels, result, strict=True))
    else:
        return None
    return {name: getattr(result, name) for name in names if not name.startswith("_")}


def _show(value: Any, indent: int) -> str:
    if isinstance(value, Tensor):
        value = value.numpy()
    if not isinstance(value, np.ndarray):
        return str(value)
    if value.dtype.name == "bfloat16":  # NumPy would print it as it does raw bytes, unaligned
        value = value.astype(np.float32)
    return np.array2string(
        value,
        max_line_width=shutil.get_terminal_size((100, 0)).columns,
        separator=", ",
        prefix=" " * indent,
        floatmode="unique",
    )


def as_text(result: Any) -> str:
    """Numbers have every digit that tells them from their neighbours; long arrays are abridged."""
    fields = fields_of(result)
    if not fields:
        return _show(result, 0)
    indent = max(map(len, fields)) + 2
    return "\n".join(f"{name:{indent}}{_show(value, indent)}" for name, value in fields.items())
