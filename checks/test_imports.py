"""The import check fails on each kind of violation."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
VALUES, FLOOR = "core/opdock/_values/tensor.py", "plugins/floor/opdock_floor/operators.py"


def run_planted(tmp_path, file, line, *command):
    for folder in ("core", "plugins"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("tests"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    with (tmp_path / file).open("a") as source:
        source.write(f"\n\ndef planted():\n    {line}\n")
    return subprocess.run(
        [sys.executable, "-m", *command, tmp_path], cwd=ROOT, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("file", "line", "contract"),
    [
        (VALUES, "from .._backends import devices", "Imports point one way"),
        (VALUES, "from .._adapters import pyopencl", "Imports point one way"),
        (VALUES, "from .. import Registry", "No layer imports the package above it"),
        ("core/opdock/testing/_memory.py", "from .._tools import cli", "Imports point one way"),
        ("core/opdock/_values/info.py", "from . import tensor", "No circles within a layer"),
        (FLOOR, "import opdock._runtime", "Plugins use the public API alone"),
        (FLOOR, "from opdock import _runtime", "Plugins use the public API alone"),
        (FLOOR, "import opdock.testing._memory", "Plugins use the public API alone"),
        (FLOOR, "import opdock_sub", "Plugins do not import one another"),
    ],
)
def test_a_planted_import_breaks_its_contract(tmp_path, file, line, contract):
    outcome = run_planted(tmp_path, file, line, "checks.imports")
    assert outcome.returncode == 1
    assert f"{contract} BROKEN" in outcome.stdout


def test_an_import_that_the_check_cannot_see_is_banned(tmp_path):
    line = 'import importlib; importlib.import_module("opdock._adapters.dask")'
    outcome = run_planted(tmp_path, VALUES, line, "ruff", "check", "--select=TID251")
    assert outcome.returncode == 1
    assert "tensor.py" in outcome.stdout
