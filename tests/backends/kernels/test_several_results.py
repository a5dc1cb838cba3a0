"""Operators with several results, of each kind, in every way that one can be called."""

import pickle
import re
from pathlib import Path

import dask.array as da
import numpy as np
import pytest

import opdock as od
from opdock.plugin import (
    Elementwise,
    Independent,
    Operator,
    fused_kernel,
    hookimpl,
    native_kernels,
    numpy_kernel,
    opencl_kernel,
    portable_kernels,
)
from opdock.testing import assert_same, check

X = (np.arange(6 * 37, dtype=np.int16).reshape(6, 37) * 7919 % 201 - 100).astype(np.int16)
BEST = od.which("sub", "int16").isa


def halves(a, b):
    return a + b, (a - b).astype(np.float32)


def running(x):
    return np.cumsum(x, 1, dtype=x.dtype), np.sum(x < 0, 1, dtype=np.int32)


def centred(x):
    top = np.max(x, 1, keepdims=True)
    return x - top, top


def slopes(x):
    wide = np.pad(x, 1, "edge")
    return wide[2:, 1:-1] - x, wide[1:-1, 2:] - x


def image(call):
    if call["x"].ndim != 2 or not call["x"].size:
        raise od.ValidationError("x is a matrix with elements.")
    return call["x"]


def by_rows(call, window):
    return {"x": window.slices, "out": (window.slices, window.slices)}


def launch(launcher, x, sums, counts):
    launcher.launch("running", launcher.groups_for(x.shape[0]), x, *x.shape, sums, counts)


ROWS = Independent(shape=lambda call: call["x"].shape[:1], slices=by_rows)
HALVES = Elementwise(
    "halves", inputs=["a", "b"], dtypes="int16", out_dtype=(None, "float32"), reference=halves
)
RUNNING = Operator(
    "running",
    inputs=["x"],
    dtypes="int16",
    reference=running,
    infer=lambda call: (image(call), od.TensorInfo(call["x"].shape[:1], "int32")),
    law=ROWS,
)
CENTRED = Operator(
    "centred",
    inputs=["x"],
    dtypes="int16",
    reference=centred,
    infer=lambda call: (image(call), od.TensorInfo((call["x"].shape[0], 1), call.dtype)),
    law=ROWS,
)
SLOPES = Operator(
    "slopes",
    inputs=["x"],
    dtypes="int16",
    reference=slopes,
    infer=lambda call: (image(call), call["x"]),
    law=Independent(halo=1),
)
CALLS = {"halves": (X, X[0]), "running": (X,), "centred": (X,), "slopes": (X,)}


class Several:
    OPDOCK_API = 1

    @hookimpl
    def opdock_operators(self):
        return [HALVES, RUNNING, CENTRED, SLOPES]

    @hookimpl
    def opdock_kernels(self):
        yield from portable_kernels(HALVES, "sources/halves.c", isas=BEST)
        yield from native_kernels(RUNNING, "sources/running.c", isas="baseline")
        yield opencl_kernel(RUNNING, "sources/running.cl", run=launch)
        yield from (fused_kernel(each, each.reference) for each in (CENTRED, SLOPES))


@pytest.fixture(scope="module")
def registry():
    registry = od.Registry()
    registry.register(Several())
    return registry


@pytest.fixture(params=CALLS)
def case(request, registry):
    """The operator's name and function, its inputs, and the right results."""
    name, inputs = request.param, CALLS[request.param]
    return name, getattr(registry.ops, name), inputs, globals()[name](*inputs)


@pytest.fixture(params=["cpu", "reference", "opencl"])
def options(request):
    if request.param == "reference":
        return {"kernel": "several.numpy"}
    return {"device": "cpu" if request.param == "cpu" else request.getfixturevalue("opencl")}


def test_a_tuple_of_new_arrays(case, options):
    _, op, inputs, expected = case
    for _ in range(2):  # the second takes the route that the first found
        results = op(*inputs, **options)
        assert type(results) is tuple and {type(each) for each in results} == {np.ndarray}
        assert_same(results, expected)


