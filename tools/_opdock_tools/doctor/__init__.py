"""Checks of everything that opdock needs of a machine."""

from . import host, opencl, plugins
from .finding import Finding


def examine() -> list[Finding]:
    return [
        *host.check_settings(),
        host.check_processor(),
        plugins.check_compiler(),
        host.check_cache(),
        host.check_tuning(),
        *plugins.check_plugins(),
        *opencl.check_devices(),
    ]
