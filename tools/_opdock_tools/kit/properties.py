"""An elementwise kernel against a Python function of single elements."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from _opdock_backends.native.kernels import DEFAULT_MIN_WORKLOAD_BYTES
from opdock._values.dtypes import Array, DTypeLike
from opdock._values.info import Quant, Shape
from opdock._values.tensor import Tensor
from .compare import assert_same
from .decorators import Run
from .grid import edge_values, storage_of
from .memory import LAYOUTS, lay_out

_THREADS = (1, 2, 7)
# With 67 elements a row has a body and a tail on every ISA level. The other shapes are drawn.
_FIXED_SHAPES: Sequence[Shape] = [(), (67,), (2, 0, 3), (3, 67)]
_TRIALS = 12


def _draw_shapes(rng: np.random.Generator, trial: int, count: int) -> list[Shape]:
    """Shapes that broadcast. One of them, at least, is whole."""
    drawn = tuple(rng.integers(1, 10, rng.integers(1, 4)).tolist())
    shape = _FIXED_SHAPES[trial] if trial < len(_FIXED_SHAPES) else drawn
    parts = [
        tuple(1 if rng.random() < 0.3 else extent for extent in shape[rng.integers(2) :])
        for _ in range(count)
    ]
    if np.broadcast_shapes(*parts) != shape:
        parts[rng.integers(count)] = shape
    return parts


def _draw_values(rng: np.random.Generator, storage: np.dtype[Any], shape: Shape) -> Array:
    """A third each of edges, random bits and small numbers."""
    size, unsigned = math.prod(shape), f"u{storage.itemsize}"
    small: Array = rng.normal(0, 8, size)
    if storage.kind in "biu":
        small = small > 0 if storage.kind == "b" else small.astype(np.int64)
    kinds = [
        rng.choice(edge_values(storage).view(unsigned), size),
        np.frombuffer(rng.bytes(size * storage.itemsize), unsigned),
        small.astype(storage).view(unsigned),
    ]
    return np.asarray(np.choose(rng.integers(3, size=size), kinds)).view(storage).reshape(shape)


def _as_numbers(array: Array) -> Any:
    flat = array.ravel()
    return (flat if flat.dtype.kind in "biu" else flat.astype(np.float64)).tolist()


def _as_stored(numbers: list[Any], storage: np.dtype[Any]) -> Array:
    if storage.kind in "iu":
        wrapped = [int(each) % 256**storage.itemsize for each in numbers]
        return np.array(wrapped, f"u{storage.itemsize}").view(storage)
    if storage.kind in "bf":
        return np.array(numbers, storage)
    # ml_dtypes goes by way of float32. Rounding to odd on that way keeps the two roundings as one.
    exact = np.array(numbers, np.float64)
    single = exact.astype(np.float32)
    odd = (single.view(np.uint32) - (np.abs(single) > np.abs(exact))) | (single != exact)
    return np.asarray(odd.view(np.float32).astype(storage))


def assert_elementwise(
    run: Run,
    oracle: Callable[..., Any],
    *,
    attributes: Mapping[str, Any] | None = None,
    input_dtypes: Sequence[DTypeLike] | None = None,
    out_dtype: DTypeLike | None = None,
    quants: Sequence[Quant | None] | None = None,
    tolerance: Any = 0.0,
    seed: int = 0,
) -> None:
    """Raise AssertionError unless `run` equals `oracle`, applied to one element of each input.

    Seeded trials cover shapes, broadcasting, every layout, and 1, 2 and 7 threads. The oracle takes
    Python numbers (the stored integers of quantized inputs, whose `quants` are given) and returns
    one, which is wrapped or rounded once to `out_dtype`. Types default to `run.dtype`. `attributes`
    go to the operator, and `tolerance` to `assert_same`.
    """
    __tracebackhide__ = True
    types = input_dtypes or [run.dtype] * len(run._subject.operator.inputs)
    storages, out_storage = list(map(storage_of, types)), storage_of(out_dtype or run.dtype)
    rng = np.random.default_rng(seed)
    turns = [rng.permutation(len(LAYOUTS)) for _ in types]
    for trial in range(_TRIALS):
        shapes = _draw_shapes(rng, trial, len(types))
        arrays = [_draw_values(rng, *pair) for pair in zip(storages, shapes, strict=True)]
        with np.errstate(all="ignore"):
            numbers = list(map(oracle, *map(_as_numbers, np.broadcast_arrays(*arrays))))
            expected = _as_stored(numbers, out_storage).reshape(np.broadcast_shapes(*shapes))

        threads = _THREADS[trial % len(_THREADS)]
        if threads > 1:  # repeated along a new first axis, until there is work for each thread
            work = expected.size * storage_of(run.dtype).itemsize
            copies = threads * DEFAULT_MIN_WORKLOAD_BYTES // work + 1 if work else 2
            expected = np.broadcast_to(expected, (copies, *expected.shape))
            arrays[0] = np.broadcast_to(arrays[0], expected.shape)
        layouts = [LAYOUTS[turn[trial % len(LAYOUTS)]] for turn in turns]
        inputs = [
            lay_out(Tensor(array, quant) if quant else array, layout, run.device)
            for array, quant, layout in zip(
                arrays, quants or [None] * len(types), layouts, strict=True
            )
        ]
        try:
            assert_same(run.on_threads(threads)(*inputs, **attributes or {}), expected, tolerance)
        except AssertionError as error:
            given = "".join(
                f"\n{layout} {array.dtype} {array.shape}: {np.array2string(array, threshold=80)}"
                for array, layout in zip(arrays, layouts, strict=True)
            )
            raise AssertionError(f"{error}, on {threads} threads, from{given}") from None
