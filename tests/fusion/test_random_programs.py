"""See random_programs.py."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import opdock as od

SCRIPT = Path(__file__).with_name("random_programs.py")
LEVELS = list(dict.fromkeys(each.isa for each in od.kernels("sub", "float16", "cpu") if each.isa))
check = runpy.run_path(str(SCRIPT))["check"]


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_on_the_best_level(first):
    for seed in range(first, first + 50):
        check(seed, "cpu")


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.slow) for n in range(3, 40))]
)
def test_on_opencl(opencl, seed):
    check(seed, opencl)


@pytest.mark.slow
@pytest.mark.parametrize("level", LEVELS)
def test_on_every_level(level):
    masked = ",".join(LEVELS[: LEVELS.index(level)])
    environment = {**os.environ, "OPDOCK_DISABLE_ISA": masked, "OPDOCK_NUM_THREADS": "3"}
    command = [sys.executable, "-Werror::RuntimeWarning", SCRIPT, "cpu", "200", "1200"]
    subprocess.run(command, env=environment, check=True, timeout=900)
