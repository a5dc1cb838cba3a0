"""The harness in benchmarks/: what it checks and concludes, never how long anything takes."""

import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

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

PEERS_LEFT_OUT = """
import sys
from benchmarks.cases import table
from benchmarks.cases.case import USUAL, Scale
from benchmarks.libraries import Libraries
from benchmarks.measuring import checked_peers, spaces_of

libraries = Libraries("cpu")
for case in table(Scale(int(sys.argv[1]), False), sys.argv[2].split(",")):
    for peer in checked_peers(case, spaces_of(case, libraries), libraries)[1]:
        if peer["library"] != USUAL:
            print(case.title, peer)
"""

WORST_SUMS = """
from fractions import Fraction
import numpy as np
from benchmarks.cases.reductions import Layout, cancelling

for dtype in ("float32", "float64"):
    for axis in (None, 0, 1, 2):
        x, exact = cancelling(dtype, Layout("", (6, 101, 3), axis))
        sums = np.vectorize(lambda value: Fraction(float(value)))(x).sum(axis)
        assert np.all(sums == exact.astype(object)) and exact.all()
        assert np.ptp(np.frexp(x)[1]) > 1.9 * np.finfo(dtype).maxexp
"""


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)


needs_peers = pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ["torch", "cv2", "jax", "numba", "numexpr"])),
    reason="needs the extra 'bench'",
)


@needs_peers
def test_a_wrong_result_fails_its_case_and_the_run_goes_on(tmp_path):
    options = ["--sizes", "1K", "--rounds", "1", "--no-chart", "--output", tmp_path]
    done = python("-c", WITH_A_WRONG_FLOOR, "-k", "(floor float32|xor uint8) out=", *options)
    assert done.returncode == 1, done.stderr
    floor, xor = json.loads((tmp_path / "cpu.json").read_text())["cases"]
    assert "disagrees with np.floor" in floor["error"]
    assert {run["library"] for run in xor["runs"]} == {"opdock", "NumPy", "OpenCV", "PyTorch"}
    peers = [run["seconds"] for run in xor["runs"] if run["library"] != "opdock"]
    assert xor["ratio"] == min(peers) / xor["seconds"]


@needs_peers
@pytest.mark.parametrize(
    "groups", ["types,arithmetic,math,reductions", pytest.param("jobs", marks=pytest.mark.slow)]
)
def test_every_peer_runs_and_agrees(groups):
    done = python("-c", PEERS_LEFT_OUT, 4096, groups)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


@needs_peers
@pytest.mark.slow
def test_whole_functions_have_a_compiling_peer_and_agree_with_numpy(tmp_path):
    options = ["--sizes", "64K", "--rounds", "1", "--no-chart", "--output", tmp_path]
    done = python("-m", "benchmarks", "-g", "functions,libraries", "-k", "^relax|zscore", *options)
    assert done.returncode == 0, done.stderr
    relax, zscore = json.loads(next(tmp_path.glob("*.json")).read_text())["cases"]
    assert {run["library"] for run in relax["runs"]} == {
        "opdock",
        "NumPy",
        "torch.compile",
        "Numba",
    }
    assert relax["peer"] != "NumPy" and zscore["peer"] == "NumPy"


def test_the_worst_data_spans_the_exponents_and_has_the_stated_sums():
    done = python("-c", WORST_SUMS)
    assert done.returncode == 0, done.stderr


@needs_peers
@pytest.mark.slow
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs the history")
def test_the_release_is_another_opdock_than_this(tmp_path):
    options = ["--sizes", "1K", "--rounds", "1", "--no-chart", "--output", tmp_path]
    options += ["--against", "HEAD", "-k", "floor float(32|16) out="]
    done = python("-c", WITH_A_WRONG_FLOOR, *options)
    assert done.returncode == 1, done.stderr
    wrong, right = json.loads((tmp_path / "cpu-against.json").read_text())["cases"]
    assert "disagrees" in wrong["error"]
    assert {run["library"] for run in right["runs"]} == {"opdock", "release"}


