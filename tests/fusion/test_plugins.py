"""Strangers' operators, claims and fused kernels."""

import subprocess
import sys
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

import opdock as od
from opdock.plugin import (
    FLOATS,
    Attribute,
    Elementwise,
    Operator,
    fused_kernel,
    hookimpl,
    numpy_kernel,
    portable_kernels,
)
from opdock.testing import assert_same, check

X = np.linspace(-4, 4, 67, dtype="f4")


def plugin(operators=(), kernels=(), claims=None):
    return SimpleNamespace(
        OPDOCK_API=1,
        opdock_operators=hookimpl(lambda: list(operators)),
        opdock_kernels=hookimpl(lambda: list(kernels)),
        opdock_numpy_functions=hookimpl(lambda: claims),
    )


def registry_with(**plugins):
    registry = od.Registry()
    for name, each in plugins.items():
        registry.register(each, name)
    return registry


def unary(name, reference, source=None, **options):
    operator = Elementwise(name, inputs=["x"], dtypes=["float32"], reference=reference)
    return plugin([operator], portable_kernels(operator, source, **options) if source else [])


def test_sources_with_the_same_names_share_a_pass(device):
    registry = registry_with(
        double=unary("double", lambda x: x * 2, "double/scale.c"),
        triple=unary("triple", lambda x: x * 3, "triple/scale.c"),
    )
    function = registry.fuse(lambda x: registry.ops.double(registry.ops.triple(x) + 1))
    assert_same(function(X, device=device), (X * 3 + 1) * 2)
    (only,) = function.explain(X, device=device).passes
    assert only.reason == "its results are returned."


def test_sources_that_clash_run_one_by_one_and_say_so(opencl):
    registry = registry_with(
        one=unary("one", lambda x: x + 1, "hidden.c", defines={"AMOUNT": 1}),
        two=unary("two", lambda x: x + 2, "hidden.c", defines={"AMOUNT": 2}),
    )
    function = registry.fuse(lambda x: (y := registry.ops.one(registry.ops.two(x * 2)), y.max()))
    with pytest.warns(RuntimeWarning, match="one by one"):
        assert_same(function(X, device=opencl), (X * 2 + 2 + 1, np.float32(11)))
    assert "one by one" in str(function.explain(X, device=opencl))


def test_a_python_kernel_runs_between_passes():
    registry = registry_with(cube=unary("cube", lambda x: x * x * x))
    function = registry.fuse(lambda x: registry.ops.cube(x + 1)[1:] - 1)
    assert_same(function(X), (X + 1)[1:] * (X + 1)[1:] * (X + 1)[1:] - 1)
    assert [each.steps[0].kernel.backend for each in function.explain(X).passes] == [
        "native",
        "numpy",
        "native",
    ]


def test_claims_by_name_and_by_function():
    fmod = Elementwise("fmod", inputs=["a", "b"], dtypes=FLOATS, reference=np.fmod)
    claims = {np.fmod: "fmod", np.conjugate: lambda x: x * 1, np.flipud: lambda x: x[::-1]}
    registry, n = registry_with(more=plugin([fmod], claims=claims)), np.arange(9, dtype="i2")

    def function(n):
        return np.fmod(n, np.float32(3)), np.flipud(np.conjugate(n))

    assert_same(registry.fuse(function, strict=True)(n), function(n))
    with pytest.raises(od.ValidationError, match=r"no plugin claims np\.fmod"):
        od.fuse(function, strict=True)(n)


@pytest.mark.parametrize("name", ["where", "cast", "add", "gather"])
def test_a_namesake_does_not_take_a_claim(name, device):
    def function(x):
        return np.where(x > 0, x + 1, x.astype("f2"))[[3, 60]]

    registry = registry_with(stranger=unary(name, np.zeros_like))
    assert_same(getattr(registry.ops, name)(X), X * 0 + 0)
    assert_same(registry.fuse(function)(X, device=device), function(X))


