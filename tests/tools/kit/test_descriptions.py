"""The kit judges what an operator and its kernels say about themselves."""

import itertools
import re

import numpy as np
import pytest

import opdock as od
from opdock.plugin import (
    Elementwise,
    Independent,
    Indices,
    Merged,
    Operand,
    Operator,
    Ordered,
    Sample,
    Values,
    numpy_kernel,
)
from opdock.testing import check


def operator(reference, inputs=("x",), dtypes="float64", **options):
    return Operator("mine", inputs=inputs, dtypes=dtypes, reference=reference, **options)


def like_x(call):
    return call["x"]


def refuse_empty(call):
    return "x is empty" if call.op == "mine" and not call["x"].size else None


def only_failure():
    (outcome,) = check("trial").failures
    return outcome


FALSE_LAWS = {
    "independent": operator(
        lambda x: np.cumsum(x).reshape(x.shape), infer=like_x, law=Independent()
    ),
    "merged": operator(np.median, law=Merged(lambda call, parts: np.median(parts))),
    "merged in one order": operator(lambda x: x.flat[0], law=Merged(lambda call, parts: parts[0])),
    "coordinates not shifted": operator(
        lambda x: (x.max(), *np.unravel_index(x.argmax(), x.shape)),
        law=Merged(lambda call, parts: max(parts)),
    ),
    "ordered": operator(
        lambda total, x: total + x.max(),
        inputs=[Operand("total", in_place=True), "x"],
        infer=lambda call: call["total"],
        law=Ordered(
            "total",
            shape=lambda call: call["x"].shape,
            slices=lambda call, window: {"x": window.slices},
        ),
    ),
}


@pytest.mark.parametrize("op", FALSE_LAWS.values(), ids=FALSE_LAWS)
def test_a_false_window_law(plug_in, op):
    plug_in(operators=[op], validate=refuse_empty)
    outcome = only_failure()
    assert outcome.check == "windows"
    with pytest.raises(AssertionError):
        exec(outcome.reproducer, {})


def test_a_true_law_within_its_tolerance(plug_in):
    op = operator(np.sum, law=Merged(lambda call, parts: np.sum(parts)), tolerance=1e-9)
    plug_in(
        operators=[op], kernels=[numpy_kernel(op, lambda x: np.sum(x.ravel()[::-1]), name="back")]
    )
    assert check("trial")


def test_a_reduction_that_forgets_nan(plug_in):
    op = operator(np.max)
    kernel = numpy_kernel(op, lambda x: np.fmax.reduce(x, None), name="fast")
    plug_in(operators=[op], kernels=[kernel], validate=refuse_empty)
    outcome = only_failure()
    assert outcome.check == "special values"
    with pytest.raises(AssertionError, match="expected nan"):
        exec(outcome.reproducer, {})


def test_a_failure_on_special_values_shrinks_to_one_element(plug_in):
    def wrong_for_infinity(x):
        return np.where(np.isinf(x), 0, np.floor(x))

    plug_in(kernels=[numpy_kernel("floor", wrong_for_infinity, dtypes="float32")])
    assert re.search(r"x = np.array\(\[-?np.inf\], ", only_failure().reproducer)


def test_validate_accepts_an_empty_array_that_the_operator_cannot_take(plug_in):
    plug_in(operators=[operator(np.max)])
    outcome = only_failure()
    assert outcome.check == "validation"
    assert "np.empty((0,)" in outcome.reproducer


@pytest.mark.parametrize(
    "reference",
    [
        lambda x: x - x.max(0),
        lambda x: x - x.max(1, keepdims=True),
        lambda x: x - x[1] if x.size else x,
    ],
    ids=["no rows", "no columns", "one row"],
)
def test_validate_accepts_a_thin_image_that_the_operator_cannot_take(plug_in, reference):
    def infer(call):
        if call["x"].ndim != 2:
            raise od.ValidationError("x needs 2 axes.")
        return call["x"]

    plug_in(operators=[operator(reference, infer=infer)])
    assert only_failure().check == "validation"


def test_validate_accepts_shapes_that_do_not_fit(plug_in):
    plug_in(operators=[operator(np.add, inputs=["x", "y"], infer=like_x)])
    assert only_failure().check == "validation"


