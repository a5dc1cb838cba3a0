"""The import check fails on each kind of violation."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
VALUES, FLOOR = "core/opdock/_values/tensor.py", "plugins/floor/opdock_floor/operators.py"
BACKEND, FUSION = "backends/_opdock_backends/sources.py", "fusion/_opdock_fusion/graph.py"
KIT = "tools/_opdock_tools/kit/memory.py"


def run_planted(tmp_path, file, line, *command):
    for folder in ("core", "backends", "fusion", "tools", "plugins"):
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
        (VALUES, "from .._plans import engine", "The core's imports point one way"),
        (VALUES, "from _opdock_backends.native import threads", "the layers around the core"),
        (VALUES, "from _opdock_tools.adapters import dask", "the layers around the core"),
        (VALUES, "from .. import Registry", "No module takes names from the facade"),
        (VALUES, 'return Tensor.device.name.startswith("opencl:")', "The core names no back end"),
        (VALUES, 'return Tensor.backend == "numpy"', "The core names no back end"),
        (VALUES, "return Tensor.is_native", "The core names no back end"),
        (VALUES, "pass" + "\n" * 6000, "its budget"),
        (BACKEND, "from _opdock_fusion import trace", "Back ends import only the core"),
        (FUSION, "from _opdock_backends import sources", "Fusion imports only the core"),
        (KIT, "from opdock import Registry", "No module takes names from the facade"),
        (KIT, "from opdock import plugin", "Tools do not import the facade"),
        ("core/opdock/_values/info.py", "from . import tensor", "No circles within a layer"),
        (FLOOR, "import opdock._values.tensor", "Plugins use the public API alone"),
        (FLOOR, "from _opdock_backends import sources", "Plugins use the public API alone"),
        (FLOOR, "import _opdock_tools.kit.memory", "Plugins use the public API alone"),
        (FLOOR, "import opdock_sub", "Plugins do not import one another"),
    ],
    ids=lambda text: text.strip()[-40:],
)
def test_a_planted_import_breaks_its_contract(tmp_path, file, line, contract):
    outcome = run_planted(tmp_path, file, line, "checks.imports")
    assert outcome.returncode == 1
    assert f"{contract} BROKEN" in outcome.stdout


def test_an_import_that_the_check_cannot_see_is_banned(tmp_path):
    line = 'import importlib; importlib.import_module("_opdock_tools.adapters.dask")'
    outcome = run_planted(tmp_path, VALUES, line, "ruff", "check", "--select=TID251")
    assert outcome.returncode == 1
    assert "tensor.py" in outcome.stdout
