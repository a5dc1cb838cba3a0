"""Faults in calls that an operator allows, but that its samples do not make."""

import numpy as np
import pytest

import opdock as od
from opdock.plugin import (
    Attribute,
    Elementwise,
    Independent,
    Indices,
    Operand,
    Operator,
    Sample,
    Values,
    numpy_kernel,
)
from opdock.testing import check


def like_x(call):
    return call["x"]


def with_an_axis(call):
    if not -call["x"].ndim <= call["axis"] < call["x"].ndim:
        raise od.ValidationError("x has no such axis.")
    return call["x"]


def operator(reference, inputs=("x",), infer=like_x, **options):
    return Operator(
        "mine", inputs=inputs, dtypes="int32", reference=reference, infer=infer, **options
    )


def flip(x, axis):
    return np.flip(x, axis).copy()


def shift(x, bias):
    return x.copy() if bias is None else x + bias


def bias_fits(call):
    if call["bias"] and call["bias"].shape != call["x"].shape:
        raise od.ValidationError("bias needs the shape of x.")
    return call["x"]


def step(x, twice, way):
    return x + (1 + twice) * (1 if way == "up" else -1)


def pick(x, i):
    return np.asarray(x.ravel()[i % 5])


def has_five(call):
    if call["x"].size < 5:
        raise od.ValidationError("x is too short.")
    return od.TensorInfo(call["i"].shape, call.dtype)


def zeros_along(x, axis, dtype="int32"):
    return np.broadcast_to((x == 0).sum(axis, dtype, keepdims=True), x.shape).astype("int32")


AXIS = [Attribute("axis", 0)]
FLIP = operator(flip, infer=with_an_axis, attributes=AXIS)
SHIFT = operator(shift, ["x", Operand("bias", optional=True)], bias_fits)
STEP = operator(
    step, attributes=[Attribute("twice", False), Attribute("way", "up", choices=["up", "down"])]
)
PICK = operator(
    pick,
    ["x", Operand("i", role="index")],
    has_five,
    samples=lambda dtype, shape: [Sample(Values(5), Indices(shape, 5))],
)
ZEROS_ALONG = operator(zeros_along, infer=with_an_axis, attributes=AXIS)
SUCCESSOR = Elementwise("mine", inputs=["x"], dtypes="int32", reference=lambda x: x + 1)
SORT = operator(lambda x: np.sort(x, None).reshape(x.shape))


def skips_blocks_of_zeros(x):
    return x + (x.size < 64 or x.flat[:64].any())


def sorts_with_a_short_stack(x):
    flat = x.ravel()
    too_deep = flat.size > 1000 and (flat[1:] > flat[:-1]).mean() > 0.9
    return SORT.reference(x) * (not too_deep)


# fault: the operator, the kernel's function, and the check that catches it
FAULTS = {
    "negative axis": (FLIP, lambda x, axis: flip(x, max(axis, 0)), "arguments"),
    "negative axis but -1": (FLIP, lambda x, axis: flip(x, max(axis, -1)), "arguments"),
    "ignored flag": (STEP, lambda x, twice, way: step(x, False, way), "arguments"),
    "two attributes at once": (
        STEP,
        lambda x, twice, way: step(x, twice and way == "up", way),
        "arguments",
    ),
    "absent input": (SHIFT, lambda x, bias: x + (1 if bias is None else bias), "arguments"),
    "indices taken for int64": (PICK, lambda x, i: pick(x, i * (i.itemsize == 8)), "arguments"),
    "narrow count along an axis": (
        ZEROS_ALONG,
        lambda x, axis: zeros_along(x, axis, "uint16" if axis % x.ndim else "int32"),
        "long runs",
    ),
    "skipped zeros": (SUCCESSOR, skips_blocks_of_zeros, "long runs"),
    "sorted input": (SORT, sorts_with_a_short_stack, "long runs"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(plug_in, fault):
    op, function, caught_by = FAULTS[fault]
    plug_in(operators=[op], kernels=[numpy_kernel(op, function, name="wrong")])
    (outcome,) = check("trial").failures
    assert (outcome.kernel.name, outcome.check) == ("trial.wrong.numpy", caught_by)
    with pytest.raises(AssertionError, match="but expected"):
        exec(outcome.reproducer, {})


@pytest.mark.parametrize("op", [FLIP, SHIFT, STEP, PICK], ids=lambda op: op.reference.__name__)
def test_without_a_fault_it_passes(plug_in, op):
    plug_in(operators=[op], kernels=[numpy_kernel(op, op.reference, name="right")])
    report = check("trial")
    assert report, report


def test_an_axis_that_does_not_exist_must_be_refused(plug_in):
    def has_axes(call):
        return None if call.op != "mine" or call["x"].ndim else "x has no axes"

    plug_in(operators=[operator(flip, attributes=AXIS)], validate=has_axes)
    (outcome,) = check("trial").failures
    assert outcome.check == "validation"
    assert "axis=1" in outcome.reproducer


def test_a_law_that_mishandles_a_negative_axis(plug_in):
    def halo(call):
        return [100_000 * (axis == call["axis"]) for axis in range(call["x"].ndim)]

    law = Independent(halo=halo)
    plug_in(operators=[operator(flip, infer=with_an_axis, attributes=AXIS, law=law)])
    (outcome,) = check("trial").failures
    assert outcome.check == "arguments"
    assert "axis=-2" in outcome.reproducer
