"""The scatter operator, its rules, its reference and how it splits."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from opdock import TensorInfo, ValidationError, Window
from opdock.plugin import (
    ALL_FLOATS,
    INTEGERS,
    Array,
    Attribute,
    Call,
    Indexing,
    Indices,
    Operand,
    Operator,
    Ordered,
    Sample,
    Values,
    broadcast_slices,
)
from .geometry import Shape, check, of_call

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
    src, asked = call["src"], call["shape"]
    shape = src.shape if src else asked
    if shape is None:
        raise ValidationError("src=None needs the destination's shape. Pass shape= or out=.")
    if asked not in (None, shape) and not (call.out and call.out.shape == asked):
        raise ValidationError(f"shape is {asked}, but src has {shape}. Leave shape out.")
    check(shape, call["indices"], call["updates"].shape, call["axis"])
    return src or TensorInfo(shape, call.dtype)


def _rows(geometry: Indexing, updates: Array, region: tuple[Any, ...], chosen: Array) -> Array:
    """The `chosen` updates along one axis in place of the batch, cut to a region's other axes."""
    leading, row = region[: geometry.axis], region[geometry.axis + len(geometry.addressed) :]
    flat = np.broadcast_to(updates, geometry.shape).reshape(
        *geometry.leading, geometry.count, *geometry.row
    )
    return np.asarray(flat[(*leading, chosen, *row)])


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
    axis: int | None = None,
) -> Array:
    start = np.zeros(shape or (), updates.dtype) if src is None else np.array(src, order="C")
    geometry = Indexing.of(start.shape, indices, axis)
    coordinates, kept = geometry.resolve("scatter", indices, out_of_range == "skip")
    if not (start.size and kept.any()):
        return start
    result = start.reshape(-1, *geometry.row)
    slots = np.asarray(np.ravel_multi_index(coordinates, geometry.addressed))
    if geometry.layers > 1:
        slots = (np.arange(0, len(result), geometry.slots)[:, None] + slots).ravel()
    rows = _rows(geometry, updates, (slice(None),) * start.ndim, kept).reshape(-1, *geometry.row)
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
    if reduce in ("max", "min") and start.dtype.name in ALL_FLOATS:
        return _apply_extreme(ufuncs[reduce], result, slots, rows).reshape(start.shape)
    ufuncs[reduce].at(result, slots, rows)
    return start


def _slices(call: Call, window: Window) -> dict[str, Any]:
    indices, selected = of_call(call).slices(call["indices"], window)
    return {"indices": indices, "updates": broadcast_slices(call["updates"].shape, selected)}


def _restrict(call: Call, region: Window, indices: Any, updates: Array) -> dict[str, Any]:
    assert call.out
    geometry = Indexing.of(call.out.shape, indices, call["axis"])
    coordinates, kept = geometry.resolve("scatter", indices, call["out_of_range"] == "skip")
    starts, sizes = region.start[geometry.axis :], region.shape[geometry.axis :]
    local = [each - start for each, start in zip(coordinates, starts, strict=False)]
    inside = np.all([(i >= 0) & (i < n) for i, n in zip(local, sizes, strict=False)], axis=0)
    return {
        "indices": tuple(each[inside] for each in local),
        "updates": _rows(geometry, updates, region.slices, np.flatnonzero(kept)[inside]),
        "reduce": call["reduce"],
        "out_of_range": "skip",
        "shape": None,
        "axis": call["axis"],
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
    for reduce, layers, row in [("add", 3, ()), ("update", 9, ()), ("min", 2, (16,))]:
        each = count // (layers * math.prod(row)) + 1
        src, updates = Values((layers, each // 3 + 1, *row)), Values((layers, each, *row))
        yield Sample(src, Indices(each, each // 3 + 1), updates, reduce=reduce, axis=1)
    yield Sample(Values((2, 7, 5)), points, Values((*shape, 1)), out_of_range="skip", axis=-2)


SCATTER = Operator(
    "scatter",
    inputs=[
        Operand("src", optional=True, in_place=True),
        Operand("indices", role="index"),
        "updates",
    ],
    dtypes=INTEGERS + ALL_FLOATS,
    attributes=[
        Attribute("reduce", "update", choices=REDUCTIONS),
        Attribute("out_of_range", "raise", choices=["raise", "skip"]),
        Attribute(
            "shape",
            None,
            convert=lambda shape: TensorInfo(shape, "bool").shape,
            from_out=lambda out: out.shape,
        ),
        Attribute("axis", None, convert=Indexing.as_axis, added=True),
    ],
    reference=reference,
    infer=_infer,
    law=Ordered("src", shape=lambda call: of_call(call).batch, slices=_slices, restrict=_restrict),
    samples=_samples,
    doc="""A copy of `src` with the updates applied, as if one by one in row-major order.

    `indices` of shape B + (k,) address the first k axes; so does a tuple of k arrays that broadcast
    to B. `updates` broadcasts to B + src.shape[k:]. `reduce` is "update", "add", "sub", "mul",
    "max" or "min". `out=src` works in place, and `src=None` starts from zeros of `shape`.

    With `axis`, the indices address the axes from that one on, one-dimensional ones are positions
    on it, and `updates` broadcasts to src.shape[:axis] + B + src.shape[axis + k:].

    With out_of_range="raise", negative indices count from the end, and a bad one raises and leaves
    `out` as it was. "skip" drops each update that has a negative or too large index.
    """,
)
