"""Rows, updates, lookups and counts as parts of a pass. See random_large.py too."""

import os
import runpy
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import opdock as od
from opdock.plugin import Count, IndexOutOfRangeError, Lookup, Operand, Operator, numpy_kernel
from opdock.testing import assert_same, lay_out

SCRIPT, ROOT = Path(__file__).with_name("random_large.py"), Path(__file__).parents[2]
check = runpy.run_path(str(SCRIPT))["check"]
QUANTIZE = runpy.run_path(str(ROOT / "examples/quantize.py"))["quantize"].__wrapped__
RNG = np.random.default_rng(0)
X = RNG.normal(0, 3, (70, 500)).astype("f4")
BYTES, TABLE = RNG.integers(256, size=X.shape, dtype="u1"), RNG.permutation(256).astype("u1")


def softmax(x):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1)[:, None]


def layer_norm(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * x[0]


def diffuse(u):
    new = u.copy()
    new[1:-1, 1:-1] += 0.2 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return new


def tone_curve(image):
    mapped = TABLE[image]
    return mapped, np.bincount(mapped.ravel(), minlength=256)


def wrapped(u):
    return np.roll(u, 1, 0) + np.roll(u, -1, 1) - 2 * u


def padded(u):
    wide = np.pad(u, 1, "edge")
    return wide[2:, 1:-1] - wide[1:-1, :-2]


def nearest(x):
    points = x.reshape(-1, 4)[: x.size // 64]
    return ((points[:, None] - points[:16]) ** 2).sum(-1).argmin(1)


def leapfrog(x, v, dt=0.5):
    v -= dt * x
    x += dt * v


ONCE = [softmax, layer_norm, diffuse, tone_curve, QUANTIZE, wrapped, padded, nearest]


def peak_beyond_results(function, *inputs):
    function(*inputs)
    tracemalloc.start()
    results = function(*inputs)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak - sum(
        x.nbytes for x in (results if type(results) is tuple else [results]) if x is not None
    )


@pytest.mark.parametrize("function", ONCE)
def test_the_input_is_read_once_and_nothing_as_large_is_kept(function):
    x = np.resize(BYTES if function is tone_curve else X, (2048, 1024))
    explanation = od.fuse(function).explain(x)
    assert not explanation.handed_over
    assert sum(np.prod(each.shape) > x.size / 8 for each in explanation.passes) == 1
    assert peak_beyond_results(od.fuse(function), x) < x.nbytes / 16


@pytest.mark.parametrize("function", [softmax, layer_norm, diffuse, tone_curve, QUANTIZE])
def test_so_it_is_on_a_device(opencl, function):
    x = BYTES if function is tone_curve else X
    fused = od.fuse(function)
    passes = fused.explain(x, device=opencl).passes
    assert sum(np.prod(each.shape) > x.size / 8 for each in passes) == 1
    assert_same(fused(x, device=opencl), fused(x))


@pytest.mark.skipif(not Path("/proc/self/clear_refs").exists(), reason="needs Linux")
def test_a_sweep_keeps_its_rows_in_little_memory(python):
    """tracemalloc does not see the extension's own."""
    grown = python(
        """
        import re, numpy as np, opdock as od
        peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
        norm = od.fuse(lambda x: ((y := np.exp(x)) / y.sum(-1, keepdims=True)).argmax(-1))
        x = np.ones((1 << 14, 1024), "f4")
        norm(x[:100])
        before = peak()
        norm(x)
        print(peak() - before)
    """,
        OPDOCK_NUM_THREADS="2",
        OPDOCK_COMPILE="off",
    )
    assert int(grown) < 16 << 10  # in KiB, of 64 MiB


@pytest.mark.parametrize("mode", ["off", "wait"])
@pytest.mark.parametrize("function", [softmax, layer_norm, QUANTIZE])
def test_a_sweep_gives_the_bits_of_its_rows_alone(function, mode, monkeypatch):
    x = X.copy()
    x[3, :4], x[5, 7] = [3e38, 1e-30, -3e38, 1], np.nan  # a sum that needs its second fold
    fused = od.Registry().fuse(function)
    with np.errstate(all="ignore"):
        rows = [fused(np.stack([x[0], row])) for row in x]
    monkeypatch.setenv("OPDOCK_COMPILE", mode)
    found = od.Registry().fuse(function)(x)
    if function is QUANTIZE:
        found, rows = found[0], [each[0] for each in rows]
    assert_same(found, np.stack([each[1] for each in rows]))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("length", [2, 3, 4])
def test_a_short_axis_keeps_its_exact_sum(device, dtype, length, monkeypatch):
    monkeypatch.setenv("OPDOCK_COMPILE", "wait" if length == 3 else "off")
    limits = np.finfo(dtype)
    values = np.array(
        [limits.max, -limits.max, limits.tiny, 1, limits.eps / 2, -0.0, np.inf], dtype
    )
    x = RNG.choice(values, (20000, length))
    found = od.Registry().fuse(lambda x: (x.sum(1), (-x).argmax(1)))(x, device=device)
    exact = od.ops.sum(x[:300], axis=1, kernel="reduce.numpy")
    assert_same(found[0][:300], exact)
    assert_same(found, (od.ops.sum(x, axis=1), (-x).argmax(1)))


@pytest.mark.parametrize(
    "length", [64, 65, 127, 128, 200, 768, 9000, pytest.param(1001, marks=pytest.mark.slow)]
)
def test_rows_of_every_length(every_kernel, length):
    whole = RNG.integers(-50, 50, (131, length))
    for op, dtype in [
        ("sum", "float32"),
        ("sum", "uint8"),
        ("argmax", "float64"),
        ("min", "int16"),
    ]:
        x = whole.astype(dtype)
        for options in every_kernel(od, op, dtype)[:: 1 if length == 1001 else 9]:
            for layout in "plain", "cropped", "strided":
                found = getattr(od.ops, op)(lay_out(x, layout), axis=1, **options)
                assert_same(found, getattr(np, op)(x, axis=1))


def test_a_program_serves_only_lengths_that_suit_it():
    sums = od.Registry().fuse(
        lambda x: (x.sum(0), x - x.max(1, keepdims=True), np.roll(x, 1, 0)[1:])
    )
    for function in sums, od.Registry().fuse(lambda x: (x.sum(0), x - x.max(1, keepdims=True))):
        for shape in (3, 40000), (5, 40000), (4, 40000), (40000, 3), (40000, 4), (50000, 4), (6, 7):
            x = np.resize(BYTES, shape).astype("i4")
            assert_same(function(x), function.__wrapped__(x))


def test_a_device_takes_rows_and_counts_of_many_axes(opencl):
    @od.fuse
    def function(x):
        return x - x.max(-1, keepdims=True), od.ops.scatter(
            None, (x % 7,), 2, reduce="add", shape=(7,)
        )

    whole = np.resize(BYTES, (3,) * 7 + (300,))
    key, out = (slice(2),) * 7, od.Tensor(whole.copy()).to(opencl)
    found = function(od.Tensor(whole).to(opencl)[key], out=(out[key], None))
    assert_same(tuple(each.numpy() for each in found), function(whole[key]))


def test_a_stencil_on_its_own_input_keeps_one_temporary():
    @od.fuse
    def relax(u):
        u[1:-1] = (u[2:] + u[:-2]) / 2

    u = np.resize(X, (2048, 1024))
    expected = u.copy()
    for _ in range(2):
        relax.__wrapped__(expected)
    assert peak_beyond_results(relax, u) < u.nbytes * 1.1
    assert_same(u, expected)


def test_updates_that_follow_one_another_are_one_pass(device):
    expected = X.copy(), X * 2
    x, v = (od.Tensor(each.copy()).to(device) for each in expected)
    leapfrog(*expected)
    assert len(od.fuse(leapfrog).explain(x, v).passes) == 1
    for _ in range(2):
        od.fuse(leapfrog)(x, v)
    leapfrog(*expected)
    assert_same((x.numpy(), v.numpy()), expected)


def test_updates_mean_what_they_do_one_by_one():
    def steps(a, b, c):
        before = a + b
        a += b
        b *= a
        a -= c
        b += missing  # noqa: F821
        return before

    def read_only(x):
        x.flags.writeable = False
        return x

    for make in [
        lambda x: (x, x, 1),
        lambda x: (x[1:], x[:-1], 1),
        lambda x: (x, x + 1, x[0]),
        lambda x: (x, x + 1, np.ones(3)),
        lambda x: (x, read_only(x + 1), 1),
        lambda x: (x.astype("i4"), x + 1, 1),
        lambda x: (x + 1j, x + 1j, 1),
        lambda x: (x, x.astype("g"), 1),
        lambda x: (x.T, (x + 1).T, 2),
    ]:
        for scope in {}, {"missing": 3}:
            function, outcomes = type(steps)(steps.__code__, globals() | scope), []
            for run in function, od.fuse(function):
                arguments = make(np.tile(X, 2))
                try:
                    outcomes.append((run(*arguments), *arguments[:2]))
                except (NameError, ValueError, TypeError) as error:
                    outcomes.append((np.array(len(type(error).__name__)), *arguments[:2]))
            assert_same(outcomes[1], outcomes[0])


@pytest.mark.parametrize("layout", ["plain", "fortran", "strided", "big-endian"])
@pytest.mark.parametrize("shape", [(5, 4), (1, 3), (400, 330)])
def test_joins_have_the_layout_of_numpy(layout, shape):
    def joins(x):
        new = x.copy("K")
        new[1:, :-1] = x[:-1, 1:]
        pads = [
            np.pad(x, ((1, 0), (2, 1)), mode)
            for mode in ("constant", "edge", "wrap", "reflect", "symmetric")
        ]
        rolls = np.roll(x, 2), np.roll(x, (1, -2), (0, 1)), np.roll(x, (1, 1), 0), np.roll(x, 0, 1)
        return (
            new,
            *pads,
            *rolls,
            np.pad(x, 0),
            np.roll(x, 1, ()),
            np.pad(x / 2, 1, constant_values=None),
            np.pad(x, 1, constant_values=2.7),
        )

    x = lay_out(np.resize(BYTES, shape).astype("i2"), layout)
    for found, expected in zip(od.fuse(joins)(x), joins(x), strict=True):
        assert_same(found, expected)
        assert (found.dtype, found.flags.fnc) == (expected.dtype, expected.flags.fnc)
        assert not np.shares_memory(found, x)


def test_a_bad_index_names_its_line_and_comes_before_later_writes(device):
    def used(x, out):
        y = TABLE[x + 1] * 2
        out[...] = y

    def unused(x, out):
        TABLE[x + 1]
        out[...] = 1

    def returned(x, out):
        y = TABLE[x + 1] * 2
        return y[:1]

    x, out = BYTES.astype("i4") % 100, np.zeros(X.shape, "u1")
    x[3, 4] = 300
    for function in used, unused, returned:
        line = function.__code__.co_firstlineno + 1
        with pytest.raises(IndexError, match=rf"test_whole.py:{line}: .*301.*\(3, 4\)") as raised:
            od.fuse(function)(x, out, device=device)
        assert type(raised.value) is IndexError and not out.any()
    with pytest.raises(IndexOutOfRangeError, match="300"):
        od.fuse(lambda x: od.ops.scatter(None, (x * 1,), 1, reduce="add", shape=(99,)))(
            x % 99 + (x == 300) * 297, device=device
        )


def test_a_function_that_catches_a_bad_index_gets_it_at_its_line():
    @od.fuse
    def guarded(x):
        try:
            y = TABLE[x + 1] * 2
        except IndexError:
            y = x
        return y

    x = BYTES.astype("i4") * 2
    assert_same(guarded(x), x)


def test_a_table_is_read_as_it_was(device):
    def function(table, x):
        y = table[x % 256] + table[0]
        table[...] = 0
        return y, table[table]

    inputs = TABLE.astype("i4"), BYTES.astype("i4")
    assert_same(od.fuse(function)(*map(np.copy, inputs), device=device), function(*inputs))


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "u2", "i8"])
def test_bincount(device, dtype):
    def counts(x, wide):
        return (
            np.bincount(x),
            np.bincount(x, minlength=300),
            np.bincount(wide),
            np.bincount(x, x / 4),
        )

    x = (BYTES.ravel() % 100).astype(dtype)
    inputs = x, x.astype("i4") * 50
    assert_same(od.fuse(counts, strict=True)(*inputs, device=device), counts(*inputs))


