"""A stranger's operators with operands of several types, tolerances and later attributes."""

import inspect
import os
import shlex
import subprocess
import sys
from pathlib import Path

import attrs
import numpy as np
import pytest

import opdock as od
from opdock.plugin import (
    Attribute,
    Elementwise,
    Operand,
    Sample,
    Ulps,
    Values,
    numpy_kernel,
    portable_kernels,
)
from opdock.testing import assert_same, check

pytestmark = pytest.mark.slow

SOURCES = Path(__file__).with_name("sources")
REALS = np.resize(np.float32([-100.5, -0.0, 0.25, 1.5, 90, 1e10, np.nan]), 67)
# These levels stand for the others, which the tests of cast reach.
ISAS = ["baseline", "avx2", "neon"]


@pytest.fixture(scope="module")
def registry_of(plugin):
    def make(operator, *kernels):
        registry = od.Registry()
        registry.register(plugin([operator], kernels), "stranger")
        return registry

    return make


def compiled(operator, isas=ISAS, **options):
    return portable_kernels(operator, SOURCES / "mixed.c", isas=isas, **options)


@pytest.fixture
def assert_everywhere(every_kernel):
    def compare(registry, op, dtype, expected, *inputs, **attributes):
        for options in [*every_kernel(registry, op, dtype), {"kernel": "stranger.numpy"}]:
            print(options)
            assert_same(getattr(registry.ops, op)(*inputs, **attributes, **options), expected)

    return compare


def assert_conforms(registry):
    report = check("stranger", devices="cpu", registry=registry)
    assert report, report


def test_a_bool_operand_is_a_mask(registry_of, assert_everywhere):
    blank = Elementwise(
        "blank",
        inputs=["x", Operand("mask", dtype="bool")],
        dtypes=["uint8", "float64"],
        reference=lambda x, mask: np.where(mask, 0, x),
    )
    registry = registry_of(blank, *compiled(blank))
    mask = np.resize(np.uint8([0, 1, 0, 2, 0x80]), 67)
    for dtype in blank.dtypes:
        x = np.arange(3 * 67).reshape(3, 67).astype(dtype)
        assert_everywhere(registry, "blank", dtype, x * (mask == 0), x, mask.view(bool))
    assert_same(registry.ops.blank(np.uint8([4, 5]), [True, False]), np.uint8([0, 5]))
    with pytest.raises(od.ValidationError, match=r"mask.*bool"):
        registry.ops.blank(mask, mask)
    assert_conforms(registry)


def test_an_operand_of_a_number_type_is_converted(registry_of, assert_everywhere):
    def reference(x, weight):
        product = x * weight
        return np.nan_to_num(product).clip(0, 255).astype("u1") if x.dtype == "u1" else product

    inputs = ["x", Operand("weight", dtype="float32")]
    weigh = Elementwise("weigh", inputs=inputs, dtypes=["uint8", "float64"], reference=reference)
    registry = registry_of(weigh, *compiled(weigh))
    saturated = np.resize(np.uint8([0, 0, 2, 15, 255, 255, 0]), 67)
    assert_everywhere(registry, "weigh", "uint8", saturated, np.full(67, 10, "uint8"), REALS)
    thirds = np.full(67, 1 / 3)
    assert_everywhere(registry, "weigh", "float64", thirds * REALS, thirds, REALS)
    assert_same(registry.ops.weigh(np.ones(1), 0.1), np.float64([np.float32(0.1)]))
    assert_same(registry.ops.weigh(np.uint8([10]), 1.5), np.uint8([15]))
    assert_conforms(registry)


def test_an_output_of_one_type(registry_of, assert_everywhere):
    negative = Elementwise(
        "negative", inputs=["x"], dtypes="F32", out_dtype=bool, reference=lambda x: x < 0
    )
    registry = registry_of(negative, *compiled(negative))
    assert_everywhere(registry, "negative", "float32", REALS < 0, REALS)
    with pytest.raises(od.ValidationError, match="bool"):
        registry.ops.negative(REALS, out=REALS.copy())


