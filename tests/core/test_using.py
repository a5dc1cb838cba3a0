"""od.using: preferring and banning plugins and kernels within a block."""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import numpy as np
import pytest

import opdock as od
from opdock.plugin import Elementwise, hookimpl, numpy_kernel

X = np.float32([0.5, 2.5])
TANH = Elementwise("tanh", inputs=["x"], dtypes="float32", reference=lambda x: x * 0 + 7)


class Guest:
    """Takes over a kernel, a claim and an operator, each with a result that gives it away."""

    OPDOCK_API = 1

    @hookimpl
    def opdock_operators(self):
        return [TANH]

    @hookimpl
    def opdock_kernels(self):
        yield numpy_kernel("floor", lambda x: x * 0 + 5, dtypes="float32")
        yield numpy_kernel("ceil", lambda x: x * 0 + 4, dtypes="float32", priority=-50)
        yield numpy_kernel("trunc", lambda x: x * 0 + 3, dtypes="float32", exact=False, name="fast")

    @hookimpl
    def opdock_numpy_functions(self):
        return {np.exp: lambda x: x * 0 + 6}


@pytest.fixture(scope="module")
def registry():
    registry = od.Registry()
    registry.register(Guest())
    return registry


@pytest.fixture(scope="module")
def guests_work(registry):
    """Which of five ways to a result the guest serves."""
    exp, floor = registry.fuse(lambda x: np.exp(x)), registry.fuse(lambda x: np.floor(x))
    ways = registry.ops.floor, floor, exp, registry.ops.tanh
    return lambda: [
        *(bool(way(X)[0] > 4) for way in ways),
        registry.which("floor", "float32").plugin == "guest",
    ]


@pytest.mark.parametrize("choice", [{"ban": ["guest"]}, {"prefer": ["floor", "MATH"]}])
def test_it_holds_for_operators_claims_fused_functions_and_queries(registry, guests_work, choice):
    for _ in range(3):  # later rounds find what earlier ones have remembered
        assert guests_work() == [True] * 5
        with registry.using(**choice):
            assert guests_work() == guests_work() == [False] * 5


def test_explain_gives_it_as_the_reason(registry):
    def reasons(op):
        return {x.kernel.name: x.reason for x in registry.explain(op, "float32").verdicts}

    with registry.using(ban="guest.numpy"):
        assert reasons("floor")["guest.numpy"] == "banned by od.using"
        assert "guest" not in {each.plugin for each in registry.kernels("floor", device="cpu")}
    with registry.using(prefer="guest"):
        assert reasons("ceil")["guest.numpy"] == "preferred by od.using"
        assert reasons("ceil")["floor.baseline"] == "od.using prefers guest.numpy"
        assert registry.kernels("ceil")[0].plugin == "guest"
        (only,) = registry.fuse(np.ceil).explain(X).passes
        assert only.steps[0].reason == "preferred by od.using"


def test_a_kernel_that_is_named_runs_even_if_it_is_inexact_or_the_reference(registry):
    with registry.using(prefer=["guest"]):
        assert registry.ops.trunc(X).tolist() == [0, 2]
    with registry.using(prefer=["guest.fast.numpy", registry.kernels("round")[-1]]):
        assert registry.ops.trunc(X).tolist() == [3, 3]
        assert registry.which("round", "float32").name == "floor.numpy"


def test_a_preferred_kernel_that_cannot_serve_leaves_the_call_to_the_next(registry):
    with registry.using(prefer=["guest", "floor.opencl"]):
        assert registry.ops.ceil(X.astype("float64")).tolist() == [1, 3]


def test_blocks_nest(registry):
    def winner():
        return registry.which("floor", "float32").name

    with registry.using(prefer=["floor.baseline"], ban=["floor.numpy"]):
        with registry.using(prefer=["guest"]):
            assert winner() == "guest.numpy"
            with registry.using(ban=["guest"], prefer=["floor.numpy"]):
                assert winner() == "floor.baseline"
        with pytest.raises(KeyError), registry.using(prefer=["guest"]):
            raise KeyError
        assert winner() == "floor.baseline"
    assert winner() == "guest.numpy"


