"""Reductions in a stranger's plugin: what works, what the kit fails, and what is refused."""

import dask.array as da
import numpy as np
import pytest

import opdock as od
from opdock.plugin import Attribute, Reduction, Sample, Values, portable_kernels
from opdock.testing import assert_same, check

PARITY = """
PARITY = Reduction(
    "parity",
    dtypes=INTEGERS,
    reference=lambda x, axis, keepdims: np.bitwise_xor.reduce(x, axis, keepdims=keepdims),
)

@hookimpl
def opdock_operators():
    return [PARITY]

@hookimpl
def opdock_kernels():
    return portable_kernels(PARITY, "parity.c")
"""

XOR = """\
#define OD_STATE(field) field(od_value, bits)
OD_START(state) { state->bits = 0; }
OD_FOLD(state, x) { state->bits ^= x; }
OD_JOIN(state, other) { state->bits ^= other->bits; }
OD_FINISH(state) { return state->bits; }
"""

PLAIN_SUM = XOR.replace("^=", "+=")

FIRST_MAXIMUM = """\
#define OD_STATE(field) field(int32_t, best) field(int64_t, first)
OD_START(state) { *state = (od_state){-1, 0}; }
OD_FOLD(state, x) {
  if (x > state->best) *state = (od_state){x, position};
}
OD_JOIN(state, other) {
  if (other->best > state->best || (other->best == state->best && WINS_TIE)) *state = *other;
}
OD_FINISH(state) { return state->first; }
"""

# The first fold gives up on some outputs, for either of two reasons, of which one is not 0 or 1.
TWO_FOLDS = """\
#define OD_STATE(field) field(uint64_t, total)
OD_START(state) { state->total = 0; }
OD_FOLD(state, x) { state->total += x * params->weight.i64; }
OD_JOIN(state, other) { state->total += other->total; }
#if OD_SECOND_FOLD
OD_FINISH(state) { return state->total; }
#else
#define OD_MAY_ASK_AGAIN 1
OD_FINISH(state) {
  od_ask_again(state->total & 0x102);
  od_ask_again(state->total % 5 == 0);
  return state->total & 0x102 || state->total % 5 == 0 ? -1 : state->total;
}
#endif
"""

X = np.random.default_rng(0).integers(0, 256, (5, 70, 3), np.uint8)


def xor(x, axis, keepdims):
    return np.bitwise_xor.reduce(x, axis, keepdims=keepdims)


@pytest.fixture
def stranger(plugin, tmp_path):
    """Makes a registry with the operator `strange`, for one ISA level, which keeps builds few."""

    def make(text, dtypes=("uint8",), reference=xor, params=None, **options):
        operator = Reduction("strange", dtypes=dtypes, reference=reference, **options)
        source = tmp_path / "strange.c"
        source.write_text(text or "")
        kernels = portable_kernels(operator, source, params=params) if text else []
        kept = [each for each in kernels if each.name.endswith(("baseline", "opencl"))]
        registry = od.Registry()
        registry.register(plugin([operator], kept), "stranger")
        return registry

    return make


def failure_of(registry):
    (failure,) = check("stranger", devices="cpu", registry=registry).failures
    assert failure.kernel.backend == "native"
    return failure


@pytest.mark.slow
def test_a_short_plugin_passes_the_kit_on_every_device(install):
    (install("parity", PARITY) / "parity.c").write_text(XOR)
    registry = od.Registry()
    report = check("parity", dtypes=["int16"], registry=registry)
    assert report, report
    passed = {each.device for each in report.outcomes if each.kernel.backend != "numpy"}
    assert passed == {device.name for device in registry.devices()}
    x = X.astype("int16")
    assert_same(registry.ops.parity(da.from_array(x, 2), (0, 1)).compute(), xor(x, (0, 1), False))


def wide_sum(x, axis, keepdims):
    return np.sum(x, axis, np.float64, keepdims=keepdims).astype(x.dtype)


def test_the_kit_fails_a_plain_float_sum(stranger):
    assert "but expected" in failure_of(stranger(PLAIN_SUM, ["float32"], wide_sum)).message


