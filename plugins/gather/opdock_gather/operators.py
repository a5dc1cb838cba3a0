"""The gather operator, its reference and how it splits."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from opdock import TensorInfo, Window
from opdock.plugin import (
    ALL_FLOATS,
    INTEGERS,
    Array,
    Attribute,
    Call,
    Independent,
    Indexing,
    Indices,
    Operand,
    Operator,
    Sample,
    Values,
)


@functools.lru_cache(maxsize=64)
def indexing_of(call: Call) -> Indexing:
    inputs = call.inputs
    return Indexing.of(inputs["src"].shape, inputs["indices"], call.attributes["axis"])


def reference(src: Array, indices: Any, axis: int | None, out_of_range: str) -> Array:
    indexing = Indexing.of(src.shape, indices, axis)
    coordinates, kept = indexing.resolve("gather", indices, out_of_range == "skip")
    result = np.zeros((*indexing.leading, indexing.count, *indexing.row), src.dtype)
    layers: tuple[Any, ...] = (slice(None),) * indexing.axis
    result[(*layers, kept)] = src[(*layers, *coordinates)]
    return result.reshape(indexing.shape)


def _slices(call: Call, window: Window) -> dict[str, Any]:
    indices, out = indexing_of(call).slices(call["indices"], window)
    return {"indices": indices, "out": out}


def _samples(dtype: str, shape: tuple[int, ...]) -> Iterator[Sample]:
    """`shape` is about that of the result."""
    count = math.prod(shape)
    yield Sample(Values(count + 1), (Indices(shape, count + 1),))
    yield Sample(Values(3), (Indices(shape, 3, low=-3, dtype="int8"),))
    yield Sample(Values(5000), (Indices(shape, 5000, dtype="uint16"),))
    points = Indices((*shape, 1, 2), 9, low=-2, dtype="int32")
    yield Sample(Values((7, 5)), points, out_of_range="skip")
    pair = Indices(shape, 7, low=-7, dtype="int16"), Indices(shape[-1:], 5, dtype="uint64")
    yield Sample(Values((2, 7, 5)), pair, axis=1)
    for width, mode in [(3, "raise"), (6, "skip"), (37, "raise"), (48, "skip"), (272, "raise")]:
        rows = count // width + 1
        indices = Indices((rows, 1), rows + (mode == "skip"), dtype="uint32")
        yield Sample(Values((rows, width)), indices, out_of_range=mode)
    yield Sample(Values((*shape, 3)), Indices(2, 3, dtype="uint8"), axis=-1)
    yield Sample(Values((3, 9, 16)), Indices(count // 48 + 1, 9, low=-9), axis=1)
    yield Sample(Values((3, *shape)), Indices(2, 3))


GATHER = Operator(
    "gather",
    inputs=["src", Operand("indices", role="index")],
    dtypes=("bool", *INTEGERS, *ALL_FLOATS),
    attributes=[
        Attribute("axis", None, convert=Indexing.as_axis),
        Attribute("out_of_range", "raise", choices=["raise", "skip"]),
    ],
    reference=reference,
    infer=lambda call: TensorInfo(indexing_of(call).shape, call.dtype),
    law=Independent(shape=lambda call: indexing_of(call).batch, slices=_slices),
    samples=_samples,
    doc="""The elements or rows of `src` that the indices address.

    `indices` of shape B + (k,) address k axes from `axis` on, by default the first k; so does a
    tuple of k arrays that broadcast to B. One-dimensional indices are positions. The result has the
    shape src.shape[:axis] + B + src.shape[axis + k:]: gather(x, (i,), axis=1) is np.take(x, i, 1).

    With out_of_range="raise", negative indices count from the end, and a bad one raises and leaves
    `out` as it was. With "skip", an index that is negative or too large gives zeros.
    """,
)
