"""What users of the last release wrote, built and stored still works."""

import json
import pickle
import re
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from checks import staging
from checks.release import last

import opdock as od
from _opdock_backends import tuning
from opdock._base import settings

HERE = Path(__file__).parent
STRICT_PYTHON = sys.executable, "-Werror::RuntimeWarning"

USE_OF_THE_PLUGIN = """
import shutil
from pathlib import Path

import numpy as np
import opdock as od
from opdock.testing import assert_same

assert not any(map(shutil.which, ["cc", "gcc", "clang"]))
a, b = np.random.default_rng(0).uniform(-99, 99, (2, 67, 67)).astype("float32")
blended = a + (b - a) * np.float32(0.3) + np.float32(7)
assert_same(od.ops.blend(a, b, weight=0.3, bias=7), blended)
assert_same(od.ops.parity(a.view("int32"), axis=0), np.bitwise_xor.reduce(a.view("int32")))
assert_same(od.ops.scatter(a, (np.arange(66, -1, -1),), b, out_of_range="skip"), b[::-1])

job = od.fuse(lambda a, b: od.ops.parity(od.ops.blend(a, b, weight=0.3, bias=7).view("int32")))
assert_same(job(a, b), np.bitwise_xor.reduce(blended.view("int32"), axis=None))
assert len(job.explain(a, b).passes) == 1
for source in ("blend", "parity", "scatter"):
    assert f"opdock_pinned/_prebuilt/{source}" in Path("/proc/self/maps").read_text()
"""
PICKLING = """
import pickle, sys
import numpy as np
import opdock as od

x = np.float32([1.5, -2.5])
tensor = od.Tensor.quantize(x, od.Quant(0.5, 10), "qasymm8")
values = tensor, od.configure("floor", x), od.ops.minmax_location(x), od.fuse(np.negative)
with open(sys.argv[1], "wb") as file:
    pickle.dump(values, file)
"""


@pytest.fixture(scope="session")
def release():
    return last.build()


def run_release(release, *arguments):
    site = release / "site"
    variables = {"PYTHONPATH": site, "OPDOCK_CACHE_DIR": release / "cache"}
    imported = staging.run(sys.executable, "-c", "print(__import__('opdock'))", **variables)
    assert str(site) in imported
    return staging.run(sys.executable, *arguments, **variables)


def test_the_examples_of_its_manual_run(release):
    examples = f"{release}/tree/tests/test_docs.py::test_the_examples_run"
    cache = settings.cache_folder()
    said = staging.run(sys.executable, "-m", "pytest", "-qn2", examples, OPDOCK_CACHE_DIR=cache)
    assert int(re.search(r"(\d+) passed in", said)[1]) > 5


def test_a_wheel_that_it_prebuilt_runs_with_no_compiler(release, tmp_path):
    pure, record = tmp_path / "opdock_pinned-0-py3-none-any.whl", "opdock_pinned-0.dist-info"
    with zipfile.ZipFile(pure, "w") as wheel:
        for source in HERE.glob("plugin/opdock_pinned/*.*"):
            wheel.write(source, source.relative_to(HERE / "plugin"))
        wheel.writestr(f"{record}/METADATA", "Metadata-Version: 2.1\nName: pinned\nVersion: 0\n")
        wheel.writestr(f"{record}/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        wheel.writestr(f"{record}/entry_points.txt", "[opdock.plugins]\npinned = opdock_pinned\n")
    prebuilt = run_release(release, "-m", "opdock", "prebuild", pure).strip()
    shutil.unpack_archive(prebuilt, tmp_path / "site", "zip")
    bare = {"PATH": tmp_path / "nothing", "CC": "", "OPDOCK_CACHE_DIR": tmp_path / "cache"}
    staging.run(*STRICT_PYTHON, "-c", USE_OF_THE_PLUGIN, PYTHONPATH=tmp_path / "site", **bare)


def test_its_pickles_load(release, tmp_path):
    run_release(release, "-c", PICKLING, tmp_path / "values")
    tensor, plan, found, negated = pickle.loads((tmp_path / "values").read_bytes())
    x = tensor.dequantize()
    assert (x.tolist(), plan.run(x).tolist()) == ([1.5, -2.5], [1, -3])
    assert (found.min, negated(x).tolist()) == (np.float32(-2.5), [-1.5, 2.5])


def test_a_stored_profile_opens_whole():
    path = HERE / "stored/profile-1.json"
    records = json.loads(path.read_bytes())["devices"]
    for record, device in zip(records, od.devices(profile=path), strict=True):
        record["features"] = tuple(record["features"])
        assert {name: getattr(device, name) for name in record} == record
    assert od.which("floor", "F32", profile=path).name == "floor.sse4"
    assert od.which("floor", "F64", "opencl", profile=path).name == "floor.opencl"


def test_stored_tuning_results_open_whole():
    path = HERE / "stored/tuning-1.json"
    assert list(tuning.read(path).values()) == json.loads(path.read_bytes())["results"]
