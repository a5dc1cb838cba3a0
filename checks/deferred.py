"""A pytest plugin that marks the tests that `make test` leaves to `make test-conformance`.

They are the plugins' runs of the kit, and the tests of kernels below the best ISA level, since
each level costs a build of every library.
"""

import pytest

import opdock as od


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    levels = [each.isa for each in od.kernels("sub", "uint8", "cpu") if each.isa]
    for item in items:
        parameters = getattr(getattr(item, "callspec", None), "params", {})
        kernel = getattr(parameters.get("run"), "kernel", None)
        if item.path.name == "test_conformance.py" or (kernel and kernel.isa in levels[1:]):
            item.add_marker("deferred")
