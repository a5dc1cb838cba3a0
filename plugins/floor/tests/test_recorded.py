"""Outputs of the Arm Compute Library 20.08, recorded from its NEON kernels under QEMU."""

import json
from pathlib import Path

import numpy as np

from opdock.testing import assert_same, on_every_kernel

with np.load(Path(__file__).with_name("acl_outputs.npz")) as file:
    RECORDED = dict(file)
CASES = json.loads(str(RECORDED["index"]))


@on_every_kernel("floor", "float32")
def test_equals_acl(run):
    assert len(CASES) == 4
    for case in CASES:
        assert_same(run(RECORDED[f"{case['id']}/a"]), RECORDED[f"{case['id']}/out"])
