"""A profile and a tuning file that a release wrote open whole, and are used."""

import json

import pytest

import opdock as od

# The release's own command finds the configurations and writes the file. Only the timing is
# replaced, since a real one may find nothing to keep.
TUNE = """
import itertools, sys
from _opdock_tools.cli import main
from _opdock_tools.tuner import decision, trials

values = itertools.cycle([32, 64, 128])
trials.run_trial = lambda *_: decision.Improvement(next(values), 1.5)
main(["tune", *sys.argv[1:]])
"""
TUNED = """
import json, sys
import opdock as od

for op, kernel, dtype, size, device in json.loads(sys.argv[1]):
    plan = od.configure(op, od.TensorInfo(size, dtype), kernel=kernel, device=device)
    print(*plan.tuning.values())
"""
SIZES = {"any": 1 << 20, "small": 1 << 10, "medium": 1 << 20, "large": 1 << 24}


def query(python, *words):
    return json.loads(python.run("-m", "opdock", *words, "--json"))


@pytest.fixture(scope="session")
def profile(release, tmp_path_factory):
    path = tmp_path_factory.mktemp("profile") / "board.json"
    # Masked, so that an answer about this machine is not taken for one about the profile.
    board = release.python.having(OPDOCK_DISABLE_ISA="avx2,neon_fp16")
    path.write_text(board.run("-m", "opdock", "devices", "--json"), "utf-8")
    return path


def test_a_profile_opens_whole(profile):
    written = json.loads(profile.read_text("utf-8"))["devices"]
    for record, device in zip(written, od.devices(profile=profile), strict=True):
        assert {name: getattr(device, name) for name in record} == record | {
            "features": tuple(record["features"])
        }


@pytest.mark.parametrize("device", ["cpu", "opencl"])
def test_a_profile_gives_the_same_winner(release, current, profile, device):
    words = ["which", "floor", "--dtype", "F16", "--device", device, "--profile", profile]
    (old,), (new,) = query(release.python, *words), query(current, *words)
    assert new["name"] == old["name"]


def test_every_tuning_result_is_used(release, current, tmp_path):
    settings = {"OPDOCK_CACHE_DIR": tmp_path, "OPDOCK_NUM_THREADS": 2}
    for op, device in [("floor", "cpu"), ("floor", "opencl"), ("minmax", "cpu")]:
        release.python.having(**settings).run("-c", TUNE, op, "--dtype=F32", f"--device={device}")
    results = json.loads((tmp_path / "tuning.json").read_text())["results"]
    assert {each["size_class"] for each in results} == set(SIZES)

    calls = [
        [*map(each.get, ["op", "kernel", "dtype"]), SIZES[each["size_class"]], device]
        for each in results
        for device in ["cpu" if each["size_class"] == "any" else "opencl"]
    ]
    used = current.having(**settings).run("-Werror::RuntimeWarning", "-c", TUNED, json.dumps(calls))
    assert used.splitlines() == [str(each["value"]) for each in results]
