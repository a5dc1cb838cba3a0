"""The extension and the micro-kernels under GCC's sanitizers.

Usage: python -m checks.sanitize [address | thread]...
"""

from __future__ import annotations

import platform
import shlex
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import attrs

import opdock as od
from opdock.plugin import Elementwise
from . import compilers, sample, staging, workload


@attrs.frozen
class Sanitizer:
    flags: tuple[str, ...]
    runtime: str
    planted: dict[str, str]
    """What it must say of each planted fault."""


SANITIZERS = {
    "address": Sanitizer(
        ("-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
        "libasan.so",
        {"OVERRUN": "heap-buffer-overflow", "WIDE_SHIFT": "shift exponent"},
    ),
    "thread": Sanitizer(("-fsanitize=thread",), "libtsan.so", {"RACE": "data race"}),
}


def contend() -> None:
    """Runs under ThreadSanitizer: Python threads compete for a pool that changes its size."""
    sample.build_types_apart()
    shape, jobs = (301, 1010), list[workload.Job]()
    for number, operator in enumerate(od.operators()):
        dtypes = sample.dtypes(operator.name)
        # All elementwise operators share their threading. The others divide their work themselves.
        chosen = [dtypes[number % len(dtypes)]] if isinstance(operator, Elementwise) else dtypes
        jobs += workload.jobs("cpu", operator.name, chosen, [shape])

    def run(number: int) -> None:
        od.set_num_threads((4, 2, 7)[number % 3])
        jobs[number].check("cpu", strided=number % 2 == 1)
        if number % 50 < 2:
            workload.check_passes("cpu", shape, strided=number % 2 == 1)
            workload.check_whole("cpu", shape, strided=number % 2 == 1)

    for number in range(len(jobs)):  # alone first, so that each one surely gets the pool
        run(number)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(run, range(len(jobs))))
    print(f"{2 * len(jobs)} calls, and fused passes among them")


def _python(folder: Path, runtime: str) -> Path:
    """Python itself is not instrumented, so the runtime is preloaded. Older runtimes do not start
    under the address randomization of newer kernels."""
    library = staging.run("gcc", f"-print-file-name={runtime}").strip()
    fixed = ["setarch", platform.machine(), "--addr-no-randomize"]
    command = [*fixed * (staging.attempt(*fixed, "true")[0] == 0), "env", f"LD_PRELOAD={library}"]
    return staging.script(folder / "python", f'exec {shlex.join([*command, sys.executable])} "$@"')


def check(name: str) -> None:
    sanitizer, folder = SANITIZERS[name], staging.workspace(f"sanitize/{name}")
    compiler = ["gcc", "-g1", *sanitizer.flags]
    site = staging.stage(folder / "site", [*compiler, "-O1"])
    python = _python(folder, sanitizer.runtime)
    # Instrumented code takes several times as long to compile at -O3. It also gets warnings that
    # are about the instruments; checks/compilers.py looks for the real ones.
    cc = staging.script(folder / "cc", f'exec {shlex.join(compiler)} "$@" -O1 -w')
    variables: dict[str, staging.Word] = {
        "PYTHONPATH": site,
        "PYTHONMALLOC": "malloc",
        "OPENBLAS_NUM_THREADS": "1",
        "OPDOCK_CACHE_DIR": folder / "cache",
        "CC": shlex.join(["env", "-u", "LD_PRELOAD", str(cc)]),  # a shell crashes under TSan
        # Python frees little at exit; checks/test_leaks.py looks for leaks.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        "TSAN_OPTIONS": "halt_on_error=1",
    }
    for fault, words in sanitizer.planted.items():
        status, output = staging.attempt(python, "-m", "checks.planted", "cpu", fault, **variables)
        if not status or words not in output:
            sys.exit(f"{output}\nthe sanitizer missed the planted {fault}")
    if name == "address":
        best = str(od.which("sub", "uint8").isa)
        compilers.prebuild(site, platform.machine(), [str(cc)], [best])
        settings = staging.settings_for(python, site, **variables)
        output = staging.conformance(python, settings, *staging.EACH_LOOP)
        staging.passed("address: conformance", output)
        staging.passed("address: compiled passes", staging.compiled_passes(python, settings, 1000))
        output = staging.run(python, "-m", "checks.workload", "best", "fused", **settings)
    else:
        variables["OPDOCK_DISABLE_ISA"] = "sse4,neon"  # all levels share their threading
        call = f"import {__spec__.name} as check; check.contend()"
        output = staging.run(python, "-c", call, **variables)
    staging.passed(f"{sanitizer.flags[0]}, which sees its planted faults", output)


if __name__ == "__main__":
    staging.require({"gcc": "gcc", "setarch": "util-linux"})
    for chosen in sys.argv[1:] or SANITIZERS:
        check(chosen)