@pytest.mark.parametrize("given", [(0,), (1,), (0, 1)])
def test_out_is_a_tuple_with_none_for_a_new_result(case, options, given):
    _, op, inputs, expected = case
    for layout in (np.zeros_like, lambda x: np.zeros(x.shape, x.dtype.newbyteorder())[::-1]):
        out = tuple(layout(x) if n in given else None for n, x in enumerate(expected))
        results = op(*inputs, out=out, **options)
        assert all(results[n] is out[n] for n in given)
        assert_same(results, expected)


def test_an_out_may_be_an_input(case, options):
    _, op, (x, *others), expected = case
    x = x.copy()
    assert_same(op(x, *others, out=(x, None), **options), expected)


def test_tensors_stay_on_their_device(case, device):
    _, op, inputs, expected = case
    tensors = [od.Tensor(each).to(device) for each in inputs]
    second = od.Tensor.empty(expected[1].shape, expected[1].dtype, device)
    for out in (None, (None, second), (None, second)):
        results = op(*tensors, out=out)
        assert [each.device for each in results] == [tensors[0].device] * 2
        assert (results[1] is second) == bool(out)
        assert_same(results, expected)


def test_pyopencl_arrays(case, opencl):
    import pyopencl
    import pyopencl.array

    _, op, inputs, expected = case
    queue = pyopencl.CommandQueue(pyopencl.create_some_context(interactive=False))
    arrays = [pyopencl.array.to_device(queue, each) for each in inputs]
    second = pyopencl.array.empty(queue, expected[1].shape, expected[1].dtype)
    results = op(*arrays, out=(None, second))
    assert results[1] is second
    assert_same(tuple(each.get() for each in results), expected)


def test_a_wrong_out_is_refused_and_untouched(case, options):
    _, op, inputs, (first, second) = case
    good = np.zeros_like(first)
    for out, words in [
        (good, "tuple with an array or None for each of the 2 results"),
        ((good,), "for each of the 2 results"),
        ((good, np.zeros(3, "int8")), r"out\[1\] is int8 \(3,\)"),
        ((good, np.broadcast_to(second, second.shape)), "read-only"),
    ]:
        with pytest.raises(od.ValidationError, match=words):
            op(*inputs, out=out, **options)
        assert not good.any()


def test_outs_that_overlap_are_refused(registry, options):
    first, second = np.zeros_like(X), np.zeros_like(X)
    inside = registry.fuse(lambda x, out, **_: registry.ops.slopes(x, out=out))
    for slopes_of in (registry.ops.slopes, inside):
        slopes_of(X, out=(first, second), **options)
        with pytest.raises(od.ValidationError, match="overlap"):
            slopes_of(X, out=(first, first[::-1]), **options)


def test_one_result_takes_no_tuple():
    with pytest.raises(od.ValidationError, match="out: expected an array"):
        od.ops.floor(np.ones(3), out=(np.ones(3),))


def test_plans_and_windows(case, registry, options):
    name, _, inputs, expected = case
    plan = registry.configure(name, *(od.Tensor(each).info for each in inputs), **options)
    assert plan.out == tuple(od.Tensor(each).info for each in expected)
    assert_same(plan.run(*inputs), expected)
    out = tuple(map(np.zeros_like, expected))
    for part in plan.window.split(4):
        plan.run(*inputs, out=out, window=part)
    assert_same(out, expected)
    with pytest.raises(od.ValidationError, match="window= needs out="):
        plan.run(*inputs, out=(out[0], None), window=part)


def test_dask_runs_each_part_once(case, registry):
    name, op, (x, *others), expected = case
    results = op(da.from_array(x, chunks=(2, 20)), *others)
    assert all(each.npartitions >= 3 for each in results)
    with od.record() as log:
        assert_same(da.compute(*results), expected)
    if name in ("halves", "running"):
        assert sum(each.count for each in log.calls) == results[0].npartitions


@pytest.mark.parametrize("kind", ["numpy", "large", "dask", "opencl"])
def test_inside_a_fused_function(case, registry, kind, request):
    name, op, (x, *others), _ = case
    x = np.tile(x, (200, 1)) if kind == "large" else x

    def job(x, call):
        first, second = call(x + 1, *others)
        return first[1:] * 2, second - 1, second

    device = request.getfixturevalue("opencl") if kind == "opencl" else None
    given = da.from_array(x, chunks=(2, 20)) if kind == "dask" else x
    for _ in range(2):
        results = registry.fuse(job, strict=True)(given, op, device=device)
        assert_same(da.compute(*results), job(x, globals()[name]))


