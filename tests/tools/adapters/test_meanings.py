"""Arrays that mean more than their values: refused where bare values would be wrong."""

import numpy as np
import pytest
from pytest import importorskip as library

import opdock as od

# When Arrow refuses an export, NumPy asks again in the old way.
pytestmark = pytest.mark.filterwarnings("ignore:Exporting an unversioned DLPack capsule")

VALUES, MASK = np.array([3.0, 9999, 5]), np.array([False, True, False])
SQUARE = np.arange(4.0).reshape(2, 2)
COLUMNS = {"whole": [3.0, 4.0], "holed": [None, 5]}


def in_dictionary(values):
    return library("pyarrow").DictionaryArray.from_arrays([0, 1, 2], values)


def in_runs(values):
    return library("pyarrow.compute").run_end_encode(values)


def tensors(rows):
    arrow = library("pyarrow")
    kind = arrow.fixed_shape_tensor(arrow.int16(), [1, 3])
    return kind.wrap_array(arrow.array(rows, kind.storage_type))


MASKED = {
    "numpy": lambda: np.ma.array(VALUES, mask=MASK),
    "CCDData": lambda: library("astropy.nddata").CCDData(VALUES, unit="adu", mask=MASK),
    "NDData": lambda: library("astropy.nddata").NDData(VALUES, mask=MASK),
    "Masked": lambda: library("astropy.utils.masked").Masked(VALUES, MASK),
}
HOLED = {
    "nullable series": lambda: library("pandas").Series([3, None, 5], dtype="Int64"),
    "nullable array": lambda: library("pandas").array([3, None, 5], dtype="Float32"),
    "nullable frame": lambda: library("pandas").DataFrame(COLUMNS).astype({"holed": "Int8"}),
    "series on arrow": lambda: library("pandas").Series(
        [3, None, 5], dtype=library("pandas").ArrowDtype(library("pyarrow").int32())
    ),
    "categories": lambda: library("pandas").Series([3, None, 5], dtype="category"),
    "arrow": lambda: library("pyarrow").array(VALUES, mask=MASK),
    "chunked arrow": lambda: library("pyarrow").chunked_array([[3.0, None], [5.0]]),
    "arrow table": lambda: library("pyarrow").table(COLUMNS),
    "arrow batch": lambda: library("pyarrow").record_batch(COLUMNS),
    "dictionary": lambda: in_dictionary([3, None, 5]),
    "dictionary's index": lambda: library("pyarrow").array([3, None, 5]).dictionary_encode(),
    "chunked dictionary": lambda: library("pyarrow").chunked_array([in_dictionary([3, None, 5])]),
    "chunked index": lambda: library("pyarrow").chunked_array([HOLED["dictionary's index"]()]),
    "unused null": lambda: library("pyarrow").chunked_array([in_dictionary([3, 4, 5, None])]),
    "runs": lambda: in_runs([3, None, 5]),
    "chunked runs": lambda: library("pyarrow").chunked_array([in_runs([3]), in_runs([None, 5])]),
    "table of encodings": lambda: library("pyarrow").table(
        {"a": in_dictionary([3, None, 4]), "b": in_runs([None, 4, 5]), "c": [4, 4, None]}
    ),
    "batch with whole runs": lambda: library("pyarrow").record_batch(
        {"a": in_runs([3, 4]), "b": [None, 5]}
    ),
    "tensor's element": lambda: tensors([[3, None, 5]]),
    "chunked tensors": lambda: library("pyarrow").chunked_array([tensors([[3, None, 5]])]),
    "whole tensor": lambda: tensors([[9, 9, 9], [3, 4, 5], None])[1:],
}


def assert_refused_everywhere(x, words):
    for call in (od.Tensor, lambda x: od.ops.floor(VALUES, out=x), lambda x: od.ops.floor([x, x])):
        with pytest.raises(od.ValidationError, match=words):
            call(x)


@pytest.mark.parametrize("make", MASKED.values(), ids=MASKED)
def test_a_mask_is_refused_with_a_remedy(make):
    x = make()
    assert_refused_everywhere(x, "would lose its mask")
    remedy = od.validate("minmax", x).reason.partition("Pass ")[2][:-1]
    names = {"np": np, "x": x, "value": 4}
    assert od.ops.minmax(eval(remedy, names)) == (3, 5)


@pytest.mark.parametrize("make", HOLED.values(), ids=HOLED)
def test_missing_values_are_refused_with_a_remedy(make):
    x = make()
    assert_refused_everywhere(x, "has missing values")
    remedy = od.validate("minmax", x).reason.partition(" pass ")[2][:-1]
    values = eval(remedy, {"np": np, "x": x})
    assert od.ops.minmax(values, nan="omit") == (3, 5)
    assert np.isnan(values).any() == (make is not HOLED["unused null"])


@pytest.mark.parametrize("dtype", ["Int64", "float64", "category"])
def test_a_column_with_none_missing_is_taken(dtype):
    x = library("pandas").Series([3, np.nan if dtype == "float64" else 4, 5], dtype=dtype)
    with pytest.warns(RuntimeWarning, match="bare values"):
        assert od.ops.minmax(x, nan="omit") == (3, 5)


def test_encoded_arrow_arrays_without_nulls_are_taken():
    for x in (in_dictionary([3, 4, 5]), in_runs([None, 3, 5])[1:], tensors([None, [3, 4, 5]])[1:]):
        assert od.ops.minmax(x) == (3, 5)