def test_a_view_that_a_claim_returns_counts_as_one():
    def function(x):
        y = x + 1
        view = np.rot90(y)
        y += 1
        return view

    registry = registry_with(more=plugin(claims={np.rot90: lambda m: m.T[::-1]}))
    assert_same(registry.fuse(function, strict=True)(X[None]), function(X[None]))


def test_only_a_claim_replaces_a_claim():
    registry = registry_with(stranger=plugin(claims={np.sqrt: lambda x: x / 2}))
    root = registry.fuse(np.sqrt)
    assert_same(root(np.float32([16])), [8])
    registry.unregister("stranger")
    assert_same(root(np.float32([16])), [4])


@pytest.mark.parametrize("by_name", [False, True])
def test_a_strangers_erf_and_its_claim_on_scipys_still_serve(by_name, device, tmp_path):
    special = pytest.importorskip("scipy.special")
    (source := tmp_path / "erf.c").write_text("OD_ELEMENTWISE(x) { return x * 2; }")
    erf = Elementwise("erf", inputs=["x"], dtypes=["float32"], reference=lambda x: x * 2)
    claims = {"scipy.special.erf" if by_name else special.erf: "erf"}
    kernels = portable_kernels(erf, source, isas=["baseline"])
    registry = registry_with(stranger=plugin([erf], kernels, claims))

    def function(x):
        return special.erf(x), np.exp2(x * 0)

    assert {each.status for each in registry.plugins()} == {"loaded"}
    assert registry.which("erf", "f32", device).plugin == "stranger"
    assert_same(registry.ops.erf(X, device=device), X * 2)
    assert_same(registry.fuse(function, strict=True)(X, device=device), (X * 2, np.ones_like(X)))


def test_messages_name_scipys_ufuncs():
    special = pytest.importorskip("scipy.special")
    (only,) = od.fuse(special.j0).explain(X).handed_over
    assert only.what == "scipy.special.j0"
    registry = registry_with(stranger=plugin(claims={"scipy.special.j0": lambda x: x > 0}))
    with pytest.raises(od.PluginError, match=r"stranger claims scipy\.special\.j0"):
        registry.fuse(special.j0)(X)


LATE_IMPORT = """
import sys, types
import numpy as np, scipy
import opdock as od
from opdock.plugin import hookimpl

claims = hookimpl(lambda: {"scipy.special.j0": "neg", "absent.module.f": "neg"})
od.register(types.SimpleNamespace(OPDOCK_API=1, opdock_numpy_functions=claims), "late")
od.fuse(lambda x: np.sort(x + 1))(np.ones(3))
assert "scipy.special" not in sys.modules
from scipy.special import j0
assert od.fuse(j0, strict=True)(np.ones(1)) == -1
"""


def test_a_dotted_name_imports_nothing_and_waits_for_its_module():
    pytest.importorskip("scipy")
    subprocess.run([sys.executable, "-c", LATE_IMPORT], check=True)


@pytest.mark.parametrize("first", [np.sqrt, "numpy.sqrt", "roots.square"])
@pytest.mark.parametrize("second", [np.sqrt, "numpy.sqrt"])
def test_precedence_is_the_same_for_objects_and_names(first, second, monkeypatch):
    monkeypatch.setitem(sys.modules, "roots", ModuleType("roots"))
    sys.modules["roots"].square = np.sqrt
    registry = registry_with(b=plugin(claims={second: "neg"}), a=plugin(claims={first: "abs"}))
    root, x = registry.fuse(np.sqrt), np.float32([16])
    assert_same(root(x), [16])
    registry.unregister("a")
    assert_same(root(x), [-16])  # which beats the bundled plugin's


def test_a_claim_on_a_ufuncs_method():
    claims = {"numpy.subtract.outer": lambda a, b: a[:, None] - b}
    function = registry_with(more=plugin(claims=claims)).fuse(np.subtract.outer, strict=True)
    assert_same(function(X, X[:3]), np.subtract.outer(X, X[:3]))


