"""A pytest plugin that marks the tests of kernels between the baseline and the best ISA level.

Each level costs a build of every library, so `make test` leaves these to `make test-conformance`.
"""

import pytest

import opdock as od


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    levels = [each.isa for each in od.kernels("sub", "uint8", "cpu") if each.isa]
    for item in items:
        parameters = getattr(getattr(item, "callspec", None), "params", {})
        kernel = getattr(parameters.get("run") or parameters.get("subject"), "kernel", None)
        if kernel and kernel.isa in levels[1:-1]:
            item.add_marker("middle_level")
