"""Every OpenCL kernel under Oclgrind, which finds races, bad accesses and misuse of the API.

Usage: python -m checks.oclgrind [PLUGIN | fusion]...
"""

from __future__ import annotations

import re
import runpy
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from unittest import mock

import opdock as od
from _opdock_backends.opencl import session
from opdock.plugin import Elementwise, Reduction
from . import sample, staging, workload

DEVICE = "gpu"  # as which the simulator describes itself
# For operators with launches of their own: one of each width and of each way to compute.
DTYPES = ("bool", "uint8", "int16", "int32", "uint64", "float16", "float32", "float64", "qasymm8")
# Small groups keep the simulation short, and still give these shapes several groups each.
OPTIONS: tuple[str, ...] = (
    "--data-races",
    "--check-api",
    "--max-wgsize",
    "32",
    "--compute-units",
    "2",
)
# Its optimizer makes 128-bit integers, and its inliner aliasing hints, that it cannot interpret.
OPTIONS += ("--build-options", "-cl-opt-disable -Dalways_inline=noinline")
SHAPES = ((1,), (1203,), (5, 7))
# Whole runs of lanes, which reductions read in another way.
WHOLE_RUNS = (17, 32)
PROGRAMS, PROGRAM_SIZE = 20, 400
# Thresholds that are lowered, so that these shapes reach the kernels meant for large inputs.
LOWERED = {"opdock._bundled.scatter.launches._CACHED_SLOTS": 100}
LOWERED |= {f"_opdock_fusion.{name}.LARGE": 200 for name in ("program", "shaping", "sweeping")}
PLANTED = {"RACE": "data race", "OVERRUN": "Invalid write"}


def allocate_exactly() -> None:
    """The pool rounds sizes up, which would hide a write just past the end."""
    session._POOLED_SHARE_OF_LIMIT = 0


def _jobs(plugin: str) -> Iterator[workload.Job]:
    own = {kernel.op for kernel in od.kernels() if kernel.plugin == plugin}
    for operator in (each for each in od.operators() if each.name in own):
        shared = isinstance(operator, Elementwise | Reduction)
        dtypes = sample.dtypes(operator.name) if shared else DTYPES
        shapes = [*SHAPES, *[WHOLE_RUNS] * isinstance(operator, Reduction)]
        found = list(workload.jobs(DEVICE, operator.name, dtypes, shapes))
        unused = set(od.kernels(operator.name, device=DEVICE)) - {job.kernel for job in found}
        assert not unused, f"no sample reaches {unused}"
        yield from found


def _check_histograms() -> None:
    """Samples have no `out`, no bad index and no small grid, for which scatter has kernels."""
    tests = runpy.run_path(str(staging.ROOT / "plugins/scatter/tests/test_histograms.py"))
    for case in tests["CASES"][::2]:
        tests["check"](DEVICE, *case, 2003)
    tests["test_a_small_grid"](DEVICE)


def simulate(part: str) -> None:
    """Runs inside Oclgrind."""
    allocate_exactly()
    sample.build_types_apart()
    for name, value in LOWERED.items():
        mock.patch(name, value).start()
    assert od.Tensor.empty(1, "uint8", DEVICE).device.vendor == "Oclgrind"
    defined: set[str] = set()
    launched: set[str] = set()

    def launch(self: Any, program: Any, name: str, *rest: Any) -> None:
        defined.update(program.kernels)
        launched.add(name)
        real_launch(self, program, name, *rest)

    real_launch = session.Session.launch
    mock.patch.object(session.Session, "launch", launch).start()
    if part == "fusion":
        for strided in (False, True):
            workload.check_passes(DEVICE, WHOLE_RUNS, strided)
            workload.check_whole(DEVICE, (9, 68), strided)
        workload.check_programs(DEVICE, PROGRAMS, PROGRAM_SIZE)
    else:
        for number, job in enumerate(_jobs(part)):
            job.check(DEVICE, strided=number % 2 == 1)
    if part == "scatter":
        _check_histograms()
    # The core's own kernels are in every portable program. Fusion answers for those alone.
    missed = {name for name in defined - launched if (name[:3] == "od_") == (part == "fusion")}
    assert not missed, f"no sample launches {missed}"
    print(", ".join(sorted(launched)))


def watch(name: str, *arguments: str) -> tuple[str, str]:
    """The output of Python under Oclgrind, and what Oclgrind found."""
    folder = staging.workspace("oclgrind")
    log = folder / f"{name}.log"
    log.unlink(missing_ok=True)
    command = ["oclgrind", *OPTIONS, "--num-threads", "1", "--log", str(log), sys.executable]
    output = staging.run(*command, *arguments, OPDOCK_CACHE_DIR=folder / "cache")
    # PyOpenCL asks each device about features of later versions, and copes with the refusal.
    misuse = re.findall(r"runtime error detected\s+Function: (?!clGetDeviceInfo).*\n.*\n.*", output)
    return output, log.read_text(errors="replace") + "\n".join(misuse)


def check(part: str) -> None:
    call = f"import {__spec__.name} as check; check.simulate({part!r})"
    output, findings = watch(part, "-c", call)
    if findings:
        sys.exit(f"{findings[:6000]}\nOclgrind found faults in {part}")
    staging.passed(part, output)


if __name__ == "__main__":
    staging.require({"oclgrind": "oclgrind"})
    shutil.rmtree(staging.workspace("oclgrind"))  # the cache's keys do not cover OPTIONS
    for fault, words in PLANTED.items():
        if words not in watch(fault, "-m", "checks.planted", DEVICE, fault)[1]:
            sys.exit(f"Oclgrind missed the planted {fault}")
    staging.passed("Oclgrind sees a planted race and a planted overrun")
    with ThreadPoolExecutor(od.get_num_threads()) as pool:
        list(pool.map(check, sys.argv[1:] or ["fusion", *(each.name for each in od.plugins())]))
