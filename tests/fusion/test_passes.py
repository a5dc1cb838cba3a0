"""Where passes end, what they keep in memory, and what `explain` says of them."""

import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

import opdock as od
from opdock.plugin import hookimpl
from opdock.testing import assert_same

MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def swiglu(a, b):
    wide = a.astype("f4")
    return (wide / (1 + np.exp(-wide)) * b.astype("f4")).astype("f2")


def extent(a, b):
    return (a - b).min(), (a - b).max()


CHAINS = {
    "motion": (
        lambda a, b, m: np.where(np.maximum(a, b) - np.minimum(a, b) > 25, m, 0),
        "u1 u1 u1",
    ),
    "ccd": (
        lambda r, d, f: np.rint(np.clip(((r.astype("f4") - d) / f - 100) * 0.01, 0, 255)).astype(
            "u1"
        ),
        "u2 u2 f4",
    ),
    "normalize": (lambda x: ((x.astype("f4") * (1 / 255) - MEAN) / STD).astype("f2"), "u1"),
    "gelu": (lambda x: 0.5 * x * (1 + np.tanh(0.7978846 * (x + 0.044715 * x * x * x))), "f4"),
    "swiglu": (swiglu, "f2 f2"),
    "range": (extent, "f4 f4"),
    "squared error": (lambda a, b: np.sum((a - b) ** 2), "f4 f4"),
    "stencil": (lambda x: abs((x * 2)[1:] - (x * 2)[:-1]), "f4"),
    "bits": (lambda x: ((x * 2).view("u4") & 0xFF).view("f4") + 1, "f4"),
}


def infos(types, shape=(1000, 3)):
    return [od.TensorInfo(shape, np.dtype(each)) for each in types.split()]


def operators(explanation):
    return [[step.op for step in each.steps] for each in explanation.passes]


@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_is_one_pass_with_no_temporary(name):
    function, types = CHAINS[name]
    assert len(od.fuse(function).explain(*infos(types)).passes) == 1
    inputs = [np.ones((1 << 20, 3), each) for each in types.split()]
    od.fuse(function)(*inputs)
    tracemalloc.start()
    result = od.fuse(function)(*inputs)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak - np.asarray(result).nbytes < 100_000


def test_the_steps_and_their_kernels(device):
    (only,) = od.fuse(extent).explain(*infos("f4 f4"), device=device).passes
    assert [(step.op, step.dtype) for step in only.steps] == [
        (op, "float32") for op in ("sub", "min", "max")
    ]
    assert [step.kernel for step in only.steps] == [
        od.which(op, "f32", device) for op in ("sub", "min", "max")
    ]


def test_dead_steps_are_dropped_and_small_ones_stay_small():
    @od.fuse
    def function(x, gains):
        np.exp(x)
        shifted = x + 1
        return shifted, shifted * np.sqrt(gains), shifted.max() * 2

    explanation = function.explain(*infos("f4"), np.ones(3, "f4"))
    assert operators(explanation) == [["sqrt"], ["add", "mul", "max"], ["mul"]]
    assert [each.shape for each in explanation.passes] == [(3,), (1000, 3), ()]


def test_explain_says_why_each_pass_ends():
    @od.fuse
    def histogram(x):
        bins = ((x - x.min()) * 3).astype("u1")
        return od.ops.scatter(None, bins.ravel(), 1, reduce="add", shape=(256,))

    explanation = histogram.explain(*infos("f4"))
    assert operators(explanation) == [["min"], ["sub", "mul", "cast"], ["scatter"]]
    text = str(explanation)
    assert "It ends because min must see every element" in text
    assert "scatter takes whole arrays" in text
    assert "float32 -> uint8" in text
    assert f"test_passes.py:{histogram.__wrapped__.__code__.co_firstlineno + 2}" in text
    assert "float64" not in text


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("(y - y.min()) / y.max(), y", "min and max must see every element before their results"),
        ("y.max(0), y.sum(1), y", "sum reduces other axes"),
        ("np.sort(y), y", "np.sort is handed over"),
        ("y[1:] - y[:-1], y", "the result of mul is stored, for sub to read a view"),
        ("od.ops.scatter(None, (y.astype('u1').ravel(),), 1, shape=9), y", "scatter takes whole"),
        ("y.max(keepdims=True).T, y.T", "its results are returned"),
    ],
)
def test_explain_gives_the_real_cause(expression, reason):
    function = eval(f"lambda x: (y := x * 2, {expression})[1:]")
    assert od.fuse(function).explain(np.ones((9, 3), "f4")).passes[0].reason.startswith(reason)


@pytest.mark.parametrize(
    ("expression", "count"),
    [
        ("y, (y + 1).astype('u1').ravel()", 1),
        ("y.max(), (y + 1).T, (x - 1)[::-1]", 1),
    ],
)
def test_a_view_of_a_whole_result_splits_no_pass(expression, count):
    function = eval(f"lambda x: (y := x * 2, {expression})[1:]")
    x = np.arange(12, dtype="f4").reshape(3, 4)
    assert len(od.fuse(function).explain(x).passes) == count
    assert_same(od.fuse(function)(x), function(x))


