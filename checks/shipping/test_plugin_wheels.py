"""A plugin under pip: written, installed, queried, checked, prebuilt and uninstalled."""

import contextlib
import zipfile


@contextlib.contextmanager
def holding(environment, names, *sources):
    """Installs for the block; the uninstall must restore the files and the answers."""

    def state():
        return environment.files(), environment.query("plugins"), environment.query("kernels")

    before = state()
    environment.run("pip", "install", "--no-deps", *sources)
    try:
        yield
    finally:
        environment.run("pip", "uninstall", "--yes", *(f"opdock-{name}" for name in names))
    assert state() == before


def winner(environment, op, *arguments, **options):
    (kernel,) = environment.query("which", op, "--dtype", "F32", *arguments, **options)
    return kernel["plugin"], kernel["backend"]


def test_a_new_plugin_works_unedited_and_prebuilds(installed, tmp_path):
    installed.run("opdock", "new", "Leaky_2", "--dir", tmp_path / "my plügins")
    project = tmp_path / "my plügins/opdock-Leaky_2"
    with holding(installed, ["Leaky_2"], project):
        assert winner(installed, "Leaky_2") == ("Leaky_2", "native")
        assert winner(installed, "Leaky_2", "--device", "opencl") == ("Leaky_2", "opencl")
        assert winner(installed, "Leaky_2", compiler=False) == ("Leaky_2", "numpy")
        installed.run("opdock", "check", "Leaky_2")
        installed.run("pytest", "-q", cwd=project)
        prebuilt = installed.run("opdock", "prebuild", installed.build_wheel(project)).strip()

    with holding(installed, ["Leaky_2"], prebuilt):
        assert winner(installed, "Leaky_2", compiler=False) == ("Leaky_2", "native")
        call = "print(od.ops.Leaky_2(np.float32([-8, 8])).tolist())"
        assert installed.python(call, compiler=False) == "[-1.0, 8.0]"


def test_an_extension_of_each_bundled_plugin_works_unedited(installed, tmp_path):
    operators = {each["plugin"]: each["name"] for each in installed.query("operators")}
    names = {f"my_{op}": op for op in (operators | {"floor": "floor"}).values()}
    for name, op in names.items():
        installed.run("opdock", "new", name, "--extends", op, "--dir", tmp_path)
    with holding(installed, names, "--no-build-isolation", *tmp_path.iterdir()):
        assert winner(installed, "floor") == ("my_floor", "native")
        for name in names:
            levels = "" if name == "my_floor" else "sse4,neon"  # each level is another build
            installed.run("opdock", "check", name, "--device", "cpu", OPDOCK_DISABLE_ISA=levels)
        installed.run("pytest", "-q", cwd=tmp_path / "opdock-my_floor")


def test_each_bundled_plugin_builds_alone_and_shadows_its_copy(installed, tree):
    projects = sorted((tree / "plugins").iterdir())
    names = [project.name for project in projects]
    wheels = [installed.build_wheel(project) for project in projects]
    for project, wheel in zip(projects, wheels, strict=True):
        with zipfile.ZipFile(wheel) as archive:
            shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
        sources = project.glob(f"opdock_{project.name}/*.*")
        assert shipped == {path.relative_to(project).as_posix() for path in sources}

    kernels = installed.query("kernels")
    with holding(installed, names, *wheels):
        statuses = {(p["name"], p["distribution"]): p["status"] for p in installed.query("plugins")}
        for name in names:
            assert statuses[name, f"opdock-{name}"] == "loaded"
            assert statuses[name, "opdock"] == "shadowed"
        assert {(k["op"], k["name"]) for k in installed.query("kernels")} == {
            (k["op"], k["name"]) for k in kernels
        }
        assert installed.python("print(od.ops.floor(np.float32(-0.5)))") == "-1.0"


def test_the_example_plugin_passes_its_checks(installed, tree):
    project = tree / "examples/opdock-count"
    with holding(installed, ["count"], project):
        assert winner(installed, "count") == ("count", "native")
        installed.run("opdock", "check", "count")
        installed.run("pytest", "-q", "-k", "not conformance", cwd=project)
