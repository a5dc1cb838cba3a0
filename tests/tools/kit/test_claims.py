"""The kit holds a claim against the function that it claims."""

import os
import signal
from types import SimpleNamespace

import numpy as np
import pytest

import opdock as od
from opdock.plugin import hookimpl
from opdock.testing import check, conformance_tests

TYPES = ["float32", "uint8"]


@pytest.fixture
def claim(plug_in):
    def register(claims):
        plug_in(SimpleNamespace(OPDOCK_API=1, opdock_numpy_functions=hookimpl(lambda: claims)))

    return register


def count(a, axis=None, *, keepdims=False):
    return np.sum(a != 0, axis, keepdims=keepdims)


def refuse(*args):
    raise od.ValidationError("not today.")


def overwrite(x, copy=True):
    x[...] = np.where(np.isnan(x), 0, np.clip(x, -np.finfo("f4").max, np.finfo("f4").max))
    return x + 0


# fault: the function, its claim, and a part of the reproducer
FAULTS = {
    "another function": (np.exp, "exp2", "np.exp(a)"),
    "by its name": ("numpy.exp", "exp2", "numpy.exp(a)"),
    "axis=None as the last axis": (
        np.count_nonzero,
        lambda a, axis=None: count(a, -1 if axis is None else axis),
        "np.count_nonzero(a)",
    ),
    "axis=None as the default": (
        np.add.reduce,
        lambda array, axis=0: np.sum(array, axis or 0),
        "axis=None",
    ),
    "ignored keepdims": (
        np.count_nonzero,
        lambda a, axis=None, keepdims=False: count(a, axis),
        "keepdims=True",
    ),
    "ignored options": (np.var, lambda a, axis=None, **_: np.nanvar(a, axis), "np.var(a"),
    "count in a byte": (
        np.count_nonzero,
        lambda a: count(a).astype("uint8").astype("int64"),
        "np.count_nonzero(a)",
    ),
    "cancellation": (np.expm1, lambda x: np.exp(x) - 1, "np.expm1(a)"),
    "two roundings": (np.divide, lambda a, b: od.ops.div(od.ops.div(a, 3) * 3, b), "np.divide"),
    "the divisor's sign": (np.fmod, "remainder", "np.fmod(a, b)"),
    "NaN wins": (np.fmax, "maximum", "np.nan"),
    "changed input": (np.nan_to_num, overwrite, "np.nan_to_num(a)"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_wrong_claim_fails_with_a_small_program(claim, fault):
    function, target, words = FAULTS[fault]
    claim({function: target})
    report = check("trial", dtypes=TYPES)
    (outcome,) = report.failures
    assert str(report).endswith("FAILED: 1 of 1 claim.")
    assert words in outcome.reproducer
    assert len(outcome.reproducer) < 2000
    with pytest.raises(AssertionError, match="but expected"):
        exec(outcome.reproducer, {})


@pytest.mark.parametrize(
    ("target", "words"),
    [
        (lambda x: x > 0, "must give a traced value"),
        (lambda x: x.no_such_method(), "AttributeError"),
        (lambda x: os.kill(os.getpid(), signal.SIGSEGV), "crashed"),
    ],
    ids=["wrong type", "error", "crash"],
)
def test_a_broken_claim_fails_alone(claim, target, words):
    claim({np.exp: target, np.conjugate: lambda x: x})
    broken, sound = check("trial", dtypes=TYPES).claims
    assert (broken.status, sound.status) == ("failed", "passed")
    assert words in broken.message
    assert "np.exp(a)" in broken.reproducer


def test_right_claims_pass_and_are_listed(claim, cli):
    claim({np.exp: "exp", np.count_nonzero: count, "no_such_module.erf": "erf"})
    status, out, _ = cli("check", "trial", "--dtype", "float32")
    assert status == 0
    for part in ("np.exp", "np.count_nonzero", "erf was not checked", "Passed: 2 claims, "):
        assert part in out


@pytest.mark.parametrize("claims", [{}, {np.exp: refuse}, {"no_such_module.erf": "erf"}])
def test_checking_nothing_is_no_pass(claim, claims):
    claim(claims)
    report = check("trial", dtypes=TYPES)
    assert not report
    assert "FAILED: 1 plugin(s) not checked." in str(report)
    with pytest.raises(pytest.fail.Exception, match="the plugin trial"):
        conformance_tests("trial", *TYPES)(None)


def test_under_pytest_the_claims_are_one_case(claim):
    claim({np.exp: "exp2", np.log: "log"})
    test = conformance_tests("trial", "float32")
    assert test.pytestmark[0].kwargs["ids"] == ["claims"]
    with pytest.raises(pytest.fail.Exception, match=r"claim on np\.exp fails"):
        test(None)
