"""What the reductions take and give, and what they refuse."""

import subprocess
import sys

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same, lay_out, on_every_kernel

GRID = np.arange(6, dtype="float32").reshape(2, 3)
OPS = ["sum", "any", "all", "count_nonzero"]

REFUSALS = {
    "axis too large": (GRID, {"axis": 2}, r"shape \(2, 3\), so no axis 2. Valid axes are -2 to 1"),
    "axis too small": (GRID, {"axis": (0, -3)}, "no axis -3"),
    "axis of no axes": (np.array(1.0), {"axis": 0}, "Leave axis out"),
    "axis twice": (GRID, {"axis": (1, -1)}, "names an axis twice"),
    "bool axis": (GRID, {"axis": True}, "expected None, an integer or a tuple"),
    "float axis": (GRID, {"axis": (1.0,)}, "expected None, an integer or a tuple"),
    "keepdims": (GRID, {"keepdims": "yes"}, "keepdims: expected True or False"),
    "quantized": (od.Tensor(np.ones(3, "uint8"), od.Quant(1)), {}, "but got qasymm8"),
    "out's shape": (GRID, {"axis": 0, "out": np.zeros((1, 3), "float32")}, r"out is.*\(1, 3\)"),
    "out's type": (GRID, {"axis": 0, "out": np.zeros(3, "int8")}, "out is int8"),
    "NumPy's dtype": (GRID, {"dtype": "float64"}, "unexpected argument 'dtype'"),
}


@pytest.mark.parametrize("op", ["sum", "count_nonzero"])
@pytest.mark.parametrize(("x", "options", "reason"), REFUSALS.values(), ids=REFUSALS)
def test_refuses(op, x, options, reason):
    with pytest.raises(od.ValidationError, match=f"^{op}: .*{reason}") as refusal:
        getattr(od.ops, op)(x, **options)
    assert od.validate(op, x, **options).reason == str(refusal.value)


def test_a_missing_axis_is_an_index_error_too():
    with pytest.raises(IndexError):
        od.ops.sum(GRID, 2)


@pytest.mark.parametrize(("good", "bad"), [(1, True), (1, 1.0), ((1,), (True,)), ((1,), (1.0,))])
def test_an_axis_that_only_equals_an_earlier_one_is_refused(good, bad):
    for _ in range(3):
        assert_same(od.ops.sum(GRID, good), [3, 12])
    with pytest.raises(od.ValidationError, match="axis"):
        od.ops.sum(GRID, bad)


def test_an_axis_may_be_numpys_integer_or_a_list():
    for axis in (np.int8(-1), [1], (np.uint64(1),)):
        assert_same(od.ops.sum(GRID, axis), [3, 12])


@on_every_kernel(OPS, "float32")
def test_no_elements_give_numpys_values(run):
    function = getattr(np, run.kernel.op)
    for shape in [(0,), (3, 0), (0, 70), (2, 0, 70), (0, 0)]:
        for axis in (None, 0, -1, ()):
            x = np.empty(shape, "float32")
            assert_same(run(x, axis), np.array(function(x, axis)))


@on_every_kernel("sum", "float32")
def test_the_highest_rank(run):
    x = GRID.reshape(2, *[1] * 30, 3)
    assert_same(run(x, -1), np.float32([3, 12]).reshape(2, *[1] * 30))
    assert_same(run(x, tuple(range(31))), [3, 5, 7])


@on_every_kernel("sum", "float32")
def test_results_are_of_the_inputs_kind_on_every_call(run):
    """Lengths and ranks change between calls, and earlier results stay as they were."""
    results = []
    for shape in [(3,), (3,), (3,), (4,), (2, 3), (2, 3), (2, 5), (), (3,), (2, 3, 4), (0,)]:
        x = np.ones(shape, "float32")
        resident = od.Tensor(x).to(run.device)
        for options in [{}, {"keepdims": True}, {"axis": -1}][: 3 if shape else 2]:
            expected = x.sum(**options)
            plain, wrapped, stays = (run(each, **options) for each in (x, od.Tensor(x), resident))
            assert type(plain) is type(expected)
            assert type(wrapped) is type(stays) is od.Tensor
            assert (wrapped.device.name, stays.device) == ("cpu", run.device)
            results += [(each, np.array(expected)) for each in (plain, wrapped, stays)]
    for result, expected in results:
        assert_same(result, expected)


