"""Independent(halo=), and slices that do not fit their operator."""

import itertools

import numpy as np
import pytest

import opdock as od
from opdock.plugin import Attribute, Independent, Operand, Operator, numpy_kernel, opencl_kernel
from opdock.testing import assert_same, lay_out

X = np.random.default_rng(1).integers(0, 99, (11, 9)).astype("int32")
TILES = [
    od.Window((top, left), (bottom, right))
    for (top, bottom), (left, right) in itertools.product(
        itertools.pairwise([0, 1, 5, 11]), itertools.pairwise([0, 4, 8, 9])
    )
]


def box(x, radius=1):
    padded, taps = np.pad(x, radius, "edge"), range(2 * radius + 1)
    return sum(padded[i : i + x.shape[0], j : j + x.shape[1]] for i in taps for j in taps)


@pytest.fixture
def declare(opdock_registry, plugin):
    def register(law, reference=box, infer=lambda call: call["x"], kernels=lambda op: [], **more):
        more = {"inputs": [Operand("x", in_place=True)], **more}
        op = Operator("box", dtypes="int32", reference=reference, infer=infer, law=law, **more)
        opdock_registry.register(plugin([op], kernels(op)), "box")
        return opdock_registry

    return register


def in_tiles(plan, *inputs, out):
    for window in TILES:
        assert plan.run(*inputs, out=out, window=window) is out
    return out


@pytest.mark.parametrize("halo", [2, (2, 3), [20, 2], lambda call: call["radius"]])
def test_tiles_make_the_whole(declare, halo):
    registry = declare(Independent(halo=halo), attributes=[Attribute("radius", 1)])
    plan = registry.configure("box", X, radius=2)
    assert_same(in_tiles(plan, X, out=lay_out(X * 0, "big-endian")), box(X, 2))


def test_a_part_reads_its_halo_and_writes_only_its_window(declare):
    seen = []
    registry = declare(Independent(halo=(1, 2)), lambda x: seen.append(x.copy()) or box(x))
    out, expected = np.zeros((2, *X.shape), "int32")
    registry.configure("box", X).run(X, out=out, window=od.Window((0, 3), (2, 5)))
    expected[:2, 3:5] = box(X)[:2, 3:5]
    assert_same((seen, out), ([X[:3, 1:7]], expected))


def test_slices_get_the_wider_window(declare):
    law = Independent(halo=1, slices=lambda call, part: {"x": part.slices, "out": part.slices})
    registry = declare(law, lambda x, table: table[box(x) % 5], inputs=["x", "table"])
    table = X[0, :5]
    plan = registry.configure("box", X, table)
    assert_same(in_tiles(plan, X, table, out=X * 0), table[box(X) % 5])


@pytest.mark.parametrize(
    ("x_on", "out_on"), [("cpu", "opencl"), ("opencl", "cpu"), ("opencl", "opencl")]
)
def test_tiles_on_a_device(declare, opencl, x_on, out_on):
    def run(launcher, x, out):
        launcher.launch("box", launcher.groups_for(x.size), x, out, *x.shape)

    registry = declare(
        Independent(halo=1), kernels=lambda op: [opencl_kernel(op, "sources/box.cl", run=run)]
    )
    x, out = lay_out(X, "plain", x_on), lay_out(X * 0, "strided", out_on)
    assert_same(in_tiles(registry.configure("box", X, device=opencl), x, out=out), box(X))


def test_parts_with_a_halo_cannot_run_in_place(declare):
    plan, x = declare(Independent(halo=1)).configure("box", X), X.copy()
    with pytest.raises(od.ValidationError, match="Pass a copy of x"):
        plan.run(x, out=x, window=TILES[0])
    assert_same(in_tiles(plan, x.copy(), out=x), box(X))


@pytest.mark.parametrize("halo", [-1, 1.5, "1", (1, None), None])
def test_a_bad_halo_is_refused_when_declared(halo):
    with pytest.raises(od.PluginError, match="a halo is a whole number"):
        Independent(halo=halo)


@pytest.mark.parametrize("halo", [(1,), lambda call: -1, lambda call: call["absent"]])
def test_a_halo_that_does_not_fit_the_call(declare, halo):
    plan = declare(Independent(halo=halo)).configure("box", X)
    with pytest.raises(od.PluginError, match="the halo of box"):
        plan.run(X, out=X * 0, window=TILES[0])


@pytest.mark.parametrize("rows", [1, 5], ids=["refused by infer", "inferred otherwise"])
def test_slices_that_do_not_fit_infer_never_reach_a_kernel(declare, rows):
    def infer(call):
        if call["x"].shape[0] < 3:
            raise od.ValidationError("x needs 3 rows.")
        return od.TensorInfo((call["x"].shape[0] - 2, 9), "int32")

    law = Independent(slices=lambda call, part: {"x": part.slices, "out": part.slices})
    registry = declare(
        law,
        lambda x: x[2:] - x[:-2],
        infer,
        lambda op: [numpy_kernel(op, lambda x, out: out.fill(7), takes_out=True, name="trusting")],
    )
    out = np.zeros((9, 9), "int32")
    with pytest.raises(od.PluginError, match="the operator infers"):
        registry.configure("box", X).run(X, out=out, window=od.Window((0, 0), (rows, 9)))
    assert not out.any()
