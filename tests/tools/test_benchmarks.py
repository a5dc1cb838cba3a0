"""The harness in benchmarks/: what it checks and concludes, never how long anything takes."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

WITH_A_WRONG_FLOOR = """
import sys
import numpy as np
import opdock as od
from opdock.plugin import hookimpl, numpy_kernel
from benchmarks.__main__ import main

class Wrong:
    OPDOCK_API = 1

    @hookimpl
    def opdock_kernels(self):
        return [numpy_kernel("floor", np.trunc, dtypes="float32")]

od.register(Wrong(), "wrong")
sys.exit(main())
"""


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)


@pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ["torch", "cv2"])), reason="needs the extra 'bench'"
)
def test_a_wrong_result_fails_its_case_and_the_run_goes_on(tmp_path):
    options = ["--sizes", "1K", "--rounds", "1", "--no-chart", "--output", tmp_path]
    done = python("-c", WITH_A_WRONG_FLOOR, "-k", "(floor float32|xor uint8) out=", *options)
    assert done.returncode == 1, done.stderr
    floor, xor = json.loads((tmp_path / "cpu.json").read_text())["cases"]
    assert "disagrees with np.floor" in floor["error"]
    assert {run["library"] for run in xor["runs"]} == {"opdock", "NumPy", "OpenCV", "PyTorch"}
    peers = [run["seconds"] for run in xor["runs"] if run["library"] != "opdock"]
    assert xor["ratio"] == min(peers) / xor["seconds"]


def test_targets_are_judged_from_the_json_alone(tmp_path):
    def case(tag, **figures):
        known = {"name": tag, "size": 1 << 26, "elements": 1 << 26, "out": False, "tags": [tag]}
        known |= {"peer": "PyTorch", "peer_seconds": 3e-4}
        return known | {"seconds": 1e-4, "bytes_per_second": 5e11, "runs": []} | figures

    cases = [
        case("elementwise", ratio=3.0, out=True),
        case("elementwise", ratio=1.5),
        case("minmax float32", ratio=0.94),
        case("minmax uint8", ratio=2.0),
        case("scatter rows", ratio=9.0),
        case("scatter rows", error="out of memory"),
    ]
    hardware = {"processor": "", "threads": 1, "device": "Example GPU", "pytorch_device": "cuda"}
    run = {"format": "opdock-benchmark", "version": 1, "on_device": True, "hardware": hardware}
    run |= {"versions": {}, "command": "", "date": "", "rounds": 7, "bandwidth": 1e12}
    (tmp_path / "gpu.json").write_text(json.dumps(run | {"cases": cases}))
    python(
        "-m", "benchmarks", "--render", tmp_path / "gpu.json", "--no-chart", "--output", tmp_path
    )

    report = (tmp_path / "gpu.md").read_text("utf-8").replace("\N{MULTIPLICATION SIGN}", "")
    assert "| elementwise, minmax float32 | 0.95 | 0.94 | 3 | missed |" in report
    assert "| minmax uint8 | 2.00 | 2.00 | 1 | met |" in report
    assert "| scatter of rows | 1.00 | 9.00 | 2 | missed |" in report
    assert "| scatter update | 5.00 |  | 0 | not run |" in report
    assert "| 3.00 | 50% |" in report
    assert "| elementwise | 64M | 100 | 300 PyTorch | 50% | 3.00 / 1.50 |" in report
