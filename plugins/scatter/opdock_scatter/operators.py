"""The scatter operator, its rules, its reference and how it splits."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from opdock import TensorInfo, ValidationError, Window
from opdock.plugin import (
    FLOATS,
    INTEGERS,
    Array,
    Attribute,
    Call,
    IndexOutOfRangeError,
    Indices,
    Operand,
    Operator,
    Ordered,
    Sample,
    Values,
    broadcast_slices,
)

from .geometry import Geometry, Shape, measure, of_call

REDUCTIONS = ("update", "add", "sub", "mul", "max", "min")
"""In the order of the enum in reductions.h."""


def refusal(call: Call) -> str | None:
    if call["src"] is None and call["reduce"] in ("mul", "max", "min"):
        return (
            f'src=None starts from zeros, which would spoil reduce="{call["reduce"]}". '
            "Pass a src that is filled with the value to start from."
        )
    return None


def _infer(call: Call) -> TensorInfo:
    shape = call["src"].shape if call["src"] else call["shape"]
    if shape is None:
        raise ValidationError("src=None needs the destination's shape. Pass shape= or out=.")
    if call["shape"] not in (None, shape) and not (call.out and call.out.shape == call["shape"]):
        raise ValidationError(f"shape is {call['shape']}, but src has {shape}. Leave shape out.")
    measure(shape, call["indices"], call["updates"])
    return TensorInfo(shape, call.dtype)


def _resolve(geometry: Geometry, indices: Any, out_of_range: str) -> tuple[list[Array], Array]:
    """For each axis, the flat coordinates of the updates that apply; and a mask of those."""
    given = [np.broadcast_to(each, geometry.batch).ravel() for each in geometry.per_axis(indices)]
    sizes = geometry.addressed
    lowest = [-size if out_of_range == "raise" else 0 for size in sizes]
    good = np.array(
        [(low <= i) & (i < size) for i, low, size in zip(given, lowest, sizes, strict=True)]
    )
    kept = np.asarray(good.all(axis=0))
    if out_of_range == "raise" and not kept.all():
        first = int(kept.argmin())
        axis = int(good[:, first].argmin())
        position = tuple(map(int, np.unravel_index(first, geometry.batch)))
        raise IndexOutOfRangeError("scatter", given[axis][first], position, axis, sizes[axis])
    return [i[kept].astype(np.int64) % size for i, size in zip(given, sizes, strict=True)], kept


def _rows(geometry: Geometry, updates: Array) -> Array:
    return np.broadcast_to(updates, geometry.batch + geometry.row).reshape(
        geometry.count, *geometry.row
    )


def _flip(bits: Array) -> Array:
    """Between a float's bits and an integer that sorts as the float does, with -0 < +0."""
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def _apply_extreme(ufunc: np.ufunc, result: Array, slots: Array, rows: Array) -> Array:
    """NumPy's own maximum.at does not order signed zeros."""
    integers = np.iinfo(f"int{result.itemsize * 8}")
    nan_key = integers.max if ufunc is np.maximum else integers.min
    keys, row_keys = (
        np.where(np.isnan(x), nan_key, _flip(x.view(integers.dtype))) for x in (result, rows)
    )
    ufunc.at(keys, slots, row_keys)
    return _flip(keys).view(result.dtype)


def reference(
    src: Array | None,
    indices: Any,
    updates: Array,
    reduce: str,
    out_of_range: str,
    shape: Shape | None,
) -> Array:
    start = np.zeros(shape or (), updates.dtype) if src is None else np.array(src, order="C")
    geometry = measure(start.shape, indices, updates)
    coordinates, kept = _resolve(geometry, indices, out_of_range)
    if not (start.size and kept.any()):
        return start
    result = start.reshape(geometry.slots, *geometry.row)
    slots = np.asarray(np.ravel_multi_index(coordinates, geometry.addressed))
    rows = _rows(geometry, updates)[kept]
    if reduce == "update":
        distinct, last = np.unique(slots[::-1], return_index=True)
        result[distinct] = rows[::-1][last]
        return start
    ufuncs: dict[str, np.ufunc] = {
        "add": np.add,
        "sub": np.subtract,
        "mul": np.multiply,
        "max": np.maximum,
        "min": np.minimum,
    }
    if reduce in ("max", "min") and start.dtype.kind == "f":
        return _apply_extreme(ufuncs[reduce], result, slots, rows).reshape(start.shape)
    ufuncs[reduce].at(result, slots, rows)
    return start


