"""Checks of everything that opdock needs of a machine."""

from . import host, opencl, plugins
from .finding import Finding


def examine() -> list[Finding]:
    lock = plugins.check_lock()
    may_load = not (lock and lock.status == "fault")
    return [
        *host.check_settings(),
        host.check_processor(),
        *([plugins.check_compiler()] if may_load else []),
        host.check_cache(),
        host.check_tuning(),
        *([lock] if lock else []),
        *(plugins.check_plugins() if may_load else []),
        *opencl.check_devices(),
    ]
