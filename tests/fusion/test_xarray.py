"""Fused functions on xarray's objects, against their undecorated selves."""

import concurrent.futures
import copy
import pickle
import subprocess
import sys
import tracemalloc

import dask.array as da
import numpy as np
import pytest

import opdock as od

xr = pytest.importorskip("xarray")
dask = pytest.importorskip("dask")

WEIGHTS = np.arange(5, dtype="f4")


def scene(backing="numpy"):
    """Small multiples of 1/4, so that sums are exact in any order."""
    random = np.random.default_rng(0)
    nir, red = random.integers(1, 40, (2, 4, 3, 5)).astype("f4") / 4
    nir[1, 2, 3] = red[0, 0, 0] = np.nan
    dims = "time", "y", "x"
    ds = xr.Dataset(
        {
            "nir": (dims, nir, {"units": "1", "band": 8}),
            "red": (dims, red, {"units": "1", "band": 4}),
            "level": (("x", "y"), random.integers(0, 9, (5, 3), "i2")),
        },
        {
            "time": np.arange("2020-01-30", "2020-02-03", dtype="M8[D]").astype("M8[ns]"),
            "y": ("y", [10.0, 20, 30], {"units": "m"}),
            "x": np.arange(5),
            "name": ("x", list("abcde")),
        },
        {"title": "scene"},
    )
    return ds.assign(ds.chunk(time=2, x=3).data_vars.variables) if backing == "dask" else ds


def refuse_to_compute(*args, **keywords):
    raise AssertionError("a Dask array was computed")


def assert_plain(item):
    variables = item.variables if type(item) is xr.Dataset else {0: item.variable, **item._coords}
    for each in variables.values():
        assert type(each) in (xr.Variable, xr.IndexVariable)
        assert "opdock" not in type(each._data).__module__


def assert_same(got, expected, is_exact=True):
    assert type(got) is type(expected)
    if type(got) in (tuple, list):
        for one, other in zip(got, expected, strict=True):
            assert_same(one, other, is_exact)
    elif type(got) in (xr.DataArray, xr.Dataset):
        assert_plain(got)
        pairs = [(got, expected)]
        if type(got) is xr.Dataset:
            assert list(got.variables) == list(expected.variables)
            pairs = [(got[name], expected[name]) for name in got]
        for one, other in pairs:
            assert (type(one.data), one.dtype) == (type(other.data), other.dtype)
            assert one.encoding == other.encoding
            if type(one.data) is np.ndarray:
                assert one.data.strides == other.data.strides
        got, expected = got.compute(scheduler="sync"), expected.compute(scheduler="sync")
        if not is_exact:
            xr.testing.assert_allclose(got, expected, rtol=2e-6, atol=1e-6)
            expected = expected.copy(data=dict(got) if type(got) is xr.Dataset else got.data)
        xr.testing.assert_identical(got, expected)
    else:
        np.testing.assert_equal(got, expected)


def ratio(a, b):
    return (a - b) / (a + b)


def ndvi(ds):
    return ratio(ds.nir, ds.red).where(ds.level > 2).clip(-0.5, 0.5).mean("time")


def in_steps(ds):
    total = ds.nir * 2
    total.attrs["units"] = f"{total.shape} of {total.dtype} along {total.dims}, {len(total)}"
    for name in ds:
        total = total + ds[name]
    return total.rename("total")