def test_elementwise_results_are_steps_of_one_pass(registry):
    @registry.fuse
    def job(x):
        total, difference = registry.ops.halves(x * 2, 3)
        return total * difference

    (only,) = job.explain(od.TensorInfo((100,), "int16")).passes
    assert [each.op for each in only.steps].count("halves") == 2
    (only,) = registry.fuse(lambda x: registry.ops.halves(x, 3)[1]).explain(X).passes
    assert [each.out.dtype for each in only.steps] == ["float32"]


def test_a_kernel_with_its_own_loops_runs_once_for_all_results(registry):
    @registry.fuse
    def job(x):
        sums, counts = registry.ops.running(x)
        return int(sums.max()), counts + 1

    with od.record() as log:
        job(X)
    assert [each.count for each in log.calls if each.op == "running"] == [1]
    plan = registry.fuse(registry.ops.running).configure(od.TensorInfo((2, 3), "int16"))
    assert plan.out == (od.TensorInfo((2, 3), "int16"), od.TensorInfo((2,), "int32"))


def test_out_inside_a_fused_function(case, registry):
    _, op, (x, *others), expected = case

    @registry.fuse
    def job(x):
        before = x + 0
        _, second = op(x, *others, out=(x, None))
        return before, second

    changed = x.copy()
    assert_same((*job(changed), changed), (x, expected[1], expected[0]))


def test_a_claim_on_a_ufunc_with_two_results(plugin):
    frexp = Elementwise(
        "frexp", inputs=["x"], dtypes="float32", out_dtype=(None, "int32"), reference=np.frexp
    )
    guest, registry = plugin([frexp], [numpy_kernel(frexp, np.frexp, name="a")]), od.Registry()
    type(guest).opdock_numpy_functions = hookimpl(lambda self: {np.frexp: "frexp"})
    registry.register(guest, "guest")
    x = np.float32([0.3, 8, -1e-9])
    assert_same(registry.fuse(lambda x: np.frexp(x * 2), strict=True)(x), np.frexp(x * 2))


def test_a_plan_pickles():
    od.register(Several())
    try:
        plan = pickle.loads(pickle.dumps(od.configure("running", X)))
        assert_same(plan.run(X), running(X))
    finally:
        od.unregister("several")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"reference": lambda x: x}, "must return a tuple of 2 arrays"),
        ({"reference": lambda x: (x, x[0])}, r"returned int16 \(37,\)"),
        ({"infer": lambda call: (call["x"], 3)}, "not a TensorInfo or a tuple of them"),
        ({"infer": lambda call: (call["x"],) * 9}, "2 to 8 results"),
    ],
)
def test_an_author_s_mistakes(plugin, changes, words):
    fields = {"reference": lambda x: (x, x), "infer": lambda call: (call["x"],) * 2} | changes
    registry = od.Registry()
    registry.register(plugin([Operator("both", inputs=["x"], dtypes="int16", **fields)]), "guest")
    with pytest.raises(od.PluginError, match=words):
        registry.ops.both(X)


@pytest.mark.slow
def test_all_pass_the_kit(registry):
    report = check("several", registry=registry)
    assert report, report


@pytest.mark.slow
@pytest.mark.parametrize(
    ("right", "wrong", "fails", "words"),
    [
        ("value < 0", "value <= 0", "lengths", r"result\[1\]"),
        ("row, 1, &negative", "row, row != 4, &negative", "lengths", r"result\[1\]\[4\]"),
        (
            "od_write(call, &call->out[1], row, 1, &negative)",
            "((int32_t *)call->out[1].data)[row] = negative",
            "guard bytes",
            r"of out\[1\]",
        ),
    ],
)
def test_the_kit_finds_a_fault_in_a_later_result(plugin, tmp_path, right, wrong, fails, words):
    source = (Path(__file__).parent / "sources/running.c").read_text()
    (tmp_path / "faulty.c").write_text(source.replace(right, wrong))
    od.register(plugin([RUNNING], native_kernels(RUNNING, tmp_path / "faulty.c", isas=BEST)), "bad")
    try:
        (failure,) = check("bad", devices="cpu").failures
        assert failure.check == fails and re.search(words, failure.message)
        with pytest.raises(AssertionError):
            exec(failure.reproducer)
    finally:
        od.unregister("bad")
