from pathlib import Path

import pytest

import opdock as od
from _opdock_backends import tuning
from _opdock_tools.cli import bench, tune

STORED = Path(__file__).parents[3] / "checks/release/stored/tuning-1.json"


@pytest.fixture(autouse=True)
def tuning_file(tmp_path, monkeypatch):
    """Moves the tuning file alone, so that the kernel cache stays warm."""
    path = tmp_path / "cache" / "tuning.json"
    monkeypatch.setattr(tuning, "location", lambda: path)
    return path


@pytest.fixture
def version_1(tuning_file):
    tuning_file.parent.mkdir()
    tuning_file.write_bytes(STORED.read_bytes())
    return tuning_file


@pytest.fixture(autouse=True)
def registry(monkeypatch):
    """The one that the commands use."""
    own = od.Registry()
    for module in (bench, tune):
        monkeypatch.setattr(module, "registry", own)
    return own