def test_an_output_type_for_each_input_type(registry_of, assert_everywhere):
    thrice = Elementwise(
        "thrice",
        inputs=["x"],
        dtypes=["uint32", "float32"],
        out_dtype={"U32": "F64"},
        reference=lambda x: (x * 3).astype("f8" if x.dtype == "u4" else "f4"),
    )
    registry = registry_of(thrice, *compiled(thrice))
    x = np.resize(np.uint32([1, 2**30 + 1, 2**31]), 67)
    wrapped_first = np.resize([3.0, 3 * 2**30 + 3, 2**31], 67)
    assert_everywhere(registry, "thrice", "uint32", wrapped_first, x)
    assert_same(registry.ops.thrice(REALS), REALS * 3)


def thrice_as(x, to, out_quant):
    if out_quant:
        return od.Tensor.quantize(np.nan_to_num(x * 3), out_quant, to).numpy()
    return (np.nan_to_num(x * 3).clip(-128, 127) if to == "int8" else x * 3).astype(to)


def test_an_attribute_chooses_the_output_type_which_may_be_quantized(
    registry_of, assert_everywhere
):
    to = Attribute("to", None, choices=["S8", "F16", "qasymm8"], positional=True)
    thrice = Elementwise("thrice", inputs=["x"], dtypes="F32", out_dtype=to, reference=thrice_as)
    registry = registry_of(thrice, *compiled(thrice))
    cut = np.resize(np.int8([-128, 0, 0, 4, 127, 127, 0]), 67)
    assert_everywhere(registry, "thrice", "float32", cut, REALS, np.int8)
    quant = od.Quant(1.5, 10)
    steps = od.Tensor(np.resize(np.uint8([0, 10, 10, 13, 190, 255, 10]), 67), quant)
    assert_everywhere(registry, "thrice", "float32", steps, REALS, "qasymm8", out_quant=quant)
    assert_same(registry.ops.thrice(REALS, out=od.Tensor.empty(67, "qasymm8", quant=quant)), steps)
    for wrong, reason in [((), "to="), (("F64",), "one of 'int8'"), (("qasymm8",), "out_quant")]:
        with pytest.raises(od.ValidationError, match=reason):
            registry.ops.thrice(REALS, *wrong)
    assert_conforms(registry)


def lift(by):
    return Elementwise(
        "lift", inputs=["x"], dtypes="F32", attributes=[by], reference=lambda x, by: x + by
    )


def test_a_positional_attribute(registry_of, assert_everywhere):
    operator = lift(Attribute("by", 1, positional=True))
    registry = registry_of(operator, *compiled(operator, params={"by": lambda call: call["by"]}))
    parameter = inspect.signature(registry.ops.lift).parameters["by"]
    assert (parameter.kind, parameter.default) == (parameter.POSITIONAL_OR_KEYWORD, 1)
    for by in (2, 5, 2):
        assert_everywhere(registry, "lift", "float32", REALS + by, REALS, by)
        assert_same(registry.ops.lift(REALS, by=by), REALS + by)
        assert_same(registry.configure("lift", REALS, by).run(REALS), REALS + by)
    assert_same(registry.ops.lift(REALS), REALS + 1)
    with pytest.raises(TypeError, match="by"):
        registry.ops.lift(REALS, 2, by=2)
    with pytest.raises(TypeError, match="positional"):
        registry_of(lift(Attribute("by", 1))).ops.lift(REALS, 2)


