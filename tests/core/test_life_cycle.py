"""validate, configure, run, and the three window laws."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same

X = np.random.default_rng(2).integers(-9, 9, (7, 5)).astype("float32") / 2
INFO = od.TensorInfo(X.shape, "F32")
QUANT = od.Quant(0.5, 3)


def test_a_plan_describes_itself(device):
    plan = od.configure("sub", INFO, od.TensorInfo(5, "F32"), device=device)
    assert plan.out == INFO and plan.window == od.Window((0, 0), X.shape)
    assert plan.kernel == od.which("sub", "F32", device)
    assert [each.kernel for each in plan.explain().verdicts if each.chosen] == [plan.kernel]


def test_validate_tells_the_truth(device):
    quantized = od.Tensor(np.uint8([1, 2, 3, 4, 5]), QUANT)
    operands = [X, X[0], X.T, X[:0], 2, "2", quantized, od.Tensor(X).to(device)]
    options = [
        {},
        {"policy": "wrap"},
        {"policy": "round"},
        {"out_quant": QUANT},
        {"out": X.copy()},
        {"out": np.broadcast_to(X[0], X.shape)},
        {"out": od.Tensor(np.zeros(5, "uint8"), QUANT)},
        {"device": device},
        {"device": "gpu:0"},
        {"kernel": "sub.numpy"},
        {"window": None},
    ]
    answers = set()
    for a, b, option in itertools.product(operands, operands, options):
        status = od.validate("sub", a, b, **option)
        answers.add(bool(status))
        if status:
            assert status.reason is None
            plan = od.configure("sub", a, b, **option)
            assert od.Tensor(plan.run(a, b, out=option.get("out"))).info == plan.out
        else:
            for attempt in (lambda *x, **y: od.configure("sub", *x, **y), od.ops.sub):
                with pytest.raises(od.Error) as caught:
                    attempt(a, b, **option)
                assert str(caught.value) == status.reason
    assert answers == {True, False}


def test_validate_answers_for_unknown_names():
    assert "Did you mean 'floor'" in od.validate("flor", INFO).reason
    assert "no device" in od.validate("floor", INFO, device="opencl:99").reason


def test_validate_needs_no_data_and_builds_nothing(python, tmp_path):
    compiler = tmp_path / "cc"
    compiler.write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\nexit 1\n")
    compiler.chmod(0o700)
    script = """
        import opdock as od
        huge = od.TensorInfo((2**25, 2**25), "F32")
        print(all(od.validate("sub", huge, huge, out=huge, device=each) for each in od.devices()))
    """
    assert python(script, CC=str(compiler), OPDOCK_CACHE_DIR=str(tmp_path / "cache")) == "True"
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [compiler]


def test_a_plan_runs_on_any_layout_and_kind(backend):
    plan = od.configure("floor", INFO, **backend("floor"))
    for x in (X, X[::-1], np.asfortranarray(X), X.astype(">f4"), X.tolist()):
        assert_same(plan.run(x), np.floor(np.float32(x)))
    assert_same(plan.run(od.Tensor(X).to(plan.device)).numpy(), np.floor(X))


def test_a_plan_refuses_other_operands():
    plan, out = od.configure("floor", INFO), np.zeros_like(X)
    plan.run(X, out=out)
    for x, target in [(X.T, None), (X[:1], out), (X.astype("float64"), None), (X, out[1:])]:
        with pytest.raises(od.ValidationError, match="this plan is for float32"):
            plan.run(x, out=target)
    with pytest.raises(od.ValidationError, match="unexpected argument 'device'"):
        plan.run(X, device="cpu")
    a, other = (od.Tensor(np.uint8([7]), quant) for quant in (QUANT, od.Quant(0.5, 4)))
    plan = od.configure("sub", a, a, out_quant=QUANT)
    assert plan.run(a, a).quant == QUANT
    for b, target in [(other, None), (a, other), (a.numpy(), None)]:
        with pytest.raises(od.ValidationError):
            plan.run(a, b, out=target)


def test_threads_share_a_plan(device):
    plan = od.configure("sub", INFO, 0, device=device)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: plan.run(X, n), range(64)))
    assert_same(np.stack(results), X - np.arange(64, dtype="float32")[:, None, None])


@pytest.mark.parametrize("count", [1, 3, 20])
def test_independent_parts_write_their_own_regions(backend, count):
    plan = od.configure("sub", X, X[:, :1], **backend("sub"))
    out = od.Tensor(np.full_like(X, 99)).to(plan.device)
    expected = np.full_like(X, 99)
    for part in plan.window.split(count)[::-1]:
        assert plan.run(X, X[:, :1], out=out, window=part) is out
        expected[part.slices] = (X - X[:, :1])[part.slices]
        assert_same(out.numpy(), expected)


def test_any_box_is_a_part_and_may_be_in_place(backend):
    x, expected, box = X.copy(), X.copy(), od.Window((1, 2), (4, 4))
    plan = od.configure("floor", X, **backend("floor"))
    plan.run(x, out=x, window=box)
    plan.run(x, out=x, window=od.Window((2, 0), (2, 5)))
    expected[1:4, 2:4] = np.floor(X[1:4, 2:4])
    assert_same(x, expected)


def test_what_independent_parts_refuse(device):
    plan, x = od.configure("floor", X, device=device), od.Tensor(X.copy()).to(device)
    part = plan.window.split(2)[0]
    refusals = [
        ("needs out=", {"window": part}),
        ("overlaps x", {"window": part, "out": x[::-1]}),
        ("not a part", {"window": od.Window((0, 0), (8, 5)), "out": x}),
        ("not a part", {"window": od.Window((0,), (5,)), "out": x}),
        ("not a part", {"window": (0, 3), "out": x}),
    ]
    for message, options in refusals:
        with pytest.raises(od.ValidationError, match=message):
            plan.run(x, **options)
    assert_same(x.numpy(), X)
    with pytest.raises(od.ValidationError, match="no results to merge"):
        plan.merge([x])


def test_merged_parts_come_in_any_order(backend):
    plan = od.configure("minmax_location", X, **backend("minmax_location"))
    parts = [plan.run(X, window=part) for part in plan.window.split(14)]
    for merged in (
        plan.merge(reversed(parts)),
        plan.merge([plan.merge(parts[1::2]), plan.merge(parts[::2])]),
    ):
        assert (merged.min, merged.max) == (X.min(), X.max())
        assert_same(merged.max_locations, np.argwhere(X.max() == X))
    with pytest.raises(od.ValidationError, match="at least one part"):
        plan.merge([])


POINTS = np.random.default_rng(4).integers(0, 5, (3, 4, 2))
UPDATES = 10 ** np.random.default_rng(4).uniform(-3, 8, (3, 4)).astype("float32")


@pytest.mark.parametrize("count", [2, 7])
def test_ordered_parts_apply_in_place(backend, count):
    plan = od.configure("scatter", X, POINTS, UPDATES, reduce="add", **backend("scatter"))
    x, expected = X.copy(), X.copy()
    for part in plan.window.split(count):
        assert plan.run(x, POINTS, UPDATES, out=x, window=part) is x
    np.add.at(expected, (POINTS[..., 0], POINTS[..., 1]), UPDATES)
    assert_same(x, expected)


def test_what_ordered_parts_refuse(backend):
    plan = od.configure("scatter", X, POINTS, UPDATES, reduce="add", **backend("scatter"))
    x, last, bad = X.copy(), plan.window.split(3)[-1], POINTS.copy()
    with pytest.raises(od.ValidationError, match="needs out=src"):
        plan.run(X, POINTS, UPDATES, out=x, window=last)
    with pytest.raises(od.ValidationError, match="not a row-major run"):
        plan.run(x, POINTS, UPDATES, out=x, window=od.Window((0, 0), (2, 2)))
    bad[2, 1, 0] = 7
    with pytest.raises(IndexError, match=r"index 7 at position \(2, 1\)"):
        plan.run(x, bad, UPDATES, out=x, window=last)
    assert_same(x, X)
