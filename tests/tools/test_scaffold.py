"""opdock new. checks/shipping installs its projects with pip; here they are put on sys.path."""

import tomllib

import numpy as np
import pytest
from typer.testing import CliRunner

import opdock as od
from _opdock_tools.cli import app
from _opdock_tools.kit.isolation import check_one
from _opdock_tools.kit.sampling import draw
from _opdock_tools.kit.subjects import Subject
from opdock.plugin import Elementwise
from opdock.testing import assert_same

pytestmark = pytest.mark.slow

X = np.float32([-8, -0.0, 3, np.nan, -np.inf] * 7)


def new(*arguments):
    CliRunner().invoke(app, ["new", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def start(tmp_path, announce):
    def start(name, *options):
        new(name, "--dir", tmp_path / "a földer", *options)
        folder = tmp_path / "a földer" / f"opdock-{name}"
        project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        ((plugin, module),) = project["entry-points"]["opdock.plugins"].items()
        announce(folder, project["name"], f"{plugin} = {module}")
        return folder / module

    return start


def test_the_project_is_small_and_runs_on_every_kernel(start, every_kernel):
    package = start("leaky")
    code = [path for path in package.parent.rglob("*") if path.suffix in (".py", ".c", ".cl")]
    assert sum(len(path.read_text().splitlines()) for path in code) <= 60
    registry = od.Registry()
    assert registry.which("leaky", "float32").backend == "native"
    expected = np.float32([-1, -0.0, 3, np.nan, -np.inf] * 7)
    for options in [{"kernel": "leaky.numpy"}, *every_kernel(registry, "leaky", "float32")]:
        assert_same(registry.ops.leaky(X, **options), expected)
    assert "slope" in registry.validate("leaky", X, slope=np.nan).reason


@pytest.mark.parametrize("kind", ["elementwise", "reduction", "stencil", "fused"])
def test_each_kind_is_short_and_right_unedited(start, kind):
    project = start("mine", "--kind", kind).parent
    files = [x for x in project.glob("opdock_mine/*") if x.is_file()]
    files += [project / "README.md", project / "pyproject.toml"]
    assert sum(len(path.read_text().splitlines()) for path in files) <= 80
    registry = od.Registry()
    assert registry.which("mine", "float32").backend == "native"
    for kernel in (registry.which("mine", "float32"), registry.kernels("mine")[-1]):
        outcome = check_one(Subject(registry, kernel, od.devices()[0], "float32"))
        assert (outcome.status, outcome.warnings) == ("passed", ()), str(outcome)
    x = np.float32([[1, -2, 3], [0, 5, -6]])
    for device in od.devices():
        assert_same(registry.ops.mine(x, device=device), registry.ops.mine(x))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--kind", "stencl"], "mean 'stencil'"),
        (["--kind", "fused", "--extends", "sub"], "one out"),
    ],
)
def test_a_bad_kind_is_refused(tmp_path, options, reason):
    with pytest.raises(od.ValidationError, match=reason):
        new("mine", "--dir", tmp_path, *options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["int", "numpy", "test", "x", "Blur", "a__1", "kernel", "match"])
def test_odd_names_work(start, name):
    start(name)
    registry = od.Registry()
    assert registry.which(name, "float32").plugin == name
    assert getattr(registry.ops, name)(X)[0] == -1


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        *((name, "identifier") for name in ["", "a-b", "a b", "1a", "_a", "../a", "é", "a\n"]),
        *((name, "keyword") for name in ["class", "None", "LAMBDA"]),
        *((name, "the plugin") for name in ["floor", "FLOOR", "Bitwise"]),
        ("Bitwise_And", "the operator bitwise_and"),
        ("tail_", "ends with _"),
        ("a" * 65, "longer"),
    ],
)
def test_a_bad_name_is_refused_and_nothing_is_written(tmp_path, name, reason):
    with pytest.raises(od.ValidationError, match=reason):
        new(name, "--dir", tmp_path / "new")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("make", ["mkdir", "touch", "symlink_to"])
def test_it_never_overwrites(tmp_path, make):
    taken = tmp_path / "opdock-leaky"
    getattr(taken, make)(*["nowhere"] * (make == "symlink_to"))
    with pytest.raises(od.ValidationError, match="exists already"):
        new("leaky", "--dir", tmp_path)
    assert list(tmp_path.rglob("*")) == [taken]


def test_a_failed_write_leaves_nothing(tmp_path, monkeypatch):
    def fill_the_disk(path, *_, **__):
        path.touch()
        raise OSError("No space left on device")

    monkeypatch.setattr("pathlib.Path.write_text", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        new("leaky", "--dir", tmp_path)
    assert not list(tmp_path.iterdir())


def test_extending_an_unknown_operator_suggests_one(tmp_path):
    with pytest.raises(od.NoKernelError, match="Did you mean 'floor'"):
        new("mine", "--dir", tmp_path, "--extends", "flor")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("operator", od.operators(), ids=lambda operator: operator.name)
def test_an_extension_of_any_operator_is_right_unedited(start, operator):
    start("mine", "--extends", operator.name)
    registry = od.Registry()
    kernel = next(each for each in registry.kernels(operator.name) if each.plugin == "mine")
    (dtype,) = kernel.dtypes
    chosen, in_c = registry.which(operator.name, dtype), isinstance(operator, Elementwise)
    assert (chosen.plugin, chosen.backend) == ("mine", "native" if in_c else "numpy")
    if in_c and operator.name not in ("cast", "div", "exp", "where"):
        return  # each costs a build
    sample = next(operator.sample_calls(dtype, (3, 5)))
    inputs = draw(sample, dtype, np.random.default_rng(0))
    ours, theirs = getattr(registry.ops, operator.name), getattr(od.ops, operator.name)
    assert_same(ours(*inputs, **sample.attributes), theirs(*inputs, **sample.attributes))


def switch_on(package):
    module = package / "__init__.py"
    module.write_text(module.read_text().replace("_IS_WRITTEN = False", "_IS_WRITTEN = True"))


def test_an_extension_starts_from_the_operators_own_sources(start):
    start("mine", "--extends", "sub")
    registry = od.Registry()
    for device in od.devices():
        plan = registry.configure("sub", X, X, device=device)
        assert (plan.kernel.plugin, plan.kernel.backend == "numpy") == ("mine", False)
        assert_same(plan.run(X, np.ones_like(X)), X - 1)
    assert registry.configure("sub", X, X, policy="saturate").kernel.plugin == "sub"


def test_an_extension_with_nothing_to_copy_runs_its_sources_once_written(start, monkeypatch):
    monkeypatch.setattr("_opdock_tools.scaffold.project.copy_of", lambda *arguments: None)
    package = start("mine", "--extends", "sub")
    switch_on(package)
    for source in package.glob("mine.c*"):
        source.write_text(source.read_text().replace("return a;", "return a - b;"))
    for device in od.devices():
        plan = od.Registry().configure("sub", X, X, device=device)
        assert (plan.kernel.plugin, plan.kernel.backend == "numpy") == ("mine", False)
        assert_same(plan.run(X, np.ones_like(X)), X - 1)


def test_the_sources_for_another_shape_of_operator_build(start):
    switch_on(start("mine", "--extends", "minmax"))
    for device in od.devices():
        plan = od.Registry().configure("minmax", X, device=device)
        with pytest.raises((od.ValidationError, NotImplementedError), match=r"not written|launch"):
            plan.run(X)