def test_an_added_attribute_goes_only_to_kernels_that_declare_it(registry_of):
    operator = lift(Attribute("by", 1, added=True))
    old_c = compiled(operator, name="oldc", params={"by": lambda call: 1}, priority=20)
    old = numpy_kernel(operator, lambda x: x + 1, name="old", priority=30)
    new = numpy_kernel(operator, lambda x, by: x + by, name="new", attributes=["by"])
    registry = registry_of(operator, old, *old_c, new)
    for options, name in [({}, "old"), ({"by": 1}, "old"), ({"by": 4}, "new")]:
        assert registry.configure("lift", REALS, **options).kernel.name == f"stranger.{name}.numpy"
        assert_same(registry.ops.lift(REALS, **options), REALS + options.get("by", 1))
    for name in ("stranger.old.numpy", "stranger.oldc.baseline"):
        assert_same(registry.ops.lift(REALS, kernel=name), REALS + 1)
        with pytest.raises(od.NoKernelError, match=r"\bby\b"):
            registry.ops.lift(REALS, by=4, kernel=name)
    assert_same(registry_of(operator, old).ops.lift(REALS, by=4), REALS + 4)


def between(low, high):
    return lambda dtype, shape: [Sample(Values(shape, between=(low, high)))]


SAME = Elementwise(
    "same",
    inputs=["x"],
    dtypes="F32",
    reference=lambda x: x.astype("float64"),
    samples=between(1, 100),
    tolerance=Ulps(2),
)


@pytest.mark.parametrize(
    ("first", "second", "exact", "passes"),
    [(1, 1, True, True), (0, 1, True, False), (0, 1, False, True), (3, 3, True, False)],
)
def test_exact_kernels_lie_within_the_ulps_and_equal_one_another(
    registry_of, first, second, exact, passes
):
    one = compiled(SAME, ["baseline"], name="one", defines={"ULPS_OFF": first})
    two = compiled(SAME, ["baseline"], name="two", defines={"ULPS_OFF": second}, exact=exact)
    report = check("stranger", devices="cpu", registry=registry_of(SAME, *one, *two))
    assert bool(report) == passes, report
    if first == 3:
        assert all("within Ulps(2)" in each.message for each in report.failures)
    elif not passes:
        assert "stranger.one.baseline" in str(report.failures[0])
        assert "stranger.two.baseline" in str(report.failures[0])


def test_under_ulps_a_wider_reference_is_rounded_and_warns_when_it_serves(registry_of):
    picky = compiled(SAME, defines={"ULPS_OFF": 0}, declines=lambda call: "it is too long")
    with pytest.warns(RuntimeWarning, match="only the reference"):
        assert_same(registry_of(SAME, *picky).ops.same(REALS), REALS)


def gelu(x):
    wide = x.astype("float64")
    return (wide / 2 * (1 + np.tanh(0.7978845608 * (wide + 0.044715 * wide**3)))).astype(x.dtype)


@pytest.mark.parametrize(
    ("cubic", "tolerance", "failing"),
    [
        (0.044715, {"F16": 2e-3, "F32": 1e-6}, set()),
        (0.045, {"F16": 2e-3, "F32": 1e-6}, {"float32"}),
        (0.045, 2e-3, set()),
        (0.044715, {"F16": 2e-3}, {"float32"}),  # a type that is left out is exact
    ],
)
def test_a_tolerance_for_each_type_finds_a_rounded_constant(registry_of, cubic, tolerance, failing):
    operator = Elementwise(
        "gelu",
        inputs=["x"],
        dtypes=["F16", "F32"],
        reference=gelu,
        samples=between(-5, 5),
        tolerance=tolerance,
    )
    kernels = compiled(operator, ["baseline"], defines={"CUBIC": cubic})
    report = check("stranger", devices="cpu", registry=registry_of(operator, *kernels))
    assert {each.dtype for each in report.failures} == failing, report


def test_a_library_is_linked(registry_of, tmp_path, monkeypatch):
    compiler = shlex.split(os.environ.get("CC", "cc"))
    built = ["-c", "-fPIC", SOURCES / "outside.c", "-o", tmp_path / "outside.o"]
    subprocess.run([*compiler, *built], check=True)
    subprocess.run(["ar", "rcs", tmp_path / "liboutside.a", tmp_path / "outside.o"], check=True)
    monkeypatch.setenv("CC", shlex.join([*compiler, f"-L{tmp_path}"]))
    following = Elementwise("following", inputs=["x"], dtypes="S32", reference=lambda x: x + 1)

    def run(*libraries):
        kernels = compiled(following, ["baseline"], libraries=libraries)
        function = registry_of(following, *kernels).ops.following
        return function(np.arange(67, dtype="int32"), kernel="stranger.baseline")

    assert_same(run("outside"), np.arange(1, 68, dtype="int32"))
    with pytest.raises(od.DeviceError, match="outside_next"):
        run()
    with pytest.raises(od.DeviceError, match="nowhere"):
        run("nowhere")


