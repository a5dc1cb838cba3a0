"""Kernels and rules for another plugin's operator."""

import numpy as np
import pytest

import opdock as od
from opdock.plugin import Elementwise, Requires, numpy_kernel

X = np.float32([1.5, 2.5])


def marker(value, op="floor", **options):
    """A kernel whose result shows that it ran."""
    return numpy_kernel(op, lambda x, *_, **__: np.full_like(x, value), dtypes="f32", **options)


def verdict(explanation, name):
    return next(each for each in explanation.verdicts if each.kernel.name == name)


@pytest.fixture
def registry():
    return od.Registry()


def test_outranking_shows_in_explain_and_is_undone_with_cached_plans(registry, plugin):
    floor, bundled = registry.ops.floor, registry.which("floor", "float32")
    held = registry.configure("floor", X)
    assert [floor(X).tolist() for _ in range(3)] == [[1, 2]] * 3

    registry.register(plugin(kernels=[marker(7)]), "mine")
    assert [floor(X).tolist() for _ in range(3)] == [[7, 7]] * 3
    explanation = registry.explain("floor", "float32")
    assert verdict(explanation, "mine.numpy").chosen
    assert "mine.numpy has a higher priority" in verdict(explanation, bundled.name).reason
    assert registry.which("floor", "float64").plugin == "floor"
    assert held.run(X).tolist() == [1, 2]

    registry.unregister("mine")
    assert floor(X).tolist() == [1, 2]
    assert registry.configure("floor", X).kernel == bundled


@pytest.mark.parametrize("order", ["abc", "cba", "bca"])
def test_rank_is_priority_then_name_in_any_order(registry, plugin, order):
    for name in order:
        registry.register(plugin(kernels=[marker(0, priority=20 if name == "c" else 10)]), name)
    assert [kernel.plugin for kernel in registry.kernels("floor")][:4] == [*"cab", "floor"]


def test_the_reference_ranks_below_any_priority(registry, plugin):
    registry.register(plugin(kernels=[marker(7, priority=-1000)]), "mine")
    assert [kernel.name for kernel in registry.kernels("floor")][-2:] == [
        "mine.numpy",
        "floor.numpy",
    ]


def raise_reason(call):
    raise od.ValidationError("too short.")


@pytest.mark.parametrize("rule", [lambda call: "too short.", raise_reason])
def test_a_rule_refuses_calls_that_were_cached_until_it_is_unregistered(registry, plugin, rule):
    floor = registry.ops.floor
    floor(X), floor(X)
    registry.register(plugin(validate=lambda call: call["x"].size < 3 and rule(call)), "strict")
    with pytest.raises(od.ValidationError, match=r"too short.*strict") as caught:
        floor(X)
    assert registry.validate("floor", X).reason == str(caught.value)
    assert floor(np.float32([1, 2, 3.5])).tolist() == [1, 2, 3]

    registry.unregister("strict")
    assert floor(X).tolist() == [1, 2]


def test_a_rule_runs_once_for_each_plan(registry, plugin):
    seen = []
    registry.register(plugin(validate=lambda call: seen.append(call.out.shape)), "watch")
    for x in (X, X, X[:1], X, X[:1]):
        registry.ops.floor(x)
    assert seen == [(2,), (1,)]


def test_a_kernel_declines_by_shape_or_attribute(registry, plugin):
    def declines(call):
        return "only wraps" if call["policy"] else "odd length" if call.out.size % 2 else None

    registry.register(plugin(kernels=[marker(7, "sub", declines=declines)]), "mine")
    assert registry.ops.sub(X, X).tolist() == [7, 7]
    assert registry.ops.sub(X[:1], X[:1]).tolist() == [0]
    declined = verdict(registry.configure("sub", X, X, policy="saturate").explain(), "mine.numpy")
    assert (declined.usable, declined.reason) == (False, "only wraps")
    assert "mine.numpy *" in str(registry.explain("sub", "float32"))
    with pytest.raises(od.NoKernelError, match="odd length"):
        registry.ops.sub(X[:1], X[:1], kernel="mine.numpy")


def test_a_kernel_that_defers_runs_when_forced_or_before_the_reference(registry, plugin):
    lone = Elementwise("lone", inputs=["x"], dtypes="float32", reference=np.negative)
    shy = [marker(7, op, name="shy", defers=lambda call: "too small") for op in ("floor", "lone")]
    registry.register(plugin([lone], shy), "mine")
    assert registry.ops.floor(X).tolist() == [1, 2]
    deferred = verdict(registry.configure("floor", X).explain(), "mine.shy.numpy")
    assert (deferred.usable, deferred.reason) == (True, "too small")
    assert registry.ops.floor(X, kernel="mine.shy.numpy").tolist() == [7, 7]
    assert registry.ops.lone(X).tolist() == [7, 7]


def test_an_inexact_kernel_runs_only_when_forced(registry, plugin):
    registry.register(plugin(kernels=[marker(7, exact=False, priority=99)]), "mine")
    assert registry.ops.floor(X).tolist() == [1, 2]
    assert "forced" in verdict(registry.explain("floor", "float32"), "mine.numpy").reason
    assert registry.ops.floor(X, kernel="mine.numpy").tolist() == [7, 7]


@pytest.mark.parametrize(
    ("requires", "missing"),
    [
        ("warp_drive", "warp_drive"),
        (["baseline", "warp_drive"], "warp_drive"),
        (Requires(kind="gpu"), "gpu"),
        (Requires(name="opencl:7"), "opencl:7"),
        (Requires(vendor="Babbage"), "Babbage"),
        (Requires(model="Analytical"), "Analytical"),
    ],
)
def test_an_unmet_requirement_is_the_reason(registry, plugin, requires, missing):
    registry.register(plugin(kernels=[marker(7, requires=requires)]), "mine")
    assert registry.ops.floor(X).tolist() == [1, 2]
    assert missing in verdict(registry.explain("floor", "float32"), "mine.numpy").reason
    with pytest.raises(od.NoKernelError, match=missing):
        registry.ops.floor(X, kernel="mine.numpy")


def test_a_model_matches_in_part_and_in_any_case(registry, plugin):
    requires = Requires("baseline", kind="cpu", model=od.devices()[0].model[1:].swapcase())
    registry.register(plugin(kernels=[marker(7, requires=requires)]), "mine")
    assert registry.ops.floor(X).tolist() == [7, 7]


def test_kernels_wait_for_an_operator_that_comes_later(registry, plugin):
    registry.register(plugin(kernels=[marker(7, "later")]), "early")
    assert "idle" in next(each.reason for each in registry.plugins() if each.name == "early")
    later = Elementwise("later", inputs=["x"], dtypes="float32", reference=np.negative)
    registry.register(plugin([later]), "owner")
    assert registry.ops.later(X).tolist() == [7, 7]