def rendered(folder, name, cases, **run):
    run |= {"format": "opdock-benchmark", "version": 1, "on_device": name == "gpu", "cases": cases}
    run |= {"versions": {}, "command": "", "date": "", "rounds": 7, "bandwidth": 1e12}
    (stored := folder / f"{name}.json").write_text(json.dumps(run))
    python("-m", "benchmarks", "--render", stored, "--no-chart", "--output", folder)
    return (folder / f"{name}.md").read_text("utf-8").replace("\N{MULTIPLICATION SIGN}", "")


def test_each_group_has_its_own_targets(tmp_path):
    def case(group, tag, size=1 << 24, **seconds):
        runs = [{"library": name, "aside": "", "seconds": each} for name, each in seconds.items()]
        peer = min(seconds, key=seconds.get)
        runs.append({"library": "opdock", "aside": "", "seconds": 1})
        runs = [run | {"first_seconds": 1} for run in runs]
        known = {"name": tag, "group": group, "tags": [tag], "size": size, "elements": size}
        figures = {"peer": peer, "peer_seconds": seconds[peer], "ratio": seconds[peer]}
        return known | figures | {"out": False, "seconds": 1, "bytes_per_second": 1, "runs": runs}

    cases = [
        case("base", "elementwise", NumPy=2),
        case("jobs", "chain", NumPy=4, Numba=0.5),
        case("jobs", "chain", NumPy=25, JAX=2.88),
        case("jobs", "demo", OpenCV=3, PyTorch=2.5, Numba=1),
        case("arithmetic", "arithmetic", NumPy=3, OpenCV=1.1),
        case("arithmetic", "division with remainder", NumPy=1.5, PyTorch=0.2),
        case("math", "math float32", NumPy=2, OpenCV=0.5, PyTorch=0.8),
        case("math", "math float64", NumPy=2),
        case("reductions", "float sum", PyTorch=0.75),
        case("reductions", "float sum", 1 << 18, PyTorch=0.1),
        case("reductions", "worst sum", **{"usual data": 1 / 16}),
    ]
    groups = ["jobs", "base", "arithmetic", "math", "reductions"]
    hardware = {"processor": "", "threads": 1}
    report = rendered(tmp_path, "cpu", cases, groups=groups, hardware=hardware)
    assert "| 256K and up: every case | 0.90 | 2.00 | 1 | met |" in report
    assert "arithmetic, geometric mean | 1.20 | 1.10 | 1 | missed |" in report
    assert "remainder to NumPy | 1.00 | 1.50 | 1 | met |" in report
    assert "math, every case | 0.80 | 0.50 | 2 | missed |" in report
    assert "math in float64, geometric mean | 1.20 | 2.00 | 1 | met |" in report
    assert "every float sum | 0.70 | 0.75 | 1 | met |" in report
    assert "15 times the usual | 0.07 | 0.06 | 1 | missed |" in report
    assert "| 16M: chains, geometric mean | 1.15 | 1.20 | 2 | met |" in report
    assert "| 16M: every chain | 0.85 | 0.50 | 2 | missed |" in report
    assert "| 1M: chains, geometric mean | 1.15 |" not in report  # for sixteen threads
    assert "| 16M: chains to NumPy | 8.00 | 10.00 | 2 | met |" in report
    assert "the demo to OpenCV and PyTorch | 2.00 | 2.50 | 1 | met |" in report
    assert "casts" not in report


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
    report = rendered(tmp_path, "gpu", cases, hardware=hardware)
    assert "| elementwise | 0.95 | 1.50 | 2 | met |" in report
    assert "| minmax | 0.95 | 0.94 | 1 | missed |" in report
    assert "| minmax uint8 | 2.00 | 2.00 | 1 | met |" in report
    assert "| scatter of rows | 1.00 | 9.00 | 2 | missed |" in report
    assert "| scatter update | 5.00 |  | 0 | not run |" in report
    assert "| 3.00 | 50% |" in report
    assert "| elementwise | 64M | 100 | 300 PyTorch | 50% | 3.00 / 1.50 |" in report
