"""Arrow's nulls, which its exports to NumPy turn into NaN or leave undefined."""

from __future__ import annotations

from typing import Any

from opdock._values.providers import is_instance


def _is_of_tensors(column: Any) -> bool:
    return is_instance(getattr(column, "type", None), "pyarrow", "FixedShapeTensorType")


def has_nulls(value: Any) -> bool:
    """Also among an encoded array's inner values, where its `null_count` misses them."""
    if is_instance(value, "pyarrow", "Table") or is_instance(value, "pyarrow", "RecordBatch"):
        return any(map(has_nulls, value.columns))
    if is_instance(value, "pyarrow", "ChunkedArray"):
        # In a chunk's dictionary, even a null that no index uses makes floats of the integers.
        inner = (getattr(chunk, "dictionary", chunk) for chunk in value.chunks)
        return any(map(has_nulls, (*value.chunks, *inner)))
    if not is_instance(value, "pyarrow", "Array"):
        return isinstance(count := getattr(value, "null_count", None), int) and count > 0
    if _is_of_tensors(value):
        return bool(value.null_count or value.storage.flatten().null_count)
    if hasattr(value, "run_ends"):
        runs = value.values.slice(value.find_physical_offset(), value.find_physical_length())
        return has_nulls(runs)
    if hasattr(value, "dictionary") and has_nulls(value.dictionary):
        return has_nulls(value.dictionary_decode())
    return bool(value.null_count)


def with_nans(value: Any) -> str:
    """The expression that gives `value`, called x, with NaN for each null."""
    if hasattr(value, "columns"):
        return "np.array([column.to_pylist() for column in x.columns], float).T"
    if not _is_of_tensors(value):  # NumPy's own conversion misreads a dictionary's null indices
        return "np.array(x.to_pylist(), float)"
    rows = f"[row or [None] * {value.type.storage_type.list_size} for row in x.to_pylist()]"
    return f"np.asarray({rows}, float).reshape(-1, *x.type.shape)"