def on_a_device_with_inexact_division():
    """Runs in a new Python, since devices are listed once."""
    from types import SimpleNamespace

    from _opdock_backends.opencl import discovery
    from opdock.plugin import hookimpl

    def describe(name, handle, truly=discovery.describe):
        device = truly(name, handle)
        return attrs.evolve(device, features=[*device.features, "inexact_division"])

    discovery.describe = describe
    third = Elementwise("third", inputs=["x"], dtypes="F32", reference=lambda x: x / 3)
    hooks = {
        "opdock_operators": hookimpl(lambda: [third]),
        "opdock_kernels": hookimpl(lambda: compiled(third, divides=True)),
    }
    od.register(SimpleNamespace(OPDOCK_API=1, **hooks), "stranger")
    od.ops.mul(REALS, 3, device="opencl")
    with pytest.warns(RuntimeWarning, match="quotients and square roots") as caught:
        for x in (REALS, REALS[:5]):
            assert_same(od.ops.third(x, device="opencl"), x / 3, Ulps(3))
    assert len(caught) == 1
    assert "od_div" in " ".join(od.explain("third", "F32", "opencl").notes)
    for op in ("mul", "div", "sqrt", "floor_divide", "remainder"):
        assert not od.explain(op, "F32", "opencl").notes


def test_a_device_with_inexact_division_warns_once_of_kernels_that_divide(opencl):
    script = f"import runpy; runpy.run_path({__file__!r})['on_a_device_with_inexact_division']()"
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


def declare(inputs=("x",), **options):
    return Elementwise("bad", inputs=inputs, dtypes="F32", reference=abs, **options)


MISTAKES = {
    "an optional input": (lambda: declare(["x", Operand("y", optional=True)]), "required value"),
    "an index": (lambda: declare(["x", Operand("y", role="index")]), "required value"),
    "a mask as a role": (lambda: Operand("m", role="mask"), 'dtype="bool"'),
    "an index with a type": (lambda: Operand("i", role="index", dtype="S32"), "only a value"),
    "a quantized operand": (lambda: Operand("q", dtype="qasymm8"), "not a quantized"),
    "no input of the call's type": (lambda: declare([Operand("x", dtype="U8")]), "call's type"),
    "an unknown operand type": (lambda: Operand("x", dtype="float31"), "float31"),
    "an unknown output type": (lambda: declare(out_dtype="float31"), "float31"),
    "an unknown type in a mapping": (lambda: declare(out_dtype={"F32": "int9"}), "int9"),
    "an output type without choices": (lambda: declare(out_dtype=Attribute("to")), "choices"),
    "a choice that is no type": (lambda: declare(out_dtype=Attribute("t", choices=["up"])), "up"),
    "an added attribute with no default": (
        lambda: declare(attributes=[Attribute("by", added=True)]),
        "needs a default",
    ),
    "a tolerance in words": (lambda: declare(tolerance="1e-3"), "a tolerance is a number"),
    "one in a mapping": (lambda: declare(tolerance={"F32": (1, 2)}), "a tolerance is a number"),
    "part of an ulp": (lambda: Ulps(0.5), "whole number"),
    "negative ulps": (lambda: Ulps(-1), "whole number"),
}


@pytest.mark.parametrize(("mistake", "reason"), MISTAKES.values(), ids=MISTAKES)
def test_a_bad_declaration_is_refused_in_plain_words(mistake, reason):
    with pytest.raises(od.Error, match=reason):
        mistake()