def test_a_rule_that_changes_its_mind(plug_in):
    answers = itertools.cycle([None, "not now"])
    op = Elementwise("mine", inputs=["x"], dtypes="int8", reference=np.negative)
    plug_in(operators=[op], validate=lambda call: next(answers) if call.shape == (0,) else None)
    outcome = only_failure()
    assert outcome.check == "validation"
    assert "not now" in outcome.message


def test_runs_that_differ_within_the_tolerance(plug_in):
    op = Elementwise("mine", inputs=["x"], dtypes="float64", reference=np.negative, tolerance=1e-3)
    calls = itertools.count()
    kernel = numpy_kernel(op, lambda x: -x * (1 - next(calls) * 1e-9), name="drifting")
    plug_in(operators=[op], kernels=[kernel])
    assert only_failure().check == "repeatability"


def test_a_kernel_that_ignores_bad_data(plug_in):
    def gather(x, i):
        if (i >= x.size).any():
            raise od.ValidationError("an index is too large")
        return x.ravel()[i]

    op = operator(
        gather,
        inputs=["x", Operand("i", role="index")],
        infer=lambda call: od.TensorInfo(call["i"].shape, call.dtype),
        samples=lambda dtype, shape: [Sample(Values(5), Indices(shape, 6))],
    )
    lenient = numpy_kernel(op, lambda x, i: x.take(i, mode="clip"), name="lenient")
    plug_in(operators=[op], kernels=[numpy_kernel(op, gather, name="strict"), lenient])
    outcome = only_failure()
    assert outcome.kernel.name == "trial.lenient.numpy"
    assert "an index is too large" in outcome.message


@pytest.mark.parametrize(
    ("exact", "error", "passes"), [(True, 1e-5, False), (False, 1e-5, True), (False, 0.1, False)]
)
def test_only_an_inexact_kernel_may_be_a_little_off(plug_in, exact, error, passes):
    def roughly(x):
        return np.floor(x) * np.float32(1 + error)

    plug_in(kernels=[numpy_kernel("floor", roughly, dtypes="float32", exact=exact)])
    assert bool(check("trial")) == passes


def test_a_kernel_that_no_sample_reaches_does_not_pass(plug_in):
    plug_in(
        kernels=[numpy_kernel("floor", np.floor, dtypes="float32", declines=lambda call: "never")]
    )
    outcome = only_failure()
    assert outcome.status == "untested"
    assert "never" in outcome.message


def test_a_declined_type_is_no_failure(plug_in):
    def declines(call):
        return "no halves" if call.dtype == "float16" else None

    plug_in(
        kernels=[numpy_kernel("floor", np.floor, dtypes=["float16", "float32"], declines=declines)]
    )
    report = check("trial")
    assert report
    assert [each.status for each in report.outcomes] == ["declined", "passed"]


@pytest.mark.parametrize("function", [np.floor, np.trunc])
def test_a_kernel_for_large_even_matrices_is_reached(plug_in, function):
    def declines(call):
        fits = len(call.shape) == 2 and call.shape[0] >= 64 and call.shape[1] % 64 == 0
        return None if fits else "needs tiles"

    plug_in(kernels=[numpy_kernel("floor", function, dtypes="float32", declines=declines)])
    (outcome,) = check("trial").outcomes
    assert outcome.status == ("passed" if function is np.floor else "failed")


def test_samples_that_raise(plug_in):
    plug_in(operators=[operator(np.sum, samples=lambda dtype, shape: [Sample(Values(shape[0]))])])
    assert "IndexError" in only_failure().message


def test_quantized_and_broadcast_inputs_are_reproduced(plug_in):
    def ignores_broadcasting(a, b, policy, out_quant):
        result = reference(a, b, policy, out_quant)
        return result if a.shape == b.shape else ~result

    (reference,) = [op.reference for op in od.operators() if op.name == "sub"]
    plug_in(kernels=[numpy_kernel("sub", ignores_broadcasting, dtypes="qasymm8")])
    outcome = only_failure()
    assert outcome.check == "broadcasting"
    with pytest.raises(AssertionError, match="but expected"):
        exec(outcome.reproducer, {})


def test_a_plugin_whose_kernels_cannot_run_here_does_not_pass(plug_in):
    plug_in(kernels=[numpy_kernel("floor", np.floor, dtypes="float32", requires="no_such_feature")])
    report = check("trial")
    assert not report
    assert "no kernel of the plugin trial can run" in str(report)
