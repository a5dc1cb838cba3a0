import importlib
from pathlib import Path

import pytest


@pytest.fixture
def faulty_kernels(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).with_name("faulty"))
    return importlib.import_module("faulty_kernels")


@pytest.fixture
def add_fault(faulty_kernels, plug_in):
    """Gives the operator `twice` the kernels of a plugin named faulty."""
    plug_in(faulty_kernels, name="owner")
    return lambda *fault, **given: plug_in(faulty_kernels.Faulty(*fault, **given), name="faulty")


@pytest.fixture(autouse=True)
def keep_saved_inputs_in(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
