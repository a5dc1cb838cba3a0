"""Outputs of the Arm Compute Library 20.08, recorded from its NEON kernels under QEMU."""

import json
from pathlib import Path

import numpy as np

from opdock.testing import assert_same, on_every_kernel

with np.load(Path(__file__).with_name("acl_outputs.npz")) as file:
    RECORDED = dict(file)
CASES = json.loads(str(RECORDED["index"]))


@on_every_kernel(["bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not"], "uint8")
def test_equals_acl(run):
    cases = [case["id"] for case in CASES if case["op"] == run.kernel.op]
    assert len(cases) == 2
    for case in cases:
        inputs = [RECORDED[key] for key in (f"{case}/a", f"{case}/b") if key in RECORDED]
        assert_same(run(*inputs), RECORDED[f"{case}/out"])
