"""opdock prebuild. checks/shipping has pip build and install the wheels."""

import base64
import csv
import hashlib
import platform
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import opdock as od
from _opdock_tools.cli import app

INFO = "opdock_many-1.0.dist-info"
SOURCES = Path(__file__).parents[1] / "backends/kernels/sources"
MODULE = """\
from opdock.plugin import *
OPDOCK_API = 1
MANY = Elementwise("many", inputs=["a", "b", "c"], dtypes="float32", reference=max)
opdock_operators = hookimpl(lambda: [MANY])
opdock_kernels = hookimpl(lambda: native_kernels(MANY, "main.c", defines={"INPUTS": 3}))
"""
FILES = {
    "opdock_many/__init__.py": MODULE,
    "opdock_many/main.c": '#include "many.c"\n',
    "opdock_many/many.c": (SOURCES / "many.c").read_text(),
    f"{INFO}/METADATA": "Metadata-Version: 2.1\nName: opdock-many\nVersion: 1.0\n",
    f"{INFO}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n\n",
    f"{INFO}/entry_points.txt": "[opdock.plugins]\nmany = opdock_many\n",
    f"{INFO}/RECORD": "",
}


def pure_wheel(folder, changes):
    path = folder / "opdock_many-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in (FILES | changes).items():
            if text is not None:
                archive.writestr(name, text)
    return path


def prebuild(wheel):
    result = CliRunner().invoke(app, ["prebuild", str(wheel)], catch_exceptions=False)
    return Path(result.stdout.strip())


def test_the_new_wheel_is_valid_and_needs_no_compiler(tmp_path, on_path, monkeypatch):
    pure = pure_wheel(tmp_path, {})
    before = pure.read_bytes()
    built = prebuild(pure)
    assert pure.read_bytes() == before
    assert sorted(tmp_path.iterdir()) == sorted([pure, built])
    tag = built.stem.removeprefix("opdock_many-1.0-")
    assert tag.startswith("py3-none-")
    assert tag.endswith(platform.machine())
    with pytest.raises(od.ValidationError, match="not a pure wheel"):
        prebuild(built)

    with zipfile.ZipFile(built) as archive:
        fields = archive.read(f"{INFO}/WHEEL").decode().strip().splitlines()
        assert fields == ["Wheel-Version: 1.0", "Root-Is-Purelib: false", f"Tag: {tag}"]
        *rows, last = csv.reader(archive.read(f"{INFO}/RECORD").decode().splitlines())
        assert [row[0] for row in [*rows, last]] == archive.namelist()
        for name, digest, size in rows:
            data = archive.read(name)
            assert base64.urlsafe_b64decode(digest[7:] + "=") == hashlib.sha256(data).digest()
            assert int(size) == len(data)
        assert all(name.endswith(".so") for name in set(archive.namelist()) - set(FILES))
        archive.extractall(tmp_path / "site")

    levels = {kernel.isa for kernel in od.kernels("floor", "float32", "cpu")} - {None}
    on_path(tmp_path / "site")
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setenv("OPDOCK_CACHE_DIR", str(tmp_path / "empty"))
    registry = od.Registry()
    for level in levels:
        assert registry.ops.many(np.float32([3]), 4, 5, kernel=f"many.{level}") == 7

    with (tmp_path / "site/opdock_many/many.c").open("a") as header:
        header.write("/* edited */\n")
    monkeypatch.delitem(sys.modules, "opdock_many")
    assert od.Registry().which("many", "float32").backend == "numpy"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({f"{INFO}/WHEEL": None}, "not a wheel"),
        ({f"{INFO}/entry_points.txt": None}, "no opdock.plugins entry point"),
        ({f"{INFO}/entry_points.txt": "[opdock.plugins]\nmany\n"}, "damaged"),
        ({"opdock_many/main.c": None}, "package data"),
        ({"opdock_many/__init__.py": "import no_such_module"}, "no_such_module"),
        ({"opdock_many/__init__.py": MODULE + "del opdock_kernels"}, "no C micro-kernels"),
        ({"opdock_many/main.c": (SOURCES / "faulty.c").read_text()}, "not_declared_anywhere"),
    ],
)
def test_a_faulty_wheel_is_refused_and_nothing_is_written(tmp_path, changes, message):
    pure = pure_wheel(tmp_path, changes)
    with pytest.raises(od.Error, match=message) as caught:
        prebuild(pure)
    assert pure.name in str(caught.value)
    assert "Traceback" not in str(caught.value)
    assert list(tmp_path.iterdir()) == [pure]


def test_a_truncated_wheel_is_refused(tmp_path):
    pure = pure_wheel(tmp_path, {})
    pure.write_bytes(pure.read_bytes()[:200])
    with pytest.raises(od.ValidationError, match="damaged"):
        prebuild(pure)


def test_it_says_when_there_is_no_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(od.Error, match="no-such-compiler"):
        prebuild(pure_wheel(tmp_path, {}))
