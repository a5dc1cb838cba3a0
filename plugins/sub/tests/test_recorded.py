"""Outputs of the Arm Compute Library 20.08, recorded from its NEON kernels under QEMU."""

import json
from pathlib import Path

import numpy as np

import opdock as od
from opdock.testing import assert_same, on_every_kernel

with np.load(Path(__file__).with_name("acl_outputs.npz")) as file:
    RECORDED = dict(file)
CASES = json.loads(str(RECORDED["index"]))


def cases_of(dtype):
    cases = [case for case in CASES if case["id"].endswith(f"_sub_{dtype}")]
    assert cases
    return [
        (case["attrs"], *(RECORDED[f"{case['id']}/{name}"] for name in ("a", "b", "out")))
        for case in cases
    ]


@on_every_kernel("sub", "uint8", "int16", "float32")
def test_equals_acl(run):
    for attributes, a, b, expected in cases_of(run.dtype):
        assert_same(run(a, b, **attributes), expected)


@on_every_kernel("sub", "qasymm8", "qasymm8_signed", "qsymm16")
def test_quantized_is_within_one_of_acl(run):
    for attributes, a, b, expected in cases_of(run.dtype):
        a_quant, b_quant, out_quant = (
            od.Quant(*attributes[f"{name}_quant"]) for name in ("a", "b", "out")
        )
        a, b = od.Tensor(a, a_quant), od.Tensor(b, b_quant)
        result = run(a, b, policy=attributes["policy"], out_quant=out_quant).numpy()
        assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
        assert np.abs(result.astype(int) - expected).max() <= 1
