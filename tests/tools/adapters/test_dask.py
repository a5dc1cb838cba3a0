"""The bundled operators on Dask arrays."""

import pickle

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import opdock as od
from opdock.testing import assert_same

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")

RANDOM = np.random.default_rng(7)
X = (RANDOM.standard_normal((9, 7)) * 100).astype("float32")
examples = settings(settings.get_profile("ci"), suppress_health_check=HealthCheck, max_examples=25)


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def chunked(array):
    """Any chunking of the array, empty chunks included."""

    def sizes(extent):
        cuts = st.lists(st.integers(0, extent), max_size=3)
        return cuts.map(lambda found: tuple(np.diff([0, *sorted(found), extent]).tolist()))

    return st.tuples(*map(sizes, array.shape)).map(lambda chunks: da.from_array(array, chunks))


@examples
@given(st.data(), st.sampled_from([X[::-1], X[0], X[:, :1], X[None, :1], X[0, 0, ...]]))
def test_broadcasting_in_any_chunks(data, b):
    result = od.ops.sub(data.draw(chunked(X)), data.draw(chunked(b) | st.just(b)))
    assert isinstance(result, da.Array)
    assert_same(result.compute(), X - b)


def test_numbers_lists_and_attributes():
    x = np.arange(12, dtype="uint8").reshape(4, 3)
    lazy = da.from_array(x, 2)
    assert_same(od.ops.sub(lazy, 5, policy="saturate").compute(), np.maximum(x, 5) - 5)
    assert_same(od.ops.sub([1, 2, 3], lazy).compute(), np.uint8([1, 2, 3]) - x)


@pytest.mark.parametrize("x", [X[:0], X[:, :0], X[0, 0, ...], X[:1, :1], X.astype(">f4")])
def test_empty_single_and_big_endian(x):
    assert_same(od.ops.floor(da.from_array(x, 2)).compute(), od.ops.floor(x))


def test_a_reduction_of_dask_is_an_operand():
    x = da.from_array(X, 4)
    assert_same(od.ops.sub(x, x.min()).compute(), X - X.min())


def test_quantized_tensors():
    quant, out_quant = od.Quant(0.9, 128), od.Quant(1.3, 100)
    a = od.Tensor.quantize(X, quant, "qasymm8")
    lazy = od.ops.sub(od.Tensor(da.from_array(a.numpy(), 4), quant), a[0], out_quant=out_quant)
    expected = od.ops.sub(a, a[0], out_quant=out_quant)
    assert lazy.info == expected.info and "lazy" in repr(lazy)
    assert_same(lazy.compute().numpy(), expected.numpy())
    assert_same(lazy.dequantize().compute(), expected.dequantize())


def test_result_keeps_the_chunks_and_reads_only_those_needed():
    read = []

    def note(block, block_id=None):
        read.append(block_id)
        return block

    x = da.from_array(X, (4, 3)).map_blocks(note, meta=X[:0, :0])
    result = od.ops.floor(x)
    assert result.chunks == x.chunks and not read
    assert_same(result[4:8, :3].compute(), np.floor(X[4:8, :3]))
    assert read == [(1, 0)]


def test_numpy_operands_are_read_at_the_call():
    row = X[0].copy()
    result = od.ops.sub(da.from_array(X, 4), row)
    row[:] = 0
    assert_same(result.compute(), X - X[0])


@examples
@given(st.data(), st.sampled_from([None, 0, 3, (0, None)]), st.sampled_from(["propagate", "omit"]))
def test_merged_results_have_global_coordinates(data, limit, nan):
    values = st.sampled_from([[0.0, -0.0], [1, 2, 3], [1, 2, np.nan], [np.nan]])
    x = np.random.default_rng(1).choice(data.draw(values), X.shape).astype("float32")
    lazy = data.draw(chunked(x))
    found, pair = dask.compute(
        od.ops.minmax_location(lazy, nan=nan, limit=limit), od.ops.minmax(lazy, nan=nan)
    )
    expected = od.ops.minmax_location(x, nan=nan, limit=limit)
    assert_same(np.array(pair), np.array([expected.min, expected.max]))
    for field in ("min", "max", "min_count", "max_count", "min_locations", "max_locations"):
        assert_same(np.asarray(getattr(found, field)), np.asarray(getattr(expected, field)))