def test_other_threads_tasks_and_registries_are_untouched(registry, guests_work):
    async def task(ban, barrier):
        with registry.using(ban=ban):
            await barrier.wait()
            served = guests_work()
            await barrier.wait()
        return served

    async def both():
        barrier = asyncio.Barrier(2)
        return await asyncio.gather(task(["guest"], barrier), task([], barrier))

    assert asyncio.run(both()) == [[False] * 5, [True] * 5]
    with ThreadPoolExecutor(1) as pool, registry.using(ban=["guest", "floor"]):
        assert pool.submit(guests_work).result() == [True] * 5
        assert od.ops.floor(X).tolist() == [0, 2]


def test_a_block_can_be_kept(registry, guests_work):
    block = registry.using(ban=["guest"])
    for _ in range(2):
        with block, block:
            assert guests_work() == [False] * 5
        assert guests_work() == [True] * 5


def test_a_fused_function_leaves_another_registry_its_own_choice(registry):
    theirs, ours = (x.fuse(lambda x: np.floor(x)) for x in (registry, od))

    def job(x):
        return [each(x + 0)[0] for each in (registry.ops.floor, theirs, od.ops.floor, ours)]

    for fuse in od.fuse, registry.fuse:
        assert fuse(job)(X) == job(X) == [5, 5, 0, 0]
        with registry.using(ban=["guest"]):
            assert fuse(job)(X) == [0] * 4
    assert not registry.fuse(lambda x: od.ops.neg(x)).explain(X).handed_over


def test_a_plan_inside_a_fused_function():
    plan = od.configure("sub", X, X)
    assert od.fuse(lambda x: plan.run(x * 3, x))(X).tolist() == [1, 5]


def test_plans_keep_their_kernels(registry):
    def plans():
        return registry.configure("floor", X), registry.fuse(lambda x: np.floor(x)).configure(X)

    outside = plans()
    with registry.using(ban=["guest"]):
        inside = plans()
        assert [each.run(X).tolist() for each in outside] == [[5, 5]] * 2
    assert [each.run(X).tolist() for each in inside] == [[0, 2]] * 2


def test_plans_and_dask_graphs_carry_it_to_other_processes():
    with od.using(prefer=["floor.numpy"]):
        plan, x = od.configure("floor", X), da.from_array(X, chunks=1)
        lazy = od.ops.floor(x), od.fuse(lambda x: np.floor(x))(x)
    assert pickle.loads(pickle.dumps(plan)).kernel.name == "floor.numpy"
    assert lazy[0].name != od.ops.floor(x).name
    for each in lazy:
        with od.record() as log:
            pickle.loads(pickle.dumps(each)).compute()
        assert {call.kernel.name for call in log.calls} == {"floor.numpy"}


def test_a_block_inside_a_fused_function(registry):
    @registry.fuse
    def job(x):
        before = np.floor(x)
        with registry.using(ban=["guest"]):
            inside = np.floor(x)
        return before, inside, np.floor(x)

    for _ in range(3):
        assert [each[0] for each in job(X)] == [5, 0, 5]


@pytest.mark.parametrize("plugin_name", [each.name for each in od.plugins()])
def test_numpy_does_the_work_of_a_banned_plugin(plugin_name):
    def job(x):
        y = np.where(x > 1, np.floor(x) - 1, np.abs(x).astype("float64") * 2)
        return np.clip(y, 0, 9).max() + y.mean(), ~x.astype("uint8") & 3, np.sqrt(x)[[1, 0]]

    with od.using(ban=[plugin_name]):
        results = od.fuse(job)(X)
    np.testing.assert_equal(results, job(X))


def test_a_banned_kernel_never_runs():
    with od.using(ban=["floor"]):
        for options in ({}, {"kernel": "floor.numpy"}):
            with pytest.raises(od.NoKernelError, match=r"banned by od\.using"):
                od.ops.floor(X, **options)


def test_mistakes():
    with pytest.raises(od.ValidationError, match=r"'flor'\. Did you mean 'floor'"):
        od.using(prefer=["flor"])
    with pytest.raises(od.ValidationError, match=r"Did you mean 'floor\.avx2'"):
        od.using(ban="floor.avx")
    with pytest.raises(od.ValidationError, match="floor is both preferred and banned"):
        od.using(prefer=["floor"], ban=["floor"])