def test_a_tensor_takes_no_dask_array_of_masked_chunks():
    da = library("dask.array")
    x = da.ma.masked_greater(da.from_array(VALUES, chunks=2), 10)
    for call in (
        od.Tensor,
        od.Tensor(VALUES.copy()).copy_from,
        lambda x: od.Tensor.quantize(x, od.Quant(1, 0), "qasymm8"),
    ):
        with pytest.raises(od.ValidationError, match="would lose its mask") as caught:
            call(x)
    remedy = str(caught.value).partition("Pass ")[2][:-1]
    filled = eval(remedy, {"dask": library("dask"), "x": x, "value": 4})
    assert od.Tensor(filled).numpy().tolist() == [3, 4, 5]


def test_a_ccd_frame_without_a_mask_is_taken():
    assert od.ops.minmax(library("astropy.nddata").CCDData(VALUES, unit="adu")) == (3, 9999)


def lengths(units):
    return [2.0] * units.km, [500.0] * units.m, [-498]


def series():
    x = library("pandas").Series(VALUES)
    return x, x[::-1], [-2, 0, 2]


def frame():
    x = library("pandas").DataFrame(SQUARE, columns=["mask", "requires_grad"])
    return x, x.T, [[0, -1], [1, 0]]


def labelled(wrap):
    x = library("xarray").DataArray(wrap(SQUARE), {"mask": ("y", [True, False])}, ["y", "x"])
    return x, x.T, [[0, -1], [1, 0]]


MEANINGFUL = {
    "astropy": lambda: lengths(library("astropy.units")),
    "pint": lambda: lengths(library("pint").UnitRegistry()),
    "series": series,
    "frame": frame,
    "xarray": lambda: labelled(np.asarray),
    "xarray over dask": lambda: labelled(library("dask.array").from_array),
}


@pytest.mark.filterwarnings("ignore:The unit of the quantity is stripped")
@pytest.mark.parametrize("make", MEANINGFUL.values(), ids=MEANINGFUL)
def test_units_and_labels_that_differ_are_refused(make):
    a, b, by_position = make()
    plan = od.configure("sub", np.asarray(a), np.asarray(b))
    for call in (
        od.ops.sub,
        plan.run,
        lambda a, b: od.ops.floor([np.asarray(a).view(np.memmap), a, b]),
        lambda a, b: od.ops.sub([a], [[b]]),
        lambda a, b: od.Tensor([a, b]),
        lambda a, b: od.ops.floor(a, out=b),
    ):
        with pytest.raises(od.ValidationError, match=r"bare values|by position"):
            call(a, b)
    assert od.ops.sub(np.asarray(a), np.asarray(b)).tolist() == by_position


@pytest.mark.filterwarnings("ignore:.*bare values")
def test_units_are_seen_in_chunks_and_columns():
    km, m, _ = lengths(library("astropy.units"))
    lazy, column = library("dask.array").from_array, library("astropy.table").Column
    for a, b in [(column(km), column(m)), (lazy(km, asarray=False), lazy(m, asarray=False))]:
        with pytest.raises(od.ValidationError, match="a is in km but b is in m"):
            od.ops.sub(a, b)


def test_labels_that_differ_are_refused_outside_elementwise_calls():
    (x, reverse, _), rows, (grid, transpose, _) = series(), frame()[0], labelled(np.array)
    for call in (
        lambda: od.ops.scatter(np.zeros(3), (x.argsort(),), reverse),
        lambda: od.ops.scatter(SQUARE, (x[:2].argsort(),), rows[::-1]),
        lambda: od.ops.scatter(rows, ([0, 1],), rows.iloc[:, ::-1]),
        lambda: od.ops.scatter(grid, ([0], [0]), 9, out=transpose),
    ):
        with pytest.raises(od.ValidationError, match="by position"):
            call()


def test_aligned_operands_and_those_that_are_not_paired_are_taken():
    x, reverse, _ = series()
    grid, transpose, _ = labelled(np.asarray)
    with pytest.warns(RuntimeWarning, match="bare values"):
        assert not od.ops.sub(*x.align(reverse)).any()
        assert not od.ops.sub(*library("xarray").broadcast(grid, transpose)).any()
        assert od.ops.sub(grid, grid[0]).tolist() == [[0, 0], [2, 2]]
        assert od.ops.scatter(x, [0], x[2:]).tolist() == [5, 9999, 5]
        assert od.ops.gather(x, x.argsort()[::-1]).tolist() == [9999, 5, 3]
        assert od.ops.scatter(SQUARE, (x[:1].argsort(),), frame()[0].iloc[1])[0, 1] == 3
        column = library("astropy.table").Column
        assert od.ops.gather(column(VALUES, unit="m"), column([2], unit="pix")) == 5
        assert od.ops.sub(column([2], unit="J"), column([2], unit="N m")) == 0


@pytest.mark.filterwarnings("ignore:The unit of the quantity is stripped")
@pytest.mark.parametrize("make", MEANINGFUL.values(), ids=MEANINGFUL)
def test_units_and_labels_that_agree_are_dropped_with_a_warning(make):
    a = make()[0]
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="units and labels are ignored") as caught:
            assert not od.ops.sub(a, a).any()
        assert caught.pop(RuntimeWarning).filename == __file__


def test_labels_inside_a_list_are_warned_of():
    with pytest.warns(RuntimeWarning, match="labels"):
        od.ops.floor([series()[0]] * 2)


def test_plain_subclasses_get_no_warning():
    assert od.ops.minmax(VALUES.view(np.memmap)) == (3, 9999)


def test_arrow_s_packed_bools():
    flags = library("pyarrow").array([True, False, True])
    assert od.ops.where(flags, VALUES, 0).tolist() == [3, 0, 5]
    with pytest.raises(od.ValidationError, match="does not share its memory"):
        od.ops.greater(VALUES, 4, out=flags)