POINTS = RANDOM.integers(-7, 7, (5, 6, 2))
UPDATES = (10 ** RANDOM.uniform(-4, 8, (5, 6, 7))).astype("float32")
SCATTERS = {
    "points": (POINTS, UPDATES[..., 0]),
    "rows": (POINTS[..., :1], UPDATES),
    "broadcast": (POINTS[..., :1], UPDATES[0, 0]),
    "tuple": ((POINTS[:, :1, 0], POINTS[0, :, 1]), UPDATES[..., 0]),
    "positions": (POINTS[0, :, 0].astype("int8"), UPDATES[0]),
    "one point": (POINTS[:1, 0], UPDATES[:1, 0, 0]),
    "none": (POINTS[:0], UPDATES[:0, :, 0]),
}


@pytest.mark.parametrize(("indices", "updates"), SCATTERS.values(), ids=SCATTERS)
@settings(examples, max_examples=8)
@given(
    data=st.data(),
    reduce=st.sampled_from(["update", "add"]),
    out_of_range=st.sampled_from(["raise", "skip"]),
)
def test_scatter_with_everything_chunked(indices, updates, data, reduce, out_of_range):
    def chunk(value):
        return tuple(map(chunk, value)) if isinstance(value, tuple) else data.draw(chunked(value))

    options = {"reduce": reduce, "out_of_range": out_of_range}
    src = chunk(X).persist()
    result = od.ops.scatter(src, chunk(indices), chunk(updates), **options)
    assert_same(result.compute(), od.ops.scatter(X, indices, updates, **options))
    assert result.chunks == tuple(tuple(filter(None, sizes)) for sizes in src.chunks)
    assert_same(src.compute(), X)


def test_scatter_from_zeros_has_default_chunks():
    with dask.config.set({"array.chunk-size": "64B"}):
        result = od.ops.scatter(None, da.from_array(POINTS, 2), 1.0, reduce="add", shape=X.shape)
    assert np.prod(result.numblocks) > 1
    assert_same(result.compute(), od.ops.scatter(None, POINTS, 1.0, reduce="add", shape=X.shape))


@pytest.mark.parametrize("chunks", [-1, 4])
def test_first_bad_index_has_its_global_position(chunks):
    points = POINTS.copy()
    points[3, 4, 1], points[4, 0, 0] = 7, 99
    result = od.ops.scatter(da.from_array(X, chunks), da.from_array(points, (1, 3, 1)), 1)
    with pytest.raises(IndexError, match=r"index 7 at position \(3, 4\) .* axis 1 of size 7"):
        result.compute()


def test_mistakes_are_refused_at_the_call():
    x = da.from_array(X, 4)
    refusals = {
        "do not broadcast": lambda: od.ops.sub(x, x.T),
        "float32 but b is int8": lambda: od.ops.sub(x, x.astype("int8")),
        "dask.array.store": lambda: od.ops.floor(x, out=X.copy()),
        "out= cannot be used": lambda: od.ops.floor(X, out=x),
        "x: .*compute_chunk_sizes": lambda: od.ops.floor(x[x > 0]),
        "lose its mask": lambda: od.ops.floor(da.ma.masked_less(x, 0)),
        "no data": lambda: od.ops.sub(x, od.TensorInfo(X.shape, "F32")),
        "unknown kernel": lambda: od.ops.floor(x, kernel="floor.none"),
    }
    for message, call in refusals.items():
        with pytest.raises(od.Error, match=message):
            call()