def test_plain_calls_choose_scalar_or_array_by_the_rank_of_each():
    for shape in [(3,), (3,), (5,), (2, 5), (2, 5), (4, 1), (7,), (1, 1, 1), (1,)] * 2:
        x = np.ones(shape, "int16")
        for axis in (0, -1, None):
            result, expected = od.ops.sum(x, axis), x.sum(axis)
            assert type(result) is type(expected)
            assert_same(result, expected)


@pytest.mark.parametrize(
    ("op", "values", "dtype", "expected"),
    [
        ("sum", [2**24, 1, 1], "float32", 2**24 + 2),
        ("sum", [0.5, 2], "float16", 2.5),
        ("sum", [2**64 - 2, 1], "uint64", 2**64 - 1),
        ("mean", [1, 2], "float32", 1.5),
        ("count_nonzero", [0.5, 0], "int64", 1),
        ("any", [0.5, 0], "bool", True),
    ],
)
def test_a_list_takes_outs_type_only_where_that_decides_the_result(op, values, dtype, expected):
    assert getattr(od.ops, op)(values, out=np.zeros((), dtype)).item() == expected


def test_an_out_of_no_axes_is_returned_as_it_is():
    out = np.zeros((), "float32")
    for _ in range(3):
        assert od.ops.sum(GRID, out=out) is out
        assert type(od.ops.sum(GRID)) is np.float32
    assert out == 15


@pytest.mark.skipif(len(od.devices()) < 2, reason="needs an OpenCL device")
def test_a_pyopencl_array_gives_one_on_its_queue():
    import pyopencl as cl
    import pyopencl.array as cl_array

    queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
    x = cl_array.to_device(queue, GRID)
    for axis in (None, None, 0, 1, None):
        result = od.ops.sum(x, axis)
        assert type(result) is cl_array.Array
        assert result.queue == queue
        assert_same(result.get(), np.array(GRID.sum(axis)))


@on_every_kernel("sum", "float32")
def test_out_may_overlap_x_although_a_second_fold_reads_x_again(run):
    rows = np.outer([2**24, 1, 2**-60], np.ones(1500)).astype("float32")
    for _ in range(2):
        for row in (0, (2, slice(None, None, -1))):
            x = lay_out(rows, "plain", run.device)
            assert_same(run(x, 0, out=x[row]), [2**24 + 2] * 1500)
            assert_same(x[1], rows[1])
    x = lay_out(rows, "plain", run.device)
    assert_same(run(x, (), out=x[::-1]), rows)


@on_every_kernel("sum", "float32")
def test_repeated_elements_count_each_time(run):
    x = lay_out(np.broadcast_to(GRID[:, None], (2, 1000, 3)), "broadcast", run.device)
    assert_same(run(x, 1), GRID * 1000)
    assert_same(run(x, (0, 1)), [3000, 5000, 7000])
    assert_same(run(x, 2), np.float32([[3] * 1000, [12] * 1000]))


SCRATCH = """
import resource
import numpy as np
import opdock as od

hard = np.array([2**24, 1, 2**-60, -1, -(2**-60)], ">f4")  # staged, and folded twice
for length in (1 << 15, 1 << 21):
    x = np.broadcast_to(hard, (length, 5))
    assert od.ops.sum(x) == length * 2**24
    assert od.ops.sum(x, 0)[1] == length
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in KiB on Linux")
def test_scratch_memory_does_not_grow_with_the_reduced_length():
    """A byte for each element would be 10 MiB."""
    peaks = subprocess.check_output([sys.executable, "-c", SCRATCH], timeout=300)
    short, long = map(int, peaks.split())
    assert long - short < 1024
