"""Outputs of the Arm Compute Library 20.08, recorded from its NEON kernels under QEMU."""

import json
from pathlib import Path

import numpy as np

from opdock.testing import assert_same, on_every_kernel

with np.load(Path(__file__).with_name("acl_outputs.npz")) as file:
    RECORDED = dict(file)
CASES = json.loads(str(RECORDED["index"]))


def cases_of(dtype):
    cases = [case["id"] for case in CASES if case["id"].endswith(f"_{dtype}")]
    assert len(cases) == 2
    return cases


@on_every_kernel("minmax", "uint8", "int16", "float32")
def test_values_equal_acl(run):
    for case in cases_of(run.dtype):
        assert_same(run(RECORDED[f"{case}/a"]), (RECORDED[f"{case}/min"], RECORDED[f"{case}/max"]))


@on_every_kernel("minmax_location", "uint8", "int16", "float32")
def test_locations_equal_acl(run):
    """The file has the locations as (row, column) in row-major order, in int32."""
    for case in cases_of(run.dtype):
        result = run(RECORDED[f"{case}/a"])
        for side in ("min", "max"):
            assert_same(getattr(result, side), RECORDED[f"{case}/{side}"])
            assert getattr(result, f"{side}_count") == RECORDED[f"{case}/{side}_count"]
            expected = RECORDED[f"{case}/{side}_locations"].astype("int64")
            assert_same(getattr(result, f"{side}_locations"), expected)
