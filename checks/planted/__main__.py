"""Usage: python -m checks.planted DEVICE FAULT, where FAULT is a macro of faults.c or faults.cl"""

import sys
from typing import Any

import numpy as np

import opdock as od
from opdock.plugin import Elementwise, Operator, hookimpl, native_kernels, opencl_kernel

OPDOCK_API = 1
DEVICE, FAULT = sys.argv[1:]
PLANTED = Elementwise("planted", inputs=["x"], dtypes=["int32"], reference=np.copy)


def launch(launcher: Any, x: Any, out: Any) -> None:
    launcher.launch("faulty", 1, x, out, x.size)


@hookimpl
def opdock_operators() -> list[Operator]:
    return [PLANTED]


@hookimpl
def opdock_kernels() -> list[od.Kernel]:
    return [
        *native_kernels(PLANTED, "faults.c", defines={FAULT: 1}, isas=["baseline"]),
        opencl_kernel(PLANTED, "faults.cl", defines={FAULT: 1}, run=launch),
    ]


if DEVICE != "cpu":
    from ..oclgrind import allocate_exactly

    allocate_exactly()
od.register(sys.modules[__name__], "planted")
od.set_num_threads(2)
od.ops.planted(np.arange(1001, dtype=np.int32), device=DEVICE)
