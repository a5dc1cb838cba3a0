"""What opdock costs besides the time of its calls: idle threads, starting up, and memory."""

import multiprocessing
import resource
import statistics
import subprocess
import sys
import time
from argparse import Namespace
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import opdock as od
from _opdock_tools.timing import settle
from .. import data, report

_GRACE_SECONDS, _IDLE_SECONDS, _IDLE_SHARE = 0.05, 1.0, 0.005
_START_LIMIT_SECONDS = 0.15
_TEMPORARY_SHARE = 1 / 8

_START = """
import time
marks = [time.perf_counter()]
import numpy as np
marks.append(time.perf_counter())
import opdock as od
marks.append(time.perf_counter())
od.ops.sub(np.ones(1000, "float32"), np.ones(1000, "float32"))
marks.append(time.perf_counter())
print(*np.diff(marks))
"""

_CONTROL = "a control, which does copy"
_LAYOUTS = {
    "scalar": "od.ops.sub(a, 1.5, out=out)",
    "row": "od.ops.sub(a, b[0], out=out)",
    "column": "od.ops.sub(a, b[:, :1], out=out)",
    "row and column": "od.ops.sub(a[0], b[:, :1], out=out)",
    "short inner axis": "od.ops.sub(a.reshape(-1, 4), b[0, :4], out=out.reshape(-1, 4))",
    "cropped": "od.ops.sub(a[1:, 1:], b[:-1, :-1], out=out[1:, :-1])",
    "every other element": "od.ops.sub(a[:, ::2], b[:, ::2], out=out[:, ::2])",
    "reversed": "od.ops.floor(a[::-1, ::-1], out=out)",
    "transposed": "od.ops.sub(a.reshape(a.shape[::-1]).T, b, out=out)",
    "in place, strided": "od.ops.floor(out[:, ::2], out=out[:, ::2])",
    "big-endian": "od.ops.floor(a.view('>f4'), out=out)",
    _CONTROL: "od.ops.floor(a.copy(), out=out)",
}


def _verdict(holds: bool) -> str:
    return "met" if holds else "missed"


def _processor_seconds_asleep(seconds: float) -> float:
    start = time.process_time()
    time.sleep(seconds)
    return time.process_time() - start


def idle(options: Namespace) -> str:
    x = np.ones(16 << 20, "float32")
    od.ops.floor(x, out=x)
    settle()  # other libraries' pools spin when they start
    od.ops.floor(x, out=x)
    first, later = map(_processor_seconds_asleep, (_GRACE_SECONDS, _IDLE_SECONDS))
    headings = ["threads", "ms of CPU in the first 50 ms", "in the next second", "verdict"]
    row = [od.get_num_threads(), f"{first * 1e3:.2f}", f"{later * 1e3:.2f}"]
    rows = [[*row, _verdict(later < _IDLE_SHARE * _IDLE_SECONDS)]]
    return f"## An idle pool uses no CPU\n\nAfter a large call.\n\n{report.table(headings, rows)}"


def start(options: Namespace) -> str:
    def once() -> list[float]:
        output = subprocess.check_output([sys.executable, "-c", _START])
        numpy, imported, called = map(float, output.split())
        return [numpy, imported, called, imported + called]

    once()  # fills the caches of kernels, bytecode and files
    runs = [once() for _ in range(options.rounds)]
    medians = [statistics.median(column) for column in zip(*runs, strict=True)]
    headings = ["`import numpy`", "`import opdock`", "first call", "added", "verdict"]
    row = [
        *(f"{each * 1e3:.0f}" for each in medians),
        _verdict(medians[-1] <= _START_LIMIT_SECONDS),
    ]
    return (
        "## Importing and a first call add at most 150 ms\n\nms in a new process, with opdock as "
        f"it is installed here; the claim is for the wheel.\n\n{report.table(headings, [row])}"
    )


def _peak_growth(code: str, size: int) -> int:
    """In bytes. For a new process, whose memory has only grown, so that its peak is its size."""
    for shape in ((8, 8), data.image_shape(size)):  # the first loads the kernel
        space = {name: np.ones(shape, "float32") for name in ("a", "b", "out")}
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        eval(code, {"od": od, **space})
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return grown if sys.platform == "darwin" else grown << 10


def temporaries(options: Namespace) -> str:
    size, rows = max(options.sizes or [16 << 20]), []
    for name, code in _LAYOUTS.items():
        # A forked process starts a peak of its own; a spawned one may inherit its parent's.
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            grown = process.submit(_peak_growth, code, size).result()
        small = grown < _TEMPORARY_SHARE * 4 * size
        control = "not seen, so this study proves nothing here" if small else "seen"
        verdict = control if name == _CONTROL else _verdict(small)
        rows.append([name, f"`{code}`", f"{grown / 2**20:.1f}", verdict])
    headings = ["layout", "call", "MiB", "verdict"]
    return (
        "## Strided and broadcast data need no full-size temporary\n\nThe growth of peak memory "
        f"during a call on arrays of {4 * size / 2**20:g} MiB.\n\n{report.table(headings, rows)}"
    )
