"""Compiled passes: what joins them, what they hold as constants, and that the bits stay."""

import logging
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import opdock as od
from opdock.plugin import Elementwise, Reduction, native_kernels
from opdock.testing import assert_same, check, input_grid, lay_out

SCRIPT = Path(__file__).with_name("random_chains.py")
LEVELS = list(dict.fromkeys(each.isa for each in od.kernels("sub", "float32", "cpu") if each.isa))
X = np.linspace(-4, 4, 4133, dtype="f4")
WHOLE = "It is compiled into one loop."


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setenv("OPDOCK_COMPILE", "wait")
    return od.Registry()


def compiled(function, *arguments, remark=WHOLE):
    """The result, which every pass must have given by its loop."""
    result, explained = function(*arguments), function.explain(*arguments)
    assert all(each.compiled for each in explained.passes), explained
    assert remark in str(explained)
    return result


@pytest.fixture
def stranger(registry, plugin, tmp_path):
    """Adds an operator of one input from its C."""

    def add(name, source, reference, dtype="float32", kind=Elementwise, **options):
        inputs = {"inputs": ["x"]} if kind is Elementwise else {}
        operator = kind(name, dtypes=dtype.split(), reference=reference, **inputs)
        (tmp_path / f"{name}.c").write_text(source)
        options = {"isas": LEVELS[:1], **options}
        kernels = native_kernels(operator, tmp_path / f"{name}.c", **options)
        registry.register(plugin([operator], kernels), name)

    return add


def test_every_length_and_layout(registry):
    def function(a, b):
        total = a + b * 3
        return total, (total > 4).astype("u1") * a

    fused, rng = registry.fuse(function), np.random.default_rng(0)
    a, b = rng.integers(0, 9, 5000).astype("u1"), rng.random(5000, "f4")
    compiled(fused, a, b)
    for length in [*range(131), 2047, 2048, 2111, 4990]:
        for start in 0, 3:
            pair = a[start : start + length], b[start : start + length]
            assert_same(fused(*pair), function(*pair))
    grid = a.reshape(50, 100), b.reshape(50, 100)
    for layout in "fortran", "strided", "reversed", "unaligned", "big-endian":
        assert_same(fused(grid[0], lay_out(grid[1], layout)), function(*grid))
    for other in grid[1][0], grid[1][:, :1]:
        assert_same(compiled(fused, grid[0], other), function(grid[0], other))


@pytest.mark.parametrize("length", [5, 100, 4133, 9_000_001])
def test_in_place_and_past_the_caches(registry, length):
    function = registry.fuse(lambda x: x * x + 1)
    x = np.resize(X, length + 1)[1:]
    expected = x * x + 1
    assert_same(compiled(function, x), expected)
    out = np.ones_like(x)
    assert_same(function(x, out=out), expected)
    assert_same(function(x, out=x), expected)


@pytest.mark.slow
@pytest.mark.parametrize("axis", [None, 0, 1, (0, 2)])
def test_reductions_fold_in_the_loop(registry, axis):
    def function(a, b):
        error = (a - b) ** 2
        return error, error.sum(axis), error.max(axis), np.count_nonzero(error > 9, axis)

    rng = np.random.default_rng(0)
    for shape in (70, 3, 64), (2, 9000, 1), (19, 17, 130), (600, 1100, 1):
        a, b = rng.integers(-3, 4, (2, *shape)).astype("f4")
        assert_same(compiled(registry.fuse(function), a, b), function(a, b))
        assert_same(registry.fuse(function)(a, b[:1]), function(a, b[:1]))


def test_positions_and_the_second_fold(registry):
    function = registry.fuse(lambda x: ((x + x).argmax(), (x + x).sum()))
    x = np.ones(300_000, "f4")
    x[[77_777, 200_001]], x[[5, 299_999]] = 2.0**100, -(2.0**100)
    assert_same(compiled(function, x), (np.int64(77_777), np.float32(2 * 299_996)))


def test_integers_in_narrower_types(registry):
    def function(a, b):
        wide, signed = a.astype("i4"), b.astype("i1").astype("i8")
        blend = (wide * b + 77 * (256 - wide) + 128) >> 8
        exact = (
            (wide * b + 127) // 255,
            abs(signed) % 7,
            np.clip(signed * 3, -200, 100),
            wide - b < 0,
        )
        return blend.astype("u1"), (wide << 9 | b).astype("u2"), (signed >> 3).astype("u1"), *exact

    grid = input_grid("uint8", 2)
    assert_same(compiled(registry.fuse(function), *grid), function(*grid))


