import importlib
from pathlib import Path
from types import SimpleNamespace

import pytest

import opdock as od
from opdock.plugin import hookimpl


@pytest.fixture
def faulty_kernels(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).with_name("faulty"))
    return importlib.import_module("faulty_kernels")


@pytest.fixture
def plug_in():
    """Registers hooks, given as lists or functions, as a plugin of the default registry."""
    names = []

    def register(plugin=None, name="trial", operators=(), kernels=(), validate=lambda call: None):
        hooks = SimpleNamespace(
            OPDOCK_API=1,
            opdock_operators=hookimpl(lambda: list(operators)),
            opdock_kernels=hookimpl(lambda: list(kernels)),
            opdock_validate=hookimpl(validate),
        )
        od.register(plugin or hooks, name)
        names.append(name)

    yield register
    for name in reversed(names):
        od.unregister(name)


@pytest.fixture
def add_fault(faulty_kernels, plug_in):
    """Gives the operator `twice` the kernels of a plugin named faulty."""
    plug_in(faulty_kernels, "owner")
    return lambda *fault, **options: plug_in(faulty_kernels.Faulty(*fault, **options), "faulty")


@pytest.fixture
def opencl():
    if len(od.devices()) < 2:
        pytest.skip("no OpenCL device")
    return od.devices()[1]
