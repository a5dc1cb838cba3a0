"""Operators that know nothing of Dask get it from their window laws."""

import numpy as np
import pytest

import opdock as od
from _opdock_backends.native import _runtime
from opdock.plugin import Independent, Merged, Operand, Operator, Ordered
from opdock.testing import assert_same

da = pytest.importorskip("dask.array")

X = np.random.default_rng(3).integers(0, 9, (12, 10)).astype("int32")
CHUNKS = [-1, 1, (5, 3), ((0, 7, 0, 5), (1, 9))]


def operator(name, reference, shape=None, inputs=("x",), **options):
    infer = shape and (lambda call: od.TensorInfo(shape(*call["x"].shape), "int32"))
    return Operator(
        name, inputs=inputs, dtypes="int32", reference=reference, infer=infer, **options
    )


def cut(**choose):
    """Slices for each name, from the window's."""
    return lambda call, window: {name: pick(*window.slices) for name, pick in choose.items()}


def same(*axes):
    return axes


def mirrored(rows, columns):
    return slice(len(X) - rows.stop, len(X) - rows.start), columns


def rows_of(call):
    return call["x"].shape[:1]


def smooth(x):
    padded = np.pad(x, [(2, 2), (1, 1)], "edge")
    return padded[4:, 2:] - 2 * padded[:-4, :-2] + x


def horner(total, x):
    """Depends on the order of the elements."""
    total = np.zeros(4, "int32") if total is None else total.copy()
    for value in x.flat:
        total = total * 3 + value
    return total


def folding(name, **options):
    law = Ordered("total", shape=lambda call: call["x"].shape, slices=cut(x=same), **options)
    inputs = [Operand("total", optional=True, in_place=True), "x"]

    def infer(call):
        return call["total"] or od.TensorInfo(4, "int32")

    return Operator(name, inputs=inputs, dtypes="int32", reference=horner, infer=infer, law=law)


def threads_kept_off_the_pool(x):
    serial = _runtime.set_serial(True)
    _runtime.set_serial(serial)
    return np.full_like(x, serial)


TENSORS = [
    operator(
        "halo",
        lambda x: x[2:] - x[:-2],
        lambda rows, columns: (rows - 2, columns),
        law=Independent(slices=cut(x=lambda r, c: (slice(r.start, r.stop + 2), c), out=same)),
    ),
    operator(
        "transpose",
        lambda x: x.T,
        lambda rows, columns: (columns, rows),
        law=Independent(slices=cut(x=lambda r, c: (c, r), out=same)),
    ),
    operator(
        "flip",
        lambda x: x[::-1],
        same,
        law=Independent(slices=cut(x=same, out=mirrored)),
    ),
    operator(
        "halve",
        lambda x: x[::2],
        lambda rows, columns: (rows // 2, columns),
        law=Independent(slices=cut(x=lambda r, c: (slice(2 * r.start, 2 * r.stop), c), out=same)),
    ),
    operator(
        "sort_rows",
        np.sort,
        same,
        law=Independent(shape=rows_of, slices=cut(x=same, out=same)),
    ),
    operator(
        "interleaved",
        np.negative,
        same,
        law=Independent(
            shape=lambda call: (2,),
            slices=cut(
                x=lambda w: (slice(w.start, None, 3 - w.stop + w.start),),
                out=lambda w: (slice(w.start, None, 3 - w.stop + w.start),),
            ),
        ),
    ),
    operator("smooth", smooth, same, law=Independent(halo=(2, 1))),
    operator("unsplit", lambda x: np.sort(x, axis=0), same),
]
OTHERS = [
    operator(
        "zeros_at",
        lambda x: np.argwhere(x == 0),
        law=Merged(
            lambda call, parts: np.unique(np.concatenate(parts), axis=0),
            lambda found, window: found + window.start,
        ),
    ),
    operator("median", np.median),
    operator("serial", threads_kept_off_the_pool, same, law=Independent()),
    folding("fold"),
    folding("fold_in_chunks", restrict=lambda call, region, x: {"x": x}),
]


@pytest.fixture(scope="module")
def ops(plugin):
    registry = od.Registry()
    registry.register(plugin(TENSORS + OTHERS), "lawful")
    return registry.ops


@pytest.mark.parametrize("chunks", CHUNKS)
@pytest.mark.parametrize("each", TENSORS, ids=lambda each: each.name)
def test_tensor_results(ops, each, chunks):
    result = getattr(ops, each.name)(da.from_array(X, chunks))
    assert_same(result.compute(), each.reference(X))


def test_chunks_follow_the_law(ops):
    x = da.from_array(X, (4, 6))
    assert ops.transpose(x).chunks == x.T.chunks
    assert ops.halve(x).chunks == ((2, 2, 2), (6, 4))
    assert ops.sort_rows(x).chunks == ((4, 4, 4), (10,))
    assert ops.smooth(x).chunks == x.chunks
    assert np.prod(ops.unsplit(x).numblocks) == 1


@pytest.mark.parametrize("chunks", CHUNKS)
def test_host_results(ops, chunks):
    x = da.from_array(X, chunks)
    assert_same(ops.zeros_at(x).compute(), np.argwhere(X == 0))
    assert ops.median(x).compute() == np.median(X)


def test_merging_is_a_tree(ops):
    tasks = dict(ops.zeros_at(da.from_array(X, 1)).dask)
    assert max(len(getattr(task, "dependencies", ())) for task in tasks.values()) <= 8


@pytest.mark.parametrize("chunks", CHUNKS)
@pytest.mark.parametrize(("name", "partitions"), [("fold", 1), ("fold_in_chunks", 2)])
def test_ordered_parts_are_applied_in_row_major_order(ops, name, partitions, chunks):
    start = np.int32([1, 2, 3, 4])
    total, x = da.from_array(start, 2).persist(), da.from_array(X, chunks)
    result = getattr(ops, name)(total, x)
    assert np.prod(result.numblocks) == partitions
    assert_same(result.compute(), horner(start, X))
    assert_same(total.compute(), start)
    assert_same(getattr(ops, name)(None, x).compute(), horner(None, X))


def test_tasks_keep_off_the_thread_pool(ops):
    assert ops.serial(da.from_array(X, 6)).compute(scheduler="synchronous").all()
    assert not ops.serial(X).any()
