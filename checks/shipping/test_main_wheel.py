"""The sdist, the wheel and a git URL: each brings everything, and runs with no compiler."""

import platform
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

LAYERS = ("core", "backends", "fusion", "tools")
EXTENSIONS = ("_opdock_backends/native/extension/", "_opdock_fusion/extension/")
LEVELS = {
    "x86_64": {"baseline", "sse4", "avx2", "avx512"},
    "aarch64": {"baseline", "neon", "neon_fp16"},
}
ON_THE_VECTOR_PATH = Path(__file__).with_name("on_the_vector_path.py")


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def plugins_in(tree):
    return [folder.name for folder in (tree / "plugins").iterdir()]


def package_files(tree):
    files = (name for each in LAYERS for name in files_in(tree / each))
    names = {name for name in files if not name.startswith(EXTENSIONS)}
    for package in tree.glob("plugins/*/opdock_*"):
        names |= {f"opdock/_bundled/{package.parent.name}/{name}" for name in files_in(package)}
    return names


def test_the_sdist_has_every_source(dist, tree):
    with tarfile.open(next(dist.glob("*.tar.gz"))) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    for folder in (*LAYERS, "plugins", "tests", "docs", "examples"):
        assert {f"{folder}/{name}" for name in files_in(tree / folder)} - names == set()
    assert [name for name in names if name.endswith((".so", ".pyc"))] == []


def test_the_wheel_has_every_data_file_and_every_level(dist, tree):
    with zipfile.ZipFile(next(dist.glob("*.whl"))) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert {name for name in names if not name.endswith((".so", "_ops.pyi"))} == package_files(tree)
    assert {"opdock/py.typed", "_opdock_tools/py.typed", "_opdock_tools/bundled_ops.pyi"} <= names
    for plugin in (tree / "plugins").iterdir():
        built = [name for name in names if f"/{plugin.name}/_prebuilt/" in name]
        assert {name.split("-")[-2] for name in built} | {"neon_fp16"} >= LEVELS[platform.machine()]


def test_it_runs_on_the_vector_path_with_no_compiler(installed, tree):
    home = installed.run("python", ON_THE_VECTOR_PATH, *plugins_in(tree), compiler=False)
    assert Path(home.strip()).is_relative_to(installed.folder)


def test_the_wheel_is_small(dist):
    assert next(dist.glob("*.whl")).stat().st_size < 8_000_000


def test_a_git_url_installs_and_a_stale_build_folder_does_not_ship(installed, tree, tmp_path):
    repository = shutil.copytree(tree, tmp_path / "repository")
    for plugin in set(plugins_in(tree)) - {"floor"}:  # which would only be compiled again
        shutil.rmtree(repository / "plugins" / plugin)
    library = f"lib.{sysconfig.get_platform()}-{sys.implementation.cache_tag}"
    stale = repository / "build" / library / "opdock/deleted.py"
    stale.parent.mkdir(parents=True)
    stale.touch()
    git = ["git", "-C", repository, "-c", "user.name=check", "-c", "user.email=check@invalid"]
    for command in (["init"], ["add", "."], ["add", "-f", stale], ["commit", "-m", "All"]):
        subprocess.run([*git, *command], check=True, capture_output=True)

    target = tmp_path / "target"
    installed.run("pip", "install", "--no-deps", "--target", target, f"git+{repository.as_uri()}")
    assert not (target / "opdock/deleted.py").exists()
    home = installed.run(
        "python", ON_THE_VECTOR_PATH, "floor", compiler=False, PYTHONPATH=str(target)
    )
    assert Path(home.strip()).is_relative_to(target)
