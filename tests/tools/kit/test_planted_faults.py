"""Faults in stencils, mixed types, reductions and fused chains, and what the compiler says."""

import numpy as np
import pytest

import opdock as od
from opdock.plugin import (
    Elementwise,
    Independent,
    Operand,
    Operator,
    Reduction,
    native_kernels,
    numpy_kernel,
    opencl_kernel,
)
from opdock.testing import check

pytestmark = pytest.mark.slow


def box_sum(x):
    padded = np.pad(x, [(1, 1), (1, 1)] + [(0, 0)] * (x.ndim - 2))
    height, width = x.shape[:2]
    return sum(padded[i : i + height, j : j + width] for i in range(3) for j in range(3))


def blur(halo=1, fits=lambda shape: len(shape) == 2):
    def infer(call):
        if not fits(call["x"].shape):
            raise od.ValidationError("x is no image.")
        return call["x"]

    law = Independent(halo=halo)
    return Operator("blur", inputs=["x"], dtypes="int16", reference=box_sum, infer=infer, law=law)


def gelu(x):
    wide = x.astype("f8")
    return (wide * (1 + np.tanh(0.7978845608028654 * (wide + 0.044715 * wide**3))) / 2).astype("f4")


GELU = Elementwise(
    "gelu", inputs=["x"], dtypes="F32", reference=gelu, tolerance={"F16": 1e-2, "F32": 1e-6}
)
ABOVE = Elementwise("above", inputs="ab", dtypes="F32", out_dtype="bool", reference=np.greater)
MASKED = Elementwise(
    "masked",
    inputs=[Operand("mask", dtype="bool"), "x"],
    dtypes="F32",
    reference=lambda mask, x: np.where(mask, x, np.float32(0)),
)
TOTAL = Reduction(
    "total",
    dtypes="uint8",
    out_dtype="int64",
    reference=lambda x, axis, keepdims: x.sum(axis, "int64", keepdims=keepdims),
)
# fault: its operator, and the check that catches it
FAULTS = {
    "WRONG_PAST_COLUMN_1024": (blur(), "lengths"),
    "WRONG_PAST_ROW_2048": (blur(), "lengths"),
    "ROUNDED_CONSTANT": (GELU, "lengths"),
    "TRUE_FOR_NAN": (ABOVE, "special values"),
    "TRUE_FOR_TIES": (ABOVE, "special values"),
    "MASK_AS_A_FACTOR": (MASKED, "lengths"),
    "NARROW_STATE": (TOTAL, "lengths"),
    "START_IS_NOT_NEUTRAL": (TOTAL, "lengths"),
    "JOIN_OVERWRITES": (TOTAL, "lengths"),
}


def kernels(op, macro, declare=native_kernels, **options):
    defines = {f"OP_{op.name.upper()}": 1, macro: 1}
    return declare(op, "faulty/planted.c", defines=defines, **options)


def assert_reproduced(outcome):
    with pytest.raises(AssertionError, match="but expected"):
        exec(outcome.reproducer, {})


@pytest.mark.parametrize("op", [blur(), GELU, ABOVE, MASKED, TOTAL], ids=lambda op: op.name)
def test_without_a_fault_it_passes(plug_in, op):
    plug_in(operators=[op], kernels=kernels(op, "RIGHT", isas="baseline"))
    report = check("trial", devices="cpu")
    assert report, report
    assert bool(report.outcomes[0].refused) == (op.name == "blur")
    assert "refused" in str(report)
    assert "warns" not in str(report)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(plug_in, fault):
    op, caught_by = FAULTS[fault]
    plug_in(operators=[op], kernels=kernels(op, fault, isas="baseline"))
    (outcome,) = check("trial", devices="cpu").failures
    assert outcome.check == caught_by
    assert_reproduced(outcome)


def test_a_fault_that_only_a_fused_chain_shows(plug_in, opencl):
    plug_in(operators=[ABOVE], kernels=[kernels(ABOVE, "LEAKED_MACRO", opencl_kernel)])
    (outcome,) = check("trial", devices=[opencl]).failures
    assert outcome.check == "fusion"
    assert_reproduced(outcome)


@pytest.mark.parametrize("halo", [0, (0, 1), (1, 0)])
def test_a_halo_that_is_too_thin_on_any_axis(plug_in, halo):
    plug_in(operators=[blur(halo)])
    (outcome,) = check("trial").failures
    assert outcome.check == "windows"
    assert_reproduced(outcome)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    "fits",
    [
        lambda shape: len(shape) == 3 and shape[2] == 3,
        lambda shape: len(shape) == 3 and shape[2] == 4 and min(shape[:2]) > 6,
        lambda shape: len(shape) == 4,
    ],
    ids=["RGB", "large RGBA", "four axes"],
)
def test_shapes_are_fitted_to_what_an_operator_takes(plug_in, fits, axis):
    def wrong_when_long(x):
        return box_sum(x) + (x.shape[axis] > 2000)

    op = blur(fits=fits)
    plug_in(operators=[op], kernels=[numpy_kernel(op, wrong_when_long, name="short")])
    (outcome,) = check("trial").failures
    assert (outcome.kernel.name, outcome.check) == ("trial.short.numpy", "lengths")


def test_a_warning_is_shown_once_and_from_the_cache_too(plug_in):
    op = Elementwise("same", inputs=["x"], dtypes=["int8", "int16"], reference=np.copy)
    plug_in(operators=[op], kernels=kernels(op, "WRONG_TASK", isas="baseline"))
    for _ in range(2):
        report = check("trial", devices="cpu")
        assert report, report
        assert str(report).count("warning: ") == 1
        assert "od_parallel" in str(report)


def test_a_typo_is_said_once(plug_in):
    op = Elementwise("same", inputs=["x"], dtypes=["int8", "int16"], reference=np.copy)
    plug_in(operators=[op], kernels=kernels(op, "TYPO"))
    report = check("trial", devices="cpu")
    assert {each.check for each in report.failures} == {"build"}
    assert str(report).count("error: ") == 1
    assert "misspelt" in str(report)