def test_an_accidental_float64_stands_out():
    assert "Note: float64 starts at test_passes.py:" in str(
        od.fuse(lambda x: x / 255).explain(*infos("u1"))
    )
    assert "Note" not in str(od.fuse(lambda x: x / 255).explain(*infos("f8")))


def test_an_iterated_stencil_does_not_explode():
    def smooth(x):
        for _ in range(60):
            x = (x[2:] + x[1:-1] + x[:-2]) / 3
        return x

    x = np.random.default_rng(0).random(500)
    assert_same(od.fuse(smooth)(x), smooth(x))
    assert sum(map(len, operators(od.fuse(smooth).explain(x)))) < 2000


def test_no_launch_has_over_1024_bytes_of_arguments(opencl, monkeypatch):
    from _opdock_backends.opencl.session import Session

    sizes, launch = [], Session.launch

    def measured(session, program, name, groups, arguments):
        sizes.append(sum(len(each) if isinstance(each, bytes) else 8 for each in arguments))
        launch(session, program, name, groups, arguments)

    def wide(*inputs):
        total = sum(each.T * (n + 2) - 1 - n - 2 - 3 for n, each in enumerate(inputs))
        return total, total.max(0)

    monkeypatch.setattr(Session, "launch", measured)
    inputs = [np.arange(12, dtype="i4").reshape(3, 4) + n for n in range(14)]
    assert_same(od.fuse(wide)(*inputs, device=opencl), wide(*inputs))
    assert 100 < max(sizes) <= 1024


@pytest.mark.parametrize("channels", [2, 3, 7, 64, 65])
def test_short_rows_that_repeat_are_read_anew_in_each_call(device, channels):
    def function(x, means, rows):
        return (x - means) * rows

    fused, random = od.fuse(function), np.random.default_rng(channels)
    means = np.zeros(channels, "f4")
    for shape, rows in [((1, 1), (1,)), ((5, 4), (4, channels)), ((331, 3), (3, channels))]:
        x = random.integers(256, size=(*shape, channels), dtype="u1")
        rows = random.random(rows, "f4")
        for means[...] in random.random((2, channels)):
            assert_same(fused(x, means, rows, device=device), function(x, means, rows))


def test_explain_shows_hand_overs_copies_and_temporaries():
    @od.fuse
    def function(x):
        padded = np.concatenate([x[:1], x, x[-1:]])
        steps = padded[1:] - padded[:-1]
        return steps / np.median(steps)

    explanation = function.explain(np.arange(9.0))
    (median,) = explanation.handed_over
    assert (median.what, median.line.number) == (
        "np.median",
        function.__wrapped__.__code__.co_firstlineno + 4,
    )
    text = str(explanation)
    assert text.count("\ncopy of float64") == 3
    assert "temporary of float64 (10,)" in text
    assert f"np.median is handed over at test_passes.py:{median.line.number}" in text
    assert "Note" not in text


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.T[:, :, None] * [1, 2, 3, 4],
        lambda x: x * [1, 2, 3, 4],
        lambda x: od.ops.sub(x.T[:, :, None], [1, 2, 3, 4]),
        lambda x: np.ones_like(x, shape=4),
        lambda x: np.full_like(x, [1, 2, 3, 4]),
        lambda x: np.where([1, 0, 1, 0], x[..., None], 0),
        lambda x: np.ediff1d(x[0]),
        lambda x: np.resize(x.max(), 4) + np.resize(x[0] * 0 + 1, 4),
    ],
)
def test_a_fixed_length_is_not_taken_for_an_array_s(function):
    claims = {np.ediff1d: lambda x: x[1:] - x[:-1], np.resize: lambda x, n: np.ones(n) * x.max()}
    registry = od.Registry()
    hook = hookimpl(lambda: claims)
    registry.register(SimpleNamespace(OPDOCK_API=1, opdock_numpy_functions=hook), "claims")
    fused = registry.fuse(function)
    for length in (4, 5, 2):
        x = np.arange(3.0 * length).reshape(3, length)
        try:
            expected = function(x)
        except ValueError:
            with pytest.raises(ValueError, match="broadcast") as caught:
                fused(x)
            assert caught.type is ValueError
        else:
            assert_same(fused(x), expected)


def test_a_new_length_asks_only_the_plugins_that_look_at_lengths():
    def validate(call):
        seen.append(call.op)
        return "too long" if call.op == "sqrt" and call["x"].size > 50 else None

    seen, registry = [], od.Registry()
    registry.register(SimpleNamespace(OPDOCK_API=1, opdock_validate=hookimpl(validate)), "rule")
    function = registry.fuse(lambda x: x * 2 + x.max(), strict=True)
    for length in (5, 6, 7):
        seen.clear()
        x = np.arange(length, dtype="f4")
        assert_same((function(x), registry.ops.mul(x, x)), (function.__wrapped__(x), x * x))
    assert not seen
    for run in (registry.fuse(lambda x: np.sqrt(x + 1), strict=True), registry.ops.sqrt):
        run(x)
        with pytest.raises(od.ValidationError, match="too long"):
            run(np.ones(51, "f4"))
