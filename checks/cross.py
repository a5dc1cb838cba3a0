"""The conformance kit on other processors, under QEMU, with the real detection and selection.

Usage: python -m checks.cross [instructions | neoverse-n1 | cortex-a53 | Nehalem]...
"""

from __future__ import annotations

import functools
import json
import os
import re
import shlex
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import attrs

import opdock as od
from . import aarch64, compilers, staging


@attrs.frozen
class Processor:
    machine: str
    levels: set[str]
    chosen: dict[str, str]
    """The level that must win, by type."""
    repeats: bool = True
    """Whether the kit checks all of these levels elsewhere: natively or on neoverse-n1."""


PROCESSORS = {
    "neoverse-n1": Processor(
        "aarch64",
        {"baseline", "neon", "neon_fp16"},
        {"float32": "neon", "float16": "neon_fp16"},
        repeats=False,
    ),
    "cortex-a53": Processor("aarch64", {"baseline", "neon"}, {"uint8": "neon", "float16": "neon"}),
    "Nehalem": Processor("x86_64", {"baseline", "sse4"}, {"uint8": "sse4", "float16": "sse4"}),
}
PINNED_HASHES = "plugins/math/tests/test_same_bits.py"

# For each row loop, the instructions that it must have, with their lanes.
INSTRUCTIONS = {
    ("sub", "neon"): {
        "uint8": ["uqsub.16b"],
        "int8": ["sqsub.16b"],
        "uint16": ["uqsub.8h"],
        "int16": ["sqsub.8h"],
        "int32": ["sqsub.4s"],
        "int64": ["sqsub.2d"],
        "float16": ["fcvtl.4s", "fsub.4s", "fcvtn.4h"],
        "qasymm8": ["scvtf.4s", "frintn.4s", "fcvtns.4s", "sqxtn.4h", "sqxtun.8b"],
        "qasymm8_signed": ["scvtf.4s", "frintn.4s", "fcvtns.4s", "sqxtn.8b"],
        "qsymm16": ["scvtf.4s", "frintn.4s", "fcvtns.4s", "sqxtn.4h"],
    },
    ("sub", "neon_fp16"): {"float16": ["fsub.8h"]},
    ("floor", "neon"): {
        "float16": ["fcvtl.4s", "frintm.4s", "fcvtn.4h"],
        "float32": ["frintm.4s"],
        "float64": ["frintm.2d"],
    },
    ("floor", "neon_fp16"): {"float16": ["frintm.8h"]},
}
_FUSED = ("fmla", "fmls", "fmadd", "fmsub", "fnmadd", "fnmsub")


def check_instructions() -> None:
    operators = {each.name: each for each in od.operators()}
    binary = staging.workspace("cross") / "library.so"
    for (op, level), wanted in INSTRUCTIONS.items():
        kernel: Any = next(each for each in od.kernels(op) if each.isa == level)
        (library,) = kernel._implementation.libraries(operators[op])
        binary.write_bytes(compilers.build(library, (aarch64.COMPILER,)))
        for dtype, instructions in wanted.items():
            function = f"--disassemble=od_steps_of_type_{dtype}"
            listing = staging.run("aarch64-linux-gnu-objdump", function, binary)
            found = {".".join(pair) for pair in re.findall(r"\t(\w+)\tv\d+\.(\w+)", listing)}
            if missing := set(instructions) - found:
                sys.exit(f"{library}, {dtype}: no {', '.join(sorted(missing))}\n{listing}")
            if fused := [word for word in _FUSED if f"\t{word}\t" in listing]:
                sys.exit(f"{library}, {dtype}: {fused[0]} rounds once instead of twice")
    staging.passed("the NEON kernels saturate, round and convert with vector instructions")


@functools.cache
def _site(machine: str) -> Path:
    site = staging.workspace(f"cross/{machine}") / "site"
    if machine == "aarch64":
        staging.stage(site, [aarch64.COMPILER, "-O3"], aarch64.headers())
        compilers.prebuild(site, machine, [aarch64.COMPILER])
    else:
        staging.stage(site, ["gcc", "-O3"])
        compilers.prebuild(site, machine, ["gcc"])
    return site


def _emulated_python(name: str, machine: str) -> Path:
    """A script that is also sys.executable, so that child processes stay in the emulator."""
    if machine == "aarch64":
        python, home = aarch64.python(), aarch64.system() / "usr"
        options = ["-L", str(aarch64.system())]
    else:
        python, home, options = Path(sys.executable).resolve(), Path(sys.base_prefix), []
    options += ["-U", "OPENBLAS_CORETYPE"]  # a choice for the host, whose instructions this lacks
    script = staging.workspace("cross") / f"python-{name}"
    command = [f"qemu-{machine}", "-cpu", name, *options, "-0", str(script), str(python)]
    line = f'PYTHONHOME={shlex.quote(str(home))} exec {shlex.join(command)} "$@"'
    return staging.script(script, line)


def check_processor(name: str) -> None:
    processor = PROCESSORS[name]
    site, python = _site(processor.machine), _emulated_python(name, processor.machine)
    arm = processor.machine == "aarch64"
    packages = aarch64.dependencies() if arm else sysconfig.get_path("platlib")
    variables = staging.settings_for(
        python,
        site,
        PYTHONPATH=f"{site}{os.pathsep}{packages}",
        CC=aarch64.COMPILER if arm else "gcc",
    )

    def levels(*query: str) -> set[str]:
        output = staging.run(python, "-m", "opdock", *query, "--json", **variables)
        answer, _ = json.JSONDecoder().raw_decode(output, output.index("[\n"))
        # A kernel that is composed of others names one level for all of its types.
        return {kernel["isa"] for kernel in answer if not kernel["name"].endswith(".fused")}

    if (usable := levels("kernels", "--device=cpu") - {None}) != processor.levels:
        sys.exit(f"{name} must run {processor.levels}, but opdock finds {usable}")
    for dtype, level in processor.chosen.items():
        if (chosen := levels("which", f"--dtype={dtype}")) != {level}:
            sys.exit(f"{name} must get {level} for {dtype}, but opdock chose {chosen}")

    def run(what: str, *arguments: str) -> None:
        staging.passed(f"{name}: {what}", staging.run(python, "-m", *arguments, **variables))

    staging.passed(f"{name} gets {', '.join(sorted(usable))}")
    if processor.repeats:
        run("every kernel, on sampled types", "checks.workload", "sampled")
        return
    pytest = ("pytest", "-q", "-pno:cacheprovider", "--opdock-device=cpu")
    with ThreadPoolExecutor() as pool:
        every = pool.submit(run, "every kernel and type", "checks.workload", "every")
        run("fusion", "checks.workload", "fused")
        run("the pinned hashes", *pytest, PINNED_HASHES)
        staging.passed(f"{name}: compiled passes", staging.compiled_passes(python, variables, 1200))
        every.result()
    staging.passed(f"{name}: conformance", staging.conformance(python, variables))


if __name__ == "__main__":
    staging.require({"qemu-aarch64": "qemu-user", "gcc": "gcc", **aarch64.PACKAGES})
    for chosen in sys.argv[1:] or ["instructions", *PROCESSORS]:
        check_instructions() if chosen == "instructions" else check_processor(chosen)