def _slices(call: Call, window: Window) -> dict[str, Any]:
    indices, whole_row = call["indices"], (slice(None),) * len(of_call(call).row)
    many = isinstance(indices, tuple)
    return {
        "indices": [broadcast_slices(i.shape, window.slices) for i in indices]
        if many
        else window.slices,
        "updates": broadcast_slices(call["updates"].shape, window.slices + whole_row),
    }


def _restrict(call: Call, region: Window, indices: Any, updates: Array) -> dict[str, Any]:
    assert call.out
    geometry = measure(call.out.shape, indices, updates)
    coordinates, kept = _resolve(geometry, indices, call["out_of_range"])
    local = [each - start for each, start in zip(coordinates, region.start, strict=False)]
    inside = np.all([(i >= 0) & (i < n) for i, n in zip(local, region.shape, strict=False)], axis=0)
    chosen = np.flatnonzero(kept)[inside]
    return {
        "indices": tuple(each[inside] for each in local),
        "updates": _rows(geometry, updates)[(slice(None), *region.slices[len(local) :])][chosen],
        "reduce": call["reduce"],
        "out_of_range": "skip",
        "shape": None,
    }


def _samples(dtype: str, shape: Shape) -> Iterator[Sample]:
    """`shape` is that of the updates."""
    count = math.prod(shape)
    slots = count // 4 + 1
    for reduce in REDUCTIONS:
        yield Sample(Values((slots,)), (Indices(shape, slots),), Values(shape), reduce=reduce)
    # Moderate values, since a sum that reaches infinity or NaN no longer shows its order.
    moderate = (1, 100)
    few = Indices(shape, 3, low=-3, dtype="int8")
    yield Sample(None, (few,), Values(shape, moderate), reduce="add", shape=(3,))
    points = Indices((*shape, 1, 2), 9, low=-2, dtype="int32")
    yield Sample(Values((7, 5)), points, Values((*shape, 1)), out_of_range="skip")
    for reduce, width in [("sub", 3), ("max", 16), ("update", 37)]:
        rows = count // width + 1
        indices = Indices((rows, 1), rows // 3 + 1, dtype="uint32")
        yield Sample(Values((rows // 3 + 1, width)), indices, Values((rows, width)), reduce=reduce)


SCATTER = Operator(
    "scatter",
    inputs=[
        Operand("src", optional=True, in_place=True),
        Operand("indices", role="index"),
        "updates",
    ],
    dtypes=INTEGERS + FLOATS,
    attributes=[
        Attribute("reduce", "update", choices=REDUCTIONS),
        Attribute("out_of_range", "raise", choices=["raise", "skip"]),
        Attribute(
            "shape",
            None,
            convert=lambda shape: TensorInfo(shape, "bool").shape,
            from_out=lambda out: out.shape,
        ),
    ],
    reference=reference,
    infer=_infer,
    law=Ordered("src", shape=lambda call: of_call(call).batch, slices=_slices, restrict=_restrict),
    samples=_samples,
    doc="""A copy of `src` with the updates applied, as if one by one in row-major order.

    `indices` of shape B + (k,) address the first k axes; so does a tuple of k arrays that broadcast
    to B. `updates` broadcasts to B + src.shape[k:]. `reduce` is "update", "add", "sub", "mul",
    "max" or "min". `out=src` works in place, and `src=None` starts from zeros of `shape`.

    With out_of_range="raise", negative indices count from the end, and a bad one raises and leaves
    `out` as it was. "skip" drops each update that has a negative or too large index.
    """,
)