FUSED = {
    "operators": lambda ds: (-ds.nir + 2) * abs(ds.red) / (1 - ds["level"] ** 2 // 3 % 4 + 9),
    "masks": lambda ds: ~(ds.nir > ds.red) & (ds.level != 3) | ds.nir.isnull(),
    "where": lambda ds: (ds.nir.where(ds.red > 3, -ds.red), ds.level.where(ds.level > 2)),
    "where by functions": lambda ds: ds.nir.where(lambda x: x > 3, lambda x: x * 2),
    "xr.where": lambda ds: xr.where(ds.level > 3, ds.nir, 0),
    "ufuncs": lambda ds: np.maximum(np.sqrt(ds.nir), ds.level),
    "astype": lambda ds: (ds.nir.fillna(0) * 3).round().astype("u1"),
    "fillna": lambda ds: ds.nir.fillna(ds.red),
    "anomaly": lambda ds: ds.red - ds.red.max("x"),
    "skipna": lambda ds: (ds.nir.sum("x"), ds.nir.sum("x", skipna=False), ds.nir.min(["y", "x"])),
    "counts": lambda ds: (ds.nir.count("time"), (ds.red > 9).any("x"), ds.level.sum()),
    "min_count": lambda ds: ds.nir.sum("time", min_count=4),
    "no dimensions": lambda ds: ds.nir / (ds.nir.max() + 1),
    "keep_attrs": lambda ds: ds.nir.max("x", keep_attrs=False),
    "np.sum": lambda ds: np.sum(ds.nir * 2),
    "by name": lambda ds: ds.level * ds.nir.isel(x=0, drop=True),
    "transposed": lambda ds: (ds.nir * 2).transpose("x", ...) + ds.red,
    "coordinates": lambda ds: (ds.nir * (ds.y / 8), ds.level > ds.y, ds.y < ds.nir),
    "inner join": lambda ds: ds.nir.isel(x=[0, 3, 2]) + ds.red.isel(x=slice(2, None), y=[2, 0]),
    "join of steps": lambda ds: (ds.nir + 1)[:, 1:, 1:] * (ds.red - 1)[:, :2, :3],
    "selections": lambda ds: (ds.nir + 1).sel(y=20).isel(x=slice(1, 4)) * 2,
    "by lists": lambda ds: (ds.nir + 1).isel(x=[4, 0], y=[1, 1]) * 2,
    "diff": lambda ds: (ds.nir * 2).diff("x"),
    "datasets": lambda ds: (ds * 2 - ds.level).max("y") + ds,
    "ufunc of a dataset": lambda ds: np.floor(ds[["nir", "red"]]).where(ds.level > 1),
    "assign": lambda ds: ds.assign(a=ds.nir - 1, b=lambda d: d.red * 2).assign_attrs(c=1),
    "as a coordinate": lambda ds: ds.assign_coords(twice=ds.level * 2),
    "pipe": lambda ds: ds.nir.pipe(ratio, ds.red),
    "captured": lambda ds: WEIGHTS * ds.nir + WEIGHTS,
    "broadcast": lambda ds: xr.broadcast(ds.level * 2, ds.nir)[0] + 1,
    "in steps": in_steps,
}
ROUNDED = {
    "ndvi": ndvi,
    "exp": lambda ds: np.exp(-ds.nir),
    "standardized": lambda ds: (ds.nir - ds.nir.mean("x")) / ds.nir.std("x", ddof=1),
    "means": lambda ds: ds.mean("x"),
}


@pytest.mark.parametrize("backing", ["numpy", "dask"])
@pytest.mark.parametrize("name", [*FUSED, *ROUNDED])
def test_what_is_fused(name, backing):
    function, ds, theirs = (FUSED | ROUNDED)[name], scene(backing), scene(backing)
    with dask.config.set(scheduler=refuse_to_compute):
        got = od.fuse(function, strict=True)(ds)
    assert_same(got, function(theirs), name in FUSED)
    if backing == "numpy":
        assert_same(ds, theirs)
        assert_same(od.fuse(function)(scene()), got)
        assert od.fuse(function).explain(ds).passes


def test_a_chain_is_one_pass_with_the_callers_lines():
    (only,) = od.fuse(lambda ds: ratio(ds.nir, ds.red).clip(-1, 1) * 2).explain(scene()).passes
    assert [step.op for step in only.steps] == ["sub", "add", "div", "clip", "mul"]
    assert all("test_xarray.py" in str(step.line) for step in only.steps)


def test_a_chain_is_one_task_for_each_chunk():
    ds = scene("dask")
    got = od.fuse(lambda ds: ratio(ds.nir, ds.red) * 2)(ds)
    assert got.chunks == ds.nir.chunks
    assert len({*got.data.dask} - {*ds.nir.data.dask, *ds.red.data.dask}) == ds.nir.data.npartitions


def test_large_arrays_make_no_temporary():
    a = xr.DataArray(np.arange(1 << 18, dtype="f4").reshape(512, 512) % 7, dims=("y", "x"))
    function = od.fuse(lambda a: (ratio(a, a + 1).where(a > 2) * 2).mean("x"))
    assert_same(function(a), function.__wrapped__(a), False)
    tracemalloc.start()
    function(a)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < a.nbytes / 2


def updates(ds):
    before = ds.nir * 2
    ds["nir"] += 1
    after = ds.nir * 2
    ds.nir.loc[{"y": 20}] = 0
    later = ds.red + 1
    ds.red.values[0] = 7
    last = ds.red - 1
    np.nan_to_num(ds.red, copy=False, nan=-1)
    ds["new"] = before + after
    ds.attrs["title"] = "changed"
    ds.red.attrs["band"] = 5
    return before, after, later, last


def shared_memory(ds):
    twice = ds.nir * 2
    row, alias, own, reader = twice[0], twice.rename("alias"), twice.copy(), twice + 1
    row[1] = -1
    twice *= 2
    return twice, row, alias, own, reader, ds.level.astype("i2", copy=False).data is ds.level.data


def outer_join(ds):
    with xr.set_options(arithmetic_join="outer"):
        return (ds.level + 1)[1:] * ds.level[:3]


OTHERS = {
    "groupby": lambda ds: (ds.nir * 2).groupby("time.month").max() + 1,
    "groupby's operators": lambda ds: (ds.nir * 2).groupby("name") - ds.nir.groupby("name").max(),
    "rolling": lambda ds: (ds.nir * 2).rolling(x=2).max() + 1,
    "quantile": lambda ds: (ds.nir * 2).quantile(0.5, "x") + 1,
    "concat": lambda ds: xr.concat([ds.nir * 2, ds.red + 1], "band") - 1,
    "dot": lambda ds: (ds.level * 2) @ ds.level,
    "drop": lambda ds: (ds.nir * 2).where(ds.y > 10, drop=True),
    "values": lambda ds: ((ds.nir * 2).values, (ds.nir * 2).data, np.asarray(ds.nir * 2) + 1),
    "numbers": lambda ds: (float(ds.nir.max()), ds.level.sum().item(), bool((ds.red > 0).any())),
    "pandas": lambda ds: (ds.level * 2).to_pandas().to_dict(),
    "text": lambda ds: (repr(ds.level * 2), "%s" % (ds.level * 2)),
    "attrs": lambda ds: (ds * 2).assign_attrs(top=ds.level.max()).attrs["top"],
    "od.ops": lambda ds: (ds.level * 2, od.ops.sub(ds.level.data, 1, out=ds.level.data))[0],
    "times": lambda ds: ((ds.time - ds.time[0]) * (ds.level + 1), ds.time.dt.day * 2),
    "strings": lambda ds: (ds["name"] == "b", xr.where(ds.level > 2, "high", "low")),
    "objects": lambda ds: (ds.level + 1).astype(object) * 2,
    "complex": lambda ds: (ds.level * 1j + 1).real,
    "copies": lambda ds: (copy.deepcopy(ds * 2), pickle.loads(pickle.dumps(ds * 2))),
    "builtins": lambda ds: (sum(each * 2 for each in ds.values()), [x + 1 for x in ds.level * 2]),
    "variables": lambda ds: xr.DataArray(ds.level.variable * 2 < (ds.nir + 1).variable),
    "apply_ufunc": lambda ds: xr.apply_ufunc(np.negative, ds.nir * 2),
    "updates": updates,
    "shared memory": shared_memory,
    "outer join": outer_join,
}


@pytest.mark.parametrize("function", OTHERS.values(), ids=OTHERS)
def test_all_else_keeps_its_meaning(function):
    ours, theirs = scene(), scene()
    assert_same(od.fuse(function)(ours), function(theirs))
    assert_same(ours, theirs)


def test_dask_stays_lazy_through_a_hand_over():
    def function(ds):
        twice = ds.nir * 2
        twice[0] = 1
        return twice.cumsum("x") + 1

    with dask.config.set(scheduler=refuse_to_compute):
        got = od.fuse(function)(scene("dask"))
    assert_same(got, function(scene("dask")))


def test_dask_with_a_type_that_interp_misstates():
    def function(ds):
        return (ds.nir.drop_vars("name") * 2).interp(y=[15.0]) + 1

    assert_same(od.fuse(function)(scene("dask")), function(scene("dask")))


def test_a_write_to_an_array_that_a_dask_step_reads():
    def function(ds):
        offsets = np.zeros(5, "f4")
        moved = ds.nir + offsets
        offsets[0] = 5
        return moved.dims, offsets

    assert od.fuse(function)(scene("dask"))[1].tolist() == [5, 0, 0, 0, 0]


def test_a_hand_over_is_listed_and_refused():
    def function(ds):
        return (ds.nir * 2).median("x") + 1

    assert [x.what for x in od.fuse(function).explain(scene()).handed_over] == ["DataArray.median"]
    with pytest.raises(od.ValidationError, match=r"test_xarray.py:\d+: .*DataArray.median"):
        od.fuse(function, strict=True)(scene())
    with pytest.raises(od.ValidationError, match=r"test_xarray.py:\d+: .*np.arcsinh"):
        od.fuse(lambda ds: np.arcsinh(ds.nir), strict=True)(scene())


@pytest.mark.parametrize(
    "function",
    [
        lambda ds: (ds.nir * 2).mean("depth"),
        lambda ds: xr.where(ds.nir[1:] > 2, ds.nir, 0),
        lambda ds: ds.nir * 2 + np.ones(7),
        lambda ds: ~(ds.nir * 2),
        lambda ds: (ds * 2)["green"],
        lambda ds: 1 if ds.nir > 2 else 0,
    ],
)
def test_errors_are_xarrays(function):
    with pytest.raises((ValueError, TypeError, KeyError)) as expected:
        function(scene())
    with pytest.raises(expected.type) as got:
        od.fuse(function)(scene())
    assert str(got.value) == str(expected.value)


def test_beside_plain_arrays_and_other_fused_functions():
    inner = od.fuse(ratio)

    def function(a, x):
        return inner((x + 1) * a, a - x) * x.max()

    a, fused = scene().nir, od.fuse(function, strict=True)
    assert_same(fused(a, WEIGHTS), function(a, WEIGHTS))
    assert any(
        {"div", "mul"} <= {x.op for x in each.steps} for each in fused.explain(a, WEIGHTS).passes
    )


def test_what_is_left_elsewhere_is_real():
    kept = []

    def function(ds):
        ds["twice"] = ds.level * 2
        kept.append(ds.level + 1)
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            kept.append(pool.submit(xr.DataArray.cumsum, ds.level * 3).result())
        kept.append(ds.level - 1)
        raise RuntimeError

    with pytest.raises(RuntimeError):
        od.fuse(function)(ds := scene())
    assert_same(
        [ds.twice.rename("level"), *kept],
        [ds.level * 2, ds.level + 1, (ds.level * 3).cumsum(), ds.level - 1],
    )


def test_a_subclass_keeps_its_own_operators():
    class Own(xr.DataArray):
        __slots__ = ()

        def __rmul__(self, other):
            return "own"

    assert od.fuse(lambda a, b: (a + 1) * b)(scene().level, Own([1])) == "own"


def test_only_what_is_used_is_read_from_a_file():
    reads = []

    class Stored(xr.backends.BackendArray):
        shape, dtype = (100, 3), np.dtype("f4")

        def __getitem__(self, key):
            reads.append((data := np.ones(self.shape, self.dtype)[key.tuple]).shape)
            return data

    def function(ds):
        return ds.assign(c=ds.a.isel(t=slice(2)) * 2 + 1)

    ds = xr.Dataset(
        {x: (("t", "x"), xr.core.indexing.LazilyIndexedArray(Stored())) for x in "ab"},
        {"t": np.arange(100)},
    )
    assert od.fuse(function, strict=True)(ds).c[:2].values.tolist() == [[3] * 3] * 2
    assert reads == [(2, 3)]


def test_a_loop_does_not_keep_each_turns_array():
    def function(a):
        total = a[0]
        for _ in range(24):
            total = total + a.isel(t=[0]).squeeze("t")
        return total

    a, fused = xr.DataArray(np.ones((1, 4)), dims=("t", "x")), od.fuse(function)
    assert_same(fused(a), function(a))
    assert max(len(each.steps) for each in fused.explain(a).passes) < 20


@pytest.mark.slow
def test_xarray_is_not_imported_unasked():
    code = "import sys, numpy, opdock; opdock.fuse(numpy.exp)(numpy.ones(3)); print(*sys.modules)"
    assert b"xarray" not in subprocess.check_output([sys.executable, "-c", code], timeout=60)


@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_an_array_larger_than_memory_stays_lazy_with_its_chunks(dtype):
    def job(a):
        return a.sum("t"), a.isnull(), a.count("t"), (a * 2).fillna(0), a.where(a.notnull())

    data = da.ones((100, 200_000, 200_000), dtype=dtype, chunks=(50, 100_000, 100_000))
    huge = xr.DataArray(data, dims=("t", "y", "x"))
    for ours, theirs in zip(od.fuse(job, strict=True)(huge), job(huge), strict=True):
        assert (ours.chunks, ours.dtype) == (theirs.chunks, theirs.dtype)