def test_no_tolerance_excuses_bits_that_depend_on_order(stranger):
    def samples(dtype, shape):
        for axis in (None, 0, -1) if shape else [None]:
            yield Sample(Values(shape, between=(0, 1)), axis=axis)

    registry = stranger(PLAIN_SUM, ["float32"], wide_sum, tolerance=1e-2, samples=samples)
    failure = failure_of(registry)
    assert failure.check == "order"
    assert "its bits depend on the layout or the threads" in failure.message


@pytest.mark.parametrize("tie", ["other->first < state->first", "false", "true"])
def test_the_kit_fails_a_join_that_takes_its_states_to_be_in_order(stranger, tie):
    registry = stranger(
        FIRST_MAXIMUM.replace("WINS_TIE", tie),
        reference=lambda x, axis, keepdims: np.int64(np.argmax(x, axis, keepdims=keepdims)),
        out_dtype="int64",
        positions=True,
        takes_empty=False,
    )
    if "first" in tie:
        assert check("stranger", devices="cpu", registry=registry)
    else:
        assert "but expected" in failure_of(registry).message


def test_a_second_fold_serves_the_outputs_that_ask(stranger, every_kernel):
    registry = stranger(
        TWO_FOLDS,
        reference=lambda x, axis, keepdims, weight: weight * x.sum(axis, "int64", None, keepdims),
        out_dtype="int64",
        attributes=[Attribute("weight", 1)],
        params={"weight": lambda call: call["weight"]},
    )
    for axis in (None, 0, 1, 2):
        for weight in (3, 5):
            expected = weight * X.sum(axis, "int64")
            for options in every_kernel(registry, "strange", "uint8"):
                assert_same(registry.ops.strange(X, axis, weight=weight, **options), expected)
            lazy = registry.ops.strange(da.from_array(X, (2, 40, 2)), axis, weight=weight)
            assert_same(lazy.compute(), expected)


def test_a_reference_alone_serves_plain_calls_windows_and_dask(stranger):
    registry = stranger(None)
    assert check("stranger", registry=registry)
    lazy = da.from_array(X, ((2, 0, 3), (30, 40), (1, 2)))
    for axis in (None, 1, (0, -1), ()):
        for keepdims in (False, True):
            expected = xor(X, axis, keepdims)
            result = registry.ops.strange(X, axis, keepdims=keepdims)
            assert type(result) is type(expected)
            assert_same(result, expected)
            assert_same(registry.ops.strange(lazy, axis, keepdims=keepdims).compute(), expected)
    plan, out = registry.configure("strange", X, axis=1), np.zeros((5, 3), "uint8")
    for part in plan.window.split(3):
        plan.run(X, out=out, window=part)
    assert_same(out, xor(X, 1, False))


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"dtypes": ["qasymm8"]}, "takes and gives no quantized types"),
        ({"out_dtype": "qasymm8"}, "takes and gives no quantized types"),
        ({"out_dtype": Attribute("dtype", "int64")}, "needs choices"),
        ({"attributes": [Attribute("axis", 0)]}, "axis"),
        ({"attributes": [Attribute("keepdims", True)]}, "keepdims"),
    ],
)
def test_a_bad_declaration_is_refused(options, reason):
    with pytest.raises(od.PluginError, match=f"^strange: .*{reason}"):
        Reduction("strange", **{"dtypes": ["uint8"], "reference": xor, **options})


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (XOR.replace("^= x", "^= position"), "position"),
        (XOR.replace("#define", "//"), "OD_STATE"),
        (XOR.replace("OD_JOIN", "//"), "(?i)od_join"),
        (TWO_FOLDS.replace("#define OD_MAY_ASK_AGAIN", "//"), "OD_MAY_ASK_AGAIN"),
    ],
    ids=["undeclared positions", "no state", "no join", "undeclared second fold"],
)
def test_a_source_that_lacks_a_part_does_not_build(stranger, every_kernel, text, named):
    registry = stranger(text, params={"weight": lambda call: 1})
    for options in every_kernel(registry, "strange", "uint8"):
        with pytest.raises(od.DeviceError, match=named):
            registry.ops.strange(X, **options)
