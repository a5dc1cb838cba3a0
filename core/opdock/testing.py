"""Testing kernels: the conformance kit, and decorators that run a test on every kernel.

Only `on_every_kernel` and `conformance_tests` need pytest.
"""

from _opdock_tools.kit.compare import assert_same
from _opdock_tools.kit.decorators import Run, conformance_tests, on_every_kernel
from _opdock_tools.kit.examination import Outcome
from _opdock_tools.kit.grid import input_grid
from _opdock_tools.kit.memory import LAYOUTS, lay_out
from _opdock_tools.kit.properties import assert_elementwise
from _opdock_tools.kit.report import Report, check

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