def test_a_shifts_count_stays_exact(registry):
    def function(a, s, w):
        left = a << (np.clip(s, -3, 3) + (w & 3) + 3)
        right = a >> ((s & 1).astype("i4") - 200 + (w & 1) + 200)
        return left.astype("u1"), right.astype("u1")

    a, s, w = np.random.default_rng(0).integers(-(2**31), 2**31, (3, 999), "i4")
    fused, inputs = registry.fuse(function), (a, s.astype("i1"), w)
    fused(*map(np.ones_like, inputs))
    assert_same(compiled(fused, *inputs), function(*inputs))


def test_arithmetic_keeps_the_sign_of_a_nan(registry, monkeypatch):
    def function(x, y):
        signs = x * -1.0, x / -1.0, -0.0 - x, x + -x * y, -x * y + x, y * -x * x, x - np.nan
        return *map(np.signbit, signs), np.signbit((x * y).sum())

    x, y = np.resize(np.float32([np.nan, -np.nan, -np.nan]), X.size), X
    found = compiled(registry.fuse(function), x, y)
    monkeypatch.setenv("OPDOCK_COMPILE", "off")
    assert_same(found, od.Registry().fuse(function)(x, y))


def test_a_strangers_pragma_reaches_no_other_step(registry, stranger):
    source = '#pragma GCC optimize("fp-contract=fast")\nOD_ELEMENTWISE(x) { return x + x; }'
    stranger("twice", source, lambda x: x + x)
    function = registry.fuse(lambda x: registry.ops.twice(x) * x + x)
    function(np.zeros_like(X))
    assert_same(compiled(function, X, remark="calls out for 1 of"), (X + X) * X + X)


@pytest.mark.slow
@pytest.mark.parametrize("level", LEVELS[:2])
def test_known_bounds_keep_zeros_and_the_bits_of_nans(python, level):
    script = """
        import os, numpy as np, opdock as od
        x = np.uint32([0, 1 << 31, 0x7fc00123, 0xffc00456, 0x7f800001, 0x3f800000, 0xff800000])
        found = []
        for os.environ["OPDOCK_COMPILE"] in "off", "wait":
            function = od.Registry().fuse(lambda x: [
                *(f(x, n) for f in (np.minimum, np.maximum) for n in (0.0, -0.0, 0.5)),
                np.maximum(0.0, x), np.clip(x, -1, 0)])
            found.append(np.stack(function(x.view("f4"))).tobytes())
        print(found[0] == found[1], function.explain(x.view("f4")).passes[0].compiled)
    """
    assert python(script, OPDOCK_DISABLE_ISA=",".join(LEVELS[: LEVELS.index(level)])) == "True True"


@pytest.mark.slow
def test_changing_numbers_end_the_building(registry, stranger, caplog, tmp_path):
    stranger(
        "fresh", f"/* {tmp_path} {os.urandom(8).hex()} */ OD_ELEMENTWISE(x) {{ return x; }}", abs
    )
    function = registry.fuse(lambda x, a, b, c: np.maximum(registry.ops.fresh(x) * a + b, c))
    numbers = [(2, 1, 0)] * 2 + [(n, 1, 0) for n in range(9)] + [(1, n, 0) for n in range(9)]
    with caplog.at_level(logging.INFO, "opdock"):
        for a, b, c in [*numbers, *((n, n, n) for n in range(9))]:
            assert_same(compiled(function, X, a, b, c), np.maximum(X * a + b, c))
    assert caplog.text.count("compiled a pass") == 3


def test_strangers_join_whatever_their_names(registry, stranger):
    source = """
        #ifndef FACTOR
        #define FACTOR %d
        #endif
        #ifndef ONCE
        #define ONCE
        static const float table[] = {FACTOR};
        static inline float scale(void) { return table[0]; }
        #endif
        OD_ELEMENTWISE(x) { return x * scale(); }
    """
    stranger("double", source % 2, lambda x: x * 2)
    stranger("triple", source % 3, lambda x: x * 3)
    peak = """
        #define OD_STATE(field) field(float, most)
        OD_START(state) { state->most = 0; }
        OD_FOLD(state, x) { state->most = x > state->most ? x : state->most; }
        OD_JOIN(state, other) { OD_NAME(od_fold_one)(state, other->most, 0, params); }
        OD_FINISH(state) { return state->most; }
    """
    stranger("peak", peak, np.max, kind=Reduction)
    ops = registry.ops
    function = registry.fuse(lambda x: (y := ops.double(ops.triple(x) + 1), ops.peak(y)))
    assert_same(compiled(function, X), ((X * 3 + 1) * 2, np.float32(26)))