@pytest.mark.parametrize("lie", [lambda block: block.astype("float16"), lambda block: block[:1]])
def test_chunks_that_belie_their_description_are_refused(lie):
    with pytest.raises(od.ValidationError, match="declares a chunk as float32"):
        od.ops.floor(da.from_array(X, 4).map_blocks(lie, meta=X[:0, :0])).compute()


def test_plans_take_dask_arrays():
    x = da.from_array(X, 4)
    plan = od.configure("sub", x, X[0])
    assert_same(plan.run(x, 2 * X[0]).compute(), X - 2 * X[0])
    with pytest.raises(od.ValidationError, match="this plan is for"):
        plan.run(x, x)
    with pytest.raises(od.ValidationError, match="window= cannot be used"):
        plan.run(x, X[0], window=plan.window)


def test_tasks_run_on_a_device():
    if len(od.devices()) == 1:
        pytest.skip("no OpenCL device")
    x = da.from_array(X, 4)
    assert_same(od.ops.floor(x, device="opencl").compute(scheduler="threads"), np.floor(X))
    with pytest.raises(od.ValidationError, match=r"b: .*Bring it to the host"):
        od.ops.sub(x, od.Tensor(X).to("opencl"))


def test_names_tell_calls_apart():
    x = da.arange(6, chunks=2).astype("int8")
    calls = [
        lambda: od.ops.sub(x, 1),
        lambda: od.ops.sub(x, 2),
        lambda: od.ops.sub(1, x),
        lambda: od.ops.sub(x, 1, policy="saturate"),
        lambda: od.ops.sub(x.rechunk(3), 1),
        lambda: od.ops.sub(x, 1, kernel=od.kernels("sub")[-1]),
        lambda: od.ops.bitwise_or(x, 1),
    ]
    names = [call().name for call in calls]
    assert len(set(names)) == len(names) and names == [call().name for call in calls]


def test_making_a_lazy_result_builds_nothing(python, tmp_path):
    """Nor does unpickling one, as a scheduler does. And its name is the same in any process."""
    here = od.ops.sub(da.arange(6, chunks=2).astype("int8"), [1], policy="saturate")
    (tmp_path / "graph").write_bytes(pickle.dumps(here))
    script = f"""
        import pickle, sys, dask.array as da, opdock as od
        pickle.load(open({str(tmp_path / "graph")!r}, "rb"))
        print(any(name.startswith("opdock._bundled") for name in sys.modules))
        print(od.ops.sub(da.arange(6, chunks=2).astype("int8"), [1], policy="saturate").name)
    """
    printed = python(script, OPDOCK_CACHE_DIR=str(tmp_path / "cache"))
    assert printed.split() == ["False", here.name]
    assert not list(tmp_path.rglob("*.so"))


@pytest.mark.parametrize("wrap", [np.asarray, od.Tensor])
def test_an_array_is_not_taken_for_its_transpose(wrap):
    zeros, a = da.zeros((2, 2), chunks=1), np.arange(4.0).reshape(2, 2)
    both = od.ops.sub(od.ops.sub(zeros, wrap(a)), od.ops.sub(zeros, wrap(a.T)))
    assert od.Tensor(both).numpy().tolist() == [[0, 1], [-1, 0]]


@pytest.mark.parametrize(
    "call",
    [
        lambda x: od.configure("sub", x, 1),
        lambda x: od.fuse(lambda a: a + 1)(x),
        lambda x: od.Tensor(x).info,
        lambda x: od.Tensor(x)[1:],
        lambda x: od.Tensor(np.arange(3)).copy_from(x),
    ],
)
def test_an_unknown_size_is_refused_with_a_remedy(call):
    x = da.arange(6, chunks=2)
    with pytest.raises(od.ValidationError, match="compute_chunk_sizes"):
        call(x[x > 2])
    call(x[x > 2].compute_chunk_sizes())
