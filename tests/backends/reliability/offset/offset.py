"""A plugin that no wheel has prebuilt. As a program it makes one call, and reports on it."""

import json
import logging
import logging.handlers
import os
import sys
import warnings

import numpy as np

import opdock as od
from opdock.plugin import Elementwise, hookimpl, native_kernels, opencl_kernel

OPDOCK_API = 1

OFFSET = Elementwise("offset", inputs=["x"], dtypes=["int32"], reference=lambda x: x + 1)


@hookimpl
def opdock_operators():
    return [OFFSET]


@hookimpl
def opdock_kernels():
    return [
        *native_kernels(OFFSET, "offset.c", isas=["baseline"]),
        opencl_kernel(OFFSET, "offset.cl"),
    ]


def report(device="cpu"):
    log = logging.handlers.BufferingHandler(capacity=1000)
    logging.getLogger("opdock").addHandler(log)
    logging.getLogger("opdock").setLevel(logging.DEBUG)
    if device != "cpu" and not os.environ.get("AS_IT_IS"):
        # So that on PoCL too programs go through opdock's cache, as on a GPU.
        from _opdock_backends.opencl import pocl

        pocl.keeps_programs = lambda device: False
    od.register(sys.modules[__name__], "offset")
    x = np.arange(67, dtype=np.int32)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        plan = od.configure("offset", x, device=device)
        (added,) = set((plan.run(x) - x).tolist())
        od.ops.offset(x[:5], device=device)
    lines = [record.getMessage() for record in log.buffer]
    return {
        "added": added,
        "backend": plan.kernel.backend,
        "built": any(line.startswith("built offset") for line in lines),
        "loaded": [line.removeprefix("loaded ") for line in lines if line.startswith("loaded ")],
        "log": "\n".join(lines),
        "warnings": [str(warning.message) for warning in caught],
        "explanation": " ".join(verdict.reason for verdict in plan.explain().verdicts),
    }


if __name__ == "__main__":
    print(json.dumps(report(*sys.argv[1:])))
