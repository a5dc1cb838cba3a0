"""Arrow's nulls, which its exports to NumPy turn into NaN or leave undefined."""

from __future__ import annotations

from typing import Any

from opdock._values.providers import is_instance

# An encoded array keeps nulls among its inner values, where `null_count` and `fill_null` miss them.
_DECODED = {
    "DictionaryType": "{x}.cast({x}.type.value_type)",
    "RunEndEncodedType": "pyarrow.compute.run_end_decode({x})",
}
_FILLED_TENSORS = (
    "x.type.wrap_array(pyarrow.FixedSizeListArray.from_arrays(x.storage.fill_null([value] * {size})"
    ".flatten().fill_null(value), type=x.storage.type))"
)


def filled(value: Any) -> str | None:
    """The expression that fills the nulls of `value`, called x, or None if it has none."""
    if is_instance(value, "pyarrow", "Table") or is_instance(value, "pyarrow", "RecordBatch"):
        return _filled_table(value.columns)
    if not isinstance(getattr(value, "null_count", None), int):
        return None
    if is_instance(value, "pyarrow", "FixedShapeTensorArray"):
        holed = value.null_count or value.storage.flatten().null_count
        return _FILLED_TENSORS.format(size=value.storage.type.list_size) if holed else None
    return _filled_column(value, "x")


def _decoding(column: Any) -> str | None:
    kind = getattr(column, "type", None)
    return next((how for name, how in _DECODED.items() if is_instance(kind, "pyarrow", name)), None)


def _filled_column(column: Any, name: str) -> str | None:
    if (decoding := _decoding(column)) is None:
        return f"{name}.fill_null(value)" if column.null_count else None
    chunks = getattr(column, "chunks", [])
    # In a chunk's dictionary, even a null that no index uses makes floats of the integers.
    holed = any(getattr(chunk, "dictionary", chunk).null_count for chunk in chunks) or any(
        chunk.is_null().true_count for chunk in getattr(column, "chunks", [column])
    )
    return f"{decoding.format(x=name)}.fill_null(value)" if holed else None


def _filled_table(columns: list[Any]) -> str | None:
    changes = [
        f".set_column({place}, x.column_names[{place}], {how})"
        for place, column in enumerate(columns)
        if (how := _filled_column(column, f"x[{place}]"))
    ]
    if not changes:
        return None
    if any(map(_decoding, columns)):
        return "x" + "".join(changes)
    return "pyarrow.table([c.fill_null(value) for c in x.columns], x.column_names)"