def test_bincount_refuses_as_numpy_does():
    for x, error in (np.int8([1, -1]), ValueError), (X[0], TypeError), (BYTES, ValueError):
        with pytest.raises(error):
            od.fuse(lambda x: np.bincount(x))(x)
    assert_same(od.fuse(lambda x: np.bincount(x, minlength=2))(np.int8([])), np.int64([0, 0]))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u1", "i8"])
@pytest.mark.parametrize(
    ("bins", "ends"),
    [
        (10, None),
        (7, (0.1, 0.8)),
        (256, (0, 256)),
        (3, (5, 5)),
        (30, (np.float32(0.1), np.float64(9))),
    ],
)
def test_histogram_agrees_on_every_edge(dtype, bins, ends):
    x = (BYTES / 20).astype(dtype)
    edges = np.histogram_bin_edges(x, bins, ends).astype(dtype if "f" in dtype else "f8")
    near = np.concatenate([edges, np.nextafter(edges, 99), np.nextafter(edges, -99)])
    if "f" in dtype and ends:
        x.flat[: near.size + 3] = [*near, np.nan, np.inf, -np.inf]
    fused = od.fuse(lambda x: np.histogram(x, bins, ends))
    assert_same(fused(x), np.histogram(x, bins, ends))
    assert dtype == "f2" or not fused.explain(x).handed_over


