"""The pytest plugin. It loads in every pytest run, so each name that it adds starts with opdock."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from opdock._api.registry import Registry

wanted_devices: list[str] = []
"""The values of --opdock-device. The decorators read them while tests are collected."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("opdock").addoption(
        "--opdock-device",
        action="append",
        default=[],
        metavar="DEVICE",
        help="run opdock's kernel tests only on this device, such as cpu; may be repeated",
    )


def pytest_configure(config: pytest.Config) -> None:
    wanted_devices[:] = config.getoption("opdock_device")


@pytest.fixture
def opdock_registry() -> Registry:
    """A registry of the installed plugins, which a test may register with and leave as it is."""
    from opdock._api.registry import Registry

    return Registry()
