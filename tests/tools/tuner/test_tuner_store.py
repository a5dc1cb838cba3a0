import errno
import json
import os
from concurrent.futures import ThreadPoolExecutor

import attrs
import pytest

import opdock as od
from _opdock_backends.tuning import Configuration, read_values
from _opdock_tools.tuner.decision import Improvement
from _opdock_tools.tuner.store import merge

CPU = Configuration("floor", "floor.neon", "float32", "any", "Example CPU", "")
GPU = Configuration("sub", "sub.opencl", "uint8", "large", "Example GPU", "1.0")
NEW = attrs.evolve(GPU, driver="2.0")
FOUND = Improvement(64, 1.5)


def test_a_file_of_version_1_is_read(version_1):
    assert read_values() == {CPU: 40960, GPU: 512}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_other_results_and_unknown_fields_stay(version_1, encoding):
    version_1.write_text(version_1.read_text("utf-8"), encoding, newline="\r\n")
    merge(version_1, {NEW: FOUND, GPU: Improvement(128, 1.1)})
    assert read_values() == {CPU: 40960, GPU: 128, NEW: 64}
    document = json.loads(version_1.read_bytes())
    assert document["note"] == "the café's build farm"
    assert document["results"][1]["checked"] == "in March"


def test_a_result_is_dropped(version_1):
    merge(version_1, {GPU: None, NEW: None})
    assert read_values() == {CPU: 40960}


def test_no_change_writes_no_file(tuning_file):
    merge(tuning_file, {GPU: None})
    assert not tuning_file.exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"version": 1', b'"version": 2', "Upgrade opdock"),
        (b"]", b"", "not a JSON file"),
        (b"512", b"-512", "damaged result"),
        (b"opdock-tuning", b"other", "not in the opdock-tuning format"),
    ],
)
def test_a_newer_or_damaged_file_is_never_overwritten(version_1, old, new, cause):
    version_1.write_bytes(content := version_1.read_bytes().replace(old, new))
    with pytest.raises(od.ValidationError, match=cause):
        merge(version_1, {NEW: FOUND})
    assert version_1.read_bytes() == content


def test_a_full_disk_leaves_the_file_whole(version_1, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    content = version_1.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="space"):
        merge(version_1, {NEW: FOUND})
    assert version_1.read_bytes() == content
    assert not list(version_1.parent.glob("*.partial"))


def test_writers_at_the_same_time_lose_nothing(tuning_file):
    keys = [attrs.evolve(GPU, driver=str(number)) for number in range(12)]
    with ThreadPoolExecutor(4) as writers:
        list(writers.map(lambda key: merge(tuning_file, {key: FOUND}), keys))
    assert read_values() == dict.fromkeys(keys, 64)


def test_a_link_to_a_shared_file_stays_a_link(version_1, tmp_path):
    shared = version_1.rename(tmp_path / "shared.json")
    shared.chmod(0o664)
    version_1.symlink_to(shared)
    merge(version_1, {NEW: FOUND})
    assert version_1.is_symlink()
    assert shared.stat().st_mode & 0o777 == 0o664
    assert read_values()[NEW] == 64