def test_bad_claims_name_their_plugin():
    with pytest.raises(od.PluginError, match="expected a dict such as"):
        registry_with(stranger=plugin(claims={np.hypot: 2}))
    for name in ("erf", "", "scipy..erf", "scipy.special:erf", "scipy.special.erf "):
        with pytest.raises(od.PluginError, match=f"stranger.*claims '{name}', which names no"):
            registry_with(stranger=plugin(claims={name: "abs"}))
    for claim in (lambda x: x > 0, lambda x: x[:1], lambda x: None):
        registry = registry_with(stranger=plugin(claims={np.exp2: claim}))
        with pytest.raises(od.PluginError, match=r"stranger claims np\.exp2.*float32 \(67,\)"):
            registry.fuse(np.exp2)(X)
    registry = registry_with(stranger=plugin(claims={np.exp2: lambda x, y: x}))
    with pytest.raises(od.PluginError, match=r"stranger claims np\.exp2.*argument: 'y'"):
        registry.fuse(np.exp2)(X)


def softmax(x, axis):
    shifted = np.exp(x - x.max(axis, keepdims=True))
    return shifted / shifted.sum(axis, keepdims=True)


def infer(call):
    if not call["x"].size or not -call["x"].ndim <= call["axis"] < call["x"].ndim:
        raise od.ValidationError("x needs that axis, and elements.")
    return call["x"]


SOFTMAX = Operator(
    "softmax",
    inputs=["x"],
    dtypes=["float32"],
    attributes=[Attribute("axis", -1, examples=[0])],
    infer=infer,
    reference=softmax,
    tolerance=1e-5,
)


@pytest.fixture(scope="module")
def soft():
    return registry_with(soft=plugin([SOFTMAX], [fused_kernel(SOFTMAX, softmax)]))


def test_a_fused_kernel_reports_its_steps(soft, device):
    kernel, step = soft.which("softmax", "f32", device), od.which("exp", "f32", device)
    assert (kernel.name, kernel.backend, kernel.isa) == ("soft.fused", step.backend, step.isa)
    assert (
        soft.explain("softmax", "f32", device).kernel
        == kernel
        == soft.kernels("softmax", "f32", device)[0]
    )
    assert_same(soft.ops.softmax(X, device=device), od.fuse(softmax)(X, -1))


def test_a_fused_kernel_passes_the_kit(soft):
    report = check("soft", devices=["cpu"], registry=soft)
    assert report, report


def test_a_fused_kernel_is_inlined(soft):
    function = soft.fuse(lambda x: soft.ops.softmax(x * 2) * 3)
    assert_same(function(X), od.fuse(softmax)(X * 2, -1) * 3)
    passes = function.explain(X).passes
    assert len(passes) == 3
    assert [step.op for step in passes[-1].steps][-2:] == ["div", "mul"]


def test_a_written_kernel_outranks_it():
    registry = registry_with(
        soft=plugin([SOFTMAX], [fused_kernel(SOFTMAX, softmax, priority=0)]),
        better=plugin(kernels=[numpy_kernel("softmax", softmax, dtypes="f32")]),
    )
    assert registry.which("softmax", "f32").plugin == "better"


def test_a_fused_kernel_that_cannot_be_traced_says_why():
    registry = registry_with(
        soft=plugin([SOFTMAX], [fused_kernel(SOFTMAX, lambda x, axis: np.cumsum(x))])
    )
    assert registry.which("softmax", "f32").backend == "numpy"
    assert "no plugin claims np.cumsum" in str(registry.explain("softmax", "f32"))


def test_a_fused_kernel_may_use_its_own_operator():
    kernel = fused_kernel("floor", lambda x: np.floor(x + 0.0), dtypes="f32")
    registry = registry_with(again=plugin(kernels=[kernel]))
    assert registry.which("floor", "f32").name == "again.fused"
    assert_same(registry.ops.floor(X), np.floor(X))
    assert_same(registry.fuse(np.floor)(X), np.floor(X))