def test_statements_with_names_are_no_updates():
    scale = 2

    @od.fuse
    def function(x):
        global X
        nonlocal scale
        import math
        from math import pi

        return x * math.e * pi * scale

    assert_same(function(X), function.__wrapped__(X))


def test_histogram_refuses_as_numpy_does():
    for x, ends in (
        (np.float32([1, np.nan]), None),
        (X, (2, 1)),
        (X, (0, np.inf)),
        (X, (True, False)),
    ):
        with pytest.raises(ValueError, match="range"):
            od.fuse(lambda x, ends: np.histogram(x, 5, ends))(x, ends)


def test_any_plugin_may_give_a_role(plugin):
    paint = Operator(
        "paint",
        inputs=["table", Operand("x", role="index")],
        dtypes=["uint8"],
        reference=lambda table, x: table[x],
        infer=lambda call: od.TensorInfo(call["x"].shape, call.dtype),
    )

    def fused(role):
        registry = od.Registry()
        registry.register(
            plugin([paint], [numpy_kernel(paint, paint.reference, name="own", role=role)]), "paint"
        )
        return registry.fuse(lambda x: registry.ops.paint(TABLE, x // 2) + 1)

    function = fused(lambda call: Lookup())
    assert_same(function(BYTES), TABLE[BYTES // 2] + 1)
    assert len(function.explain(BYTES).passes) == 1
    with pytest.raises(od.PluginError, match="no such form"):
        fused(lambda call: Count())(BYTES)


def test_random_programs():
    for seed in range(120):
        check(seed, "cpu")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("device", "mode", "count"), [("cpu", "off", 600), ("cpu", "wait", 10), ("opencl", "off", 10)]
)
def test_more_random_programs(device, mode, count, request):
    place = device if device == "cpu" else request.getfixturevalue("opencl")
    environment = {**os.environ, "OPDOCK_COMPILE": mode, "OPDOCK_NUM_THREADS": "3"}
    subprocess.run(
        [sys.executable, SCRIPT, place, "200", str(count)], env=environment, check=True, timeout=900
    )
