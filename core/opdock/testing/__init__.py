"""Testing kernels: the conformance kit, and decorators that run a test on every kernel.

Only `on_every_kernel` and `conformance_tests` need pytest.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._compare import assert_same
    from ._decorators import Run, conformance_tests, on_every_kernel
    from ._examination import Outcome
    from ._grid import input_grid
    from ._memory import LAYOUTS, lay_out
    from ._properties import assert_elementwise
    from ._report import Report, check

__all__ = [
    "LAYOUTS",
    "Outcome",
    "Report",
    "Run",
    "assert_elementwise",
    "assert_same",
    "check",
    "conformance_tests",
    "input_grid",
    "lay_out",
    "on_every_kernel",
]

# Every pytest run imports this package, through the pytest plugin, so the names load on first use.
_HOMES = {
    "_compare": ["assert_same"],
    "_decorators": ["Run", "conformance_tests", "on_every_kernel"],
    "_grid": ["input_grid"],
    "_properties": ["assert_elementwise"],
    "_memory": ["LAYOUTS", "lay_out"],
    "_examination": ["Outcome"],
    "_report": ["Report", "check"],
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
