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
from _opdock_tools import lock
from opdock._base import settings

HERE = Path(__file__).parent
STRICT_PYTHON = sys.executable, "-Werror::RuntimeWarning"

USE_OF_THE_PLUGINS = """
import shutil, sys
from pathlib import Path

import numpy as np
import opdock as od
from opdock.testing import assert_same

assert not any(map(shutil.which, ["cc", "gcc", "clang"]))
x = np.random.default_rng(0).integers(-99, 99, (67, 67)).astype("float32")
leaky, padded = np.where(x < 0, x * np.float32(0.3), x), np.pad(x, 1)
assert_same(od.ops.elementwise(x, slope=0.3), leaky)
assert_same(od.ops.reduction(x, axis=0), (x > 0).sum(0))
assert_same(od.ops.stencil(x), sum(padded[i:, j:][:67, :67] for i, j in np.ndindex(3, 3)))

job = od.fuse(lambda x: (y := od.ops.elementwise(x, slope=0.3), od.ops.reduction(y)))
assert_same(job(x), (leaky, (x > 0).sum()))
assert len(job.explain(x).passes) == 1
for kind in sys.argv[1:]:
    assert f"opdock_{kind}/_prebuilt/{kind}" in Path("/proc/self/maps").read_text()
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
    said = staging.run(sys.executable, "-m", "pytest", "-n2", examples, OPDOCK_CACHE_DIR=cache)
    assert int(re.search(r"(\d+) passed in", said)[1]) > 5


def test_a_wheel_that_it_prebuilt_runs_with_no_compiler(release, tmp_path):
    """Its own scaffolds have a kernel of each kind that the C ABI has."""
    kinds = "elementwise", "reduction", "stencil"
    pure, record = tmp_path / "opdock_pinned-0-py3-none-any.whl", "opdock_pinned-0.dist-info"
    with zipfile.ZipFile(pure, "w") as wheel:
        for kind in kinds:
            run_release(release, "-m", "opdock", "new", kind, "--kind", kind, "--dir", tmp_path)
            project = tmp_path / f"opdock-{kind}"
            for source in project.glob("opdock_*/*.*"):
                wheel.write(source, source.relative_to(project))
        wheel.writestr(f"{record}/METADATA", "Metadata-Version: 2.1\nName: pinned\nVersion: 0\n")
        wheel.writestr(f"{record}/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        points = "".join(f"{kind} = opdock_{kind}\n" for kind in kinds)
        wheel.writestr(f"{record}/entry_points.txt", f"[opdock.plugins]\n{points}")
    prebuilt = run_release(release, "-m", "opdock", "prebuild", pure).strip()
    shutil.unpack_archive(prebuilt, site := tmp_path / "site", "zip")
    bare = {"PATH": tmp_path / "nothing", "CC": "", "OPDOCK_CACHE_DIR": tmp_path / "cache"}
    staging.run(*STRICT_PYTHON, "-c", USE_OF_THE_PLUGINS, *kinds, PYTHONPATH=site, **bare)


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


def test_a_stored_lock_opens_whole():
    path = HERE / "stored/lock-1.json"
    stored, found = json.loads(path.read_bytes()), lock.read(path)
    assert [each._asdict() for each in found.plugins.values()] == stored["plugins"]
    assert (found.opdock, found.digest) == (stored["opdock"], stored["digest"])
    assert found.unused == {("old", "opdock-old")}
