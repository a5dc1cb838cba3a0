"""What a fused call costs on a small array, where tracing is most of its time."""

import argparse
import functools
import itertools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import opdock as od
from _opdock_tools.timing import Race
from .. import report

_SIZE = 256
_BATCH_SECONDS = 0.003  # as in measuring.py, whose import of PyTorch would sway a first call
_FIRST_CALL = """
import time, numpy as np, opdock as od
from benchmarks.studies import fused_calls
x = np.ones(256, "f4")
od.ops.floor(x)  # loads the plugins
started = time.perf_counter()
od.fuse(fused_calls.{})(x, x, 0.5)
print(time.perf_counter() - started)
"""


def distance(x: Any, y: Any, k: float) -> Any:
    return np.sqrt(x * x + y * y) * k


def blend(x: Any, y: Any, k: float) -> Any:
    return (x * k + y * (1 - k)) * 255 + 0.5


def gated(x: Any, y: Any, k: float) -> Any:
    return np.where(x > k, np.clip(x * k + y, 0, k), -y) + np.abs(x - y)


def error(x: Any, y: Any, k: float) -> Any:
    return np.abs((x - y) * k + 1).max()


def hand_overs(x: Any, y: Any, k: float) -> Any:
    return np.argsort(x), np.cumsum(np.sort(y)), np.dot(x, y), np.convolve(x, y[:3])


def smoothing(x: Any, y: Any, k: float) -> Any:
    out = np.zeros(len(x))
    for i in range(1, len(x)):
        out[i] = k * x[i] + (1 - k) * out[i - 1]
    return out


def tally(x: Any, y: Any, k: float) -> Any:
    total = 0.0
    for i, value in enumerate(x):
        if value > y[i]:
            total += abs(value - k)
    return total


def _seconds(run: Callable[[], object], count: int) -> float:
    started = time.perf_counter()
    for _ in range(count):
        run()
    return time.perf_counter() - started


def race(plain: Callable[[], object], fused: Callable[[], object], rounds: int) -> list[str]:
    """Medians of interleaved rounds."""
    plain(), fused(), fused()
    batches = {each: functools.partial(_seconds, each) for each in (plain, fused)}
    numpy, own = Race(batches, _BATCH_SECONDS).run(rounds).values()
    ratio = statistics.median(b / a for a, b in zip(numpy.samples, own.samples, strict=True))
    return [f"{numpy.median * 1e6:.1f}", f"{own.median * 1e6:.1f}", f"{ratio:.2f}"]


def _rows_for(function: Any, is_fused: bool, rounds: int) -> list[list[object]]:
    x, y, out = np.random.default_rng(0).random((3, _SIZE), np.float32)
    fused, numbers = od.fuse(function), (n * 1e-9 for n in itertools.count(1))
    calls: dict[str, Any] = {"": (lambda: function(x, y, 0.5), lambda: fused(x, y, 0.5))}
    if is_fused:
        calls[", a new number"] = (
            lambda: function(x, y, next(numbers)),
            lambda: fused(x, y, next(numbers)),
        )
    if is_fused and function(x, y, 0.5).ndim:  # NumPy's side has no out=, and so copies nothing
        calls[", `out=`"] = lambda: function(x, y, 0.5), lambda: fused(x, y, 0.5, out=out)
    limit = 1 if is_fused else 1.5
    return [
        [f"`{function.__name__}`{name}", *race(plain, own, rounds), limit]
        for name, (plain, own) in calls.items()
    ]


def _new_length(run: Callable[..., object], arrays: int, *more: float) -> str:
    operands = [[np.ones(length, np.float32)] * arrays for length in range(300, 700)]
    times = [_seconds(functools.partial(run, *each, *more), 1) for each in operands]
    return f"{statistics.median(times) * 1e6:.0f}"


def _first_call(name: str) -> str:
    command = [sys.executable, "-c", _FIRST_CALL.format(name)]
    return (
        f"{statistics.median(float(subprocess.check_output(command)) for _ in range(5)) * 1e3:.0f}"
    )


def fused(options: argparse.Namespace) -> str:
    chains, rounds = (distance, blend, gated, error), 10 * options.rounds
    calls = [
        row
        for function in (*chains, hand_overs, smoothing, tally)
        for row in _rows_for(function, function in chains, rounds)
    ]
    firsts = [
        [f"`{x.__name__}`", _new_length(od.fuse(x), 2, 0.5), 150, _first_call(x.__name__), 50]
        for x in chains
    ]
    firsts += [
        [f"`od.ops.{name}`", _new_length(getattr(od.ops, name), count), 30, "", ""]
        for name, count in [("floor", 1), ("sub", 2), ("sum", 1)]
    ]
    tables = (
        report.table(["call", "NumPy, µs", "fused, µs", "fused / NumPy", "at most"], calls),
        report.table(
            ["call", "at a new length, µs", "at most", "first call, ms", "at most"], firsts
        ),
    )
    return "\n\n".join([f"## Fused calls on {_SIZE} float32", *tables])