@pytest.mark.slow
@pytest.mark.parametrize("obstacle", ["a library", "a level", "a clash"])
def test_a_step_that_cannot_join_is_called(registry, stranger, obstacle):
    hidden = Path(__file__).with_name("hidden.c").read_text()
    options = {"a library": {"libraries": ["m"]}, "a level": {"isas": ["baseline"]}, "a clash": {}}
    if obstacle == "a level" and LEVELS == ["baseline"]:
        pytest.skip("there is only one")
    for amount, name in enumerate(["one", "two"], 1):
        stranger(name, hidden, abs, defines={"AMOUNT": amount}, **options[obstacle])
    ops = registry.ops
    function = registry.fuse(lambda x: ops.one(ops.two((x > 0).astype("f4")) * x) > 2)
    result = compiled(function, X, remark="calls out for 2 of its steps")
    assert_same(result, ((X > 0).astype("f4") + 2) * X + 1 > 2)


SQUARE = "OD_ELEMENTWISE(x) { return x * x; }"


def test_a_loop_with_other_bits_never_takes_over(registry, stranger):
    stranger("square", SQUARE, np.square, "uint8 int32", bounds=lambda call, x: (0, 1))
    function = registry.fuse(lambda x: registry.ops.square(x.astype("i4")) + x)
    x = np.arange(256, dtype="u1")
    assert_same(function(x), x.astype("i4") ** 2 + x)
    assert "gave other bits" in str(function.explain(x))


def test_a_plugins_error_costs_only_speed(registry, stranger):
    stranger("square", SQUARE, np.square, "int32", bounds=lambda call, x: 1 / 0)
    function, x = registry.fuse(lambda x: registry.ops.square(x) + 1), np.arange(9, dtype="i4")
    assert_same(function(x), x * x + 1)
    assert "not compiled, because of ZeroDivisionError" in str(function.explain(x))


@pytest.mark.slow
def test_the_kit_finds_wrong_bounds(registry, plugin, tmp_path):
    operator = Elementwise("square", inputs=["x"], dtypes=["int16", "int32"], reference=np.square)
    (tmp_path / "square.c").write_text(SQUARE)
    for name, ends, status in ("right", 2, "passed"), ("wrong", 1, "failed"):
        kernels = native_kernels(
            operator,
            tmp_path / "square.c",
            isas=LEVELS[:1],
            bounds=lambda call, x, power=ends: (0, max(map(abs, x)) ** power),
        )
        registry.register(plugin([operator], kernels), name)
        report = check(name, devices="cpu", dtypes=["int32"], registry=registry)
        (outcome,) = [each for each in report.outcomes if each.kernel.isa]
        assert outcome.status == status, outcome
        if status == "failed":
            assert outcome.check == "compiled pass"
            with pytest.raises(AssertionError):
                exec(outcome.reproducer, {"__name__": "reproducer"} | _with_registry(registry))
        registry.unregister(name)


def _with_registry(registry):
    """So that a reproducer's `import opdock as od` gives this registry."""

    def importing(name, *rest):
        return registry if name == "opdock" else __import__(name, *rest)

    return {"__builtins__": {**vars(sys.modules["builtins"]), "__import__": importing}}


def test_explain_follows_the_pass(registry, monkeypatch):
    function = registry.fuse(lambda x: x * x - x)
    plan = function.configure(od.TensorInfo(X.shape, "float32"))
    assert "not compiled, because it has not run yet." in str(before := plan.explain())
    plan.run(X)
    assert plan.explain().passes[0].compiled
    assert not before.passes[0].compiled
    monkeypatch.setenv("OPDOCK_COMPILE", " Off ")
    function = od.Registry().fuse(lambda x: x * x - x)
    function(X)
    assert "not compiled, because OPDOCK_COMPILE is off." in str(function.explain(X))


@od.fuse
def halved(x):
    return x / 2 + 1


def test_a_plan_pickles_with_its_explanation():
    plan = halved.configure(X)
    assert str(pickle.loads(pickle.dumps(plan)).explain()) == str(plan.explain())


def test_a_misspelt_mode_is_refused(registry, monkeypatch):
    monkeypatch.setenv("OPDOCK_COMPILE", "of")
    function = registry.fuse(lambda x: x * x + 1)
    for _ in range(2):
        with pytest.raises(od.ValidationError, match="background, wait or off, but is set to 'of'"):
            function(X)
    monkeypatch.setenv("OPDOCK_COMPILE", "wait")
    assert_same(compiled(function, X), X * X + 1)


@pytest.mark.slow
@pytest.mark.parametrize("level", LEVELS)
def test_random_programs_and_chains_on_every_level(level):
    place = LEVELS.index(level)
    variables = {"OPDOCK_DISABLE_ISA": ",".join(LEVELS[:place]), "OPDOCK_NUM_THREADS": "3"}
    variables |= {"OPDOCK_COMPILE": "wait"}
    programs = SCRIPT.with_name("random_programs.py"), "cpu", str(2000 + 100 * place), "3"
    for command in (SCRIPT, str(100 + 100 * place), "2"), programs:
        subprocess.run([sys.executable, *command], env=os.environ | variables, check=True)
