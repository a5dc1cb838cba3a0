"""A call that differs from an earlier one in a number or a length takes a short cut. It must give
what a first call gives, and refuse what a first call refuses."""

import contextlib
import ctypes
import platform
import sys
import types

import ml_dtypes
import numpy as np
import pytest

import opdock as od
from opdock.plugin import ALL_FLOATS, INTEGERS, Elementwise, hookimpl, numpy_kernel
from opdock.testing import assert_same

NUMBERS = [0, 1, True, -1, 2.0, -0.0, 0.1, 1.5, 1e-7, 1e-40, 5e-324, 65520, 1e39, np.inf, np.nan]
NUMBERS += [
    sign * 2**bits + step
    for bits in (7, 8, 15, 16, 31, 32, 63, 64)
    for sign in (1, -1)
    for step in (-1, 0)
]
NUMBERS += [2.0**31, 2.0**63, -(2.0**63), 2.0**64, 10**400]
# Just above a tie of each float type, which a way through a wider float would round down to.
NUMBERS += [1 + 2.0**-bits + 2.0**-40 for bits in (8, 11, 24)]
NUMBERS += [2**60 + 2**52 + 1, 2**60 + 2**36 + 1, 2**63 + 2**39 + 1, 2**24 + 2**16 + 1]
NUMBERS += [np.bool_(True), np.int8(-1), np.uint8(255), np.int16(300), np.uint64(2**64 - 1)]
NUMBERS += [np.int64(-(2**63)), np.float16(6e-8), np.float32(1e-40), np.float32(3), np.float64(0.1)]
NUMBERS += [np.longdouble(1) / 3, ml_dtypes.bfloat16(1.5), ml_dtypes.bfloat16(7)]

# The word of fenv_t that holds the floating-point mode, and its bits to flush and to round down.
MODE_BITS = {"x86_64": (7, 0xA040), "aarch64": (0, 0x1800000)}


@contextlib.contextmanager
def flushing_and_rounding_down():
    if platform.machine() not in MODE_BITS:
        pytest.skip("this processor's floating-point modes are not known")
    word, bits = MODE_BITS[platform.machine()]
    libm, before = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 16)()
    libm.fegetenv(before)
    changed = type(before)(*before)
    changed[word] |= bits
    libm.fesetenv(changed)
    try:
        yield
    finally:
        libm.fesetenv(before)


def runs_python(function, *args, **keywords):
    seen = []
    sys.setprofile(lambda frame, event, _: event == "call" and seen.append(frame))
    try:
        function(*args, **keywords)
    finally:
        sys.setprofile(None)
    return bool(seen)


def outcome(function, *args, **keywords):
    try:
        return function(*args, **keywords)
    except od.ValidationError as error:
        return str(error)


def first_call(number, x):
    """No call has had a list this long, nor is one remembered."""
    return outcome(od.ops.where, np.zeros(x.shape, bool), x, [number] * x.size)


@pytest.mark.parametrize("mode", [contextlib.nullcontext, flushing_and_rounding_down])
@pytest.mark.parametrize("dtype", ["bool", *INTEGERS, *ALL_FLOATS])
def test_a_new_number_is_read_as_on_a_first_call(dtype, mode):
    never, x = np.zeros(67, bool), np.zeros(67, dtype)
    for number in NUMBERS:
        print(repr(number))
        expected = first_call(number, x)
        od.ops.where(never, x, 1)
        with mode():
            found = outcome(od.ops.where, never, x, number)
        assert_same(found, expected)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_the_limits_fit_and_their_neighbours_do_not(dtype):
    x, out, limits = np.zeros(3, dtype), np.zeros(3, dtype), np.iinfo(dtype)
    for fits, does_not in [(limits.min, limits.min - 1), (limits.max, limits.max + 1), (5.0, 5.5)]:
        assert od.ops.add(x, fits, out=out).tolist() == [fits] * 3
        with pytest.raises(od.ValidationError, match="cannot hold"):
            od.ops.add(x, does_not, out=out)
        assert out.tolist() == [fits] * 3


@pytest.mark.parametrize(
    ("dtype", "number", "expected"),
    [
        ("float16", 1 + 2**-11 + 2**-40, 1 + 2**-10),
        ("bfloat16", 1 + 2**-8 + 2**-40, 1 + 2**-7),
        ("bfloat16", 2**60 + 2**52 + 1, 2**60 + 2**53),
        ("float32", 2**60 + 2**36 + 1, 2**60 + 2**37),
    ],
)
def test_a_number_is_rounded_once(dtype, number, expected):
    x = np.zeros(5, dtype)
    for _ in range(2):
        assert od.ops.add(x, number).astype(float).tolist() == [expected] * 5


@pytest.mark.parametrize("dtype", ["uint8", "int64", "bfloat16", "float32"])
def test_a_new_number_runs_no_python(dtype):
    x = np.zeros(9, dtype)
    for kind in (int, float, np.int16, np.float32):
        od.ops.clip(x, kind(1), high=kind(2))
        for low, high in [(3, 4), (6, 5)]:
            assert not runs_python(od.ops.clip, x, kind(low), high=kind(high))
            assert_same(od.ops.clip(x, kind(low), high=kind(high)), [min(low, high)] * 9)


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_new_numbers_beside_a_tensor_on_a_device(opencl, dtype):
    """All calls are queued before any result is read, and there are more than any cache holds."""
    never, x = (od.Tensor(np.zeros(67, each)).to(opencl) for each in (bool, dtype))
    numbers = NUMBERS + [step % 256 if dtype == "uint8" else step / 7 for step in range(600)]
    results = [outcome(od.ops.where, never, x, number) for number in numbers]
    for number, result in zip(numbers, results, strict=True):
        assert_same(result, first_call(number, np.zeros(67, dtype)))


def test_a_number_in_place_of_an_array_and_back(backend):
    x, options = np.arange(4, dtype="int16"), backend("sub")
    for b in (1, np.array(2, "int16"), 3, x[::-1], np.int16(4), [5], 6):
        assert_same(od.ops.sub(x, b, **options), x - np.int16(b))
        assert_same(od.ops.sub(b, x, **options), np.int16(b) - x)


def test_two_numbers_give_the_type_themselves():
    for a, b in [(1, 2), (1, 2.5), (3, 4), (0.5, 1), (np.uint8(5), 1), (5, 1)]:
        assert_same(od.ops.sub(a, b), np.array(np.subtract(a, b)))


@pytest.mark.parametrize("give_out", [False, True])
def test_a_new_length_each_time(device, give_out):
    points = np.arange(900, dtype="float32").reshape(-1, 3)
    place = (lambda x: x) if device == "cpu" else (lambda x: od.Tensor(x).to(device))
    centre = place(points[7])
    for length in [5, 6, 1, 0, 300, 64, 5, 299]:
        out = place(np.zeros((length, 3), bool)) if give_out else None
        result = od.ops.less(place(points[:length]), centre, out=out)
        assert_same(result, points[:length] < points[7])
        assert_same(od.ops.mul(place(points[:length]), length), points[:length] * length)


def test_wrong_shapes_after_right_ones():
    x = np.ones(99, "float32")
    for length in range(2, 9):
        out = np.zeros(length, "float32")
        with pytest.raises(od.ValidationError, match="do not broadcast"):
            od.ops.add(x[:length], x[: length + 1], out=out)
        with pytest.raises(od.ValidationError, match="out is"):
            od.ops.add(x[: length + 1], x[: length + 1], out=out)
        assert not out.any()
        assert_same(od.ops.add(x[:length], x[:length], out=out), [2] * length)


def test_a_new_length_with_overlap():
    for length in range(70, 76):
        x = np.arange(length, dtype="int32") ** 2
        od.ops.sub(x[1:], x[:-1], out=x[1:])
        assert x[1:].tolist() == list(range(1, 2 * length - 2, 2))


def test_a_length_that_the_operator_refuses():
    for length in (3, 4, 5):
        assert od.ops.minmax(np.arange(length)) == (0, length - 1)
    with pytest.raises(od.ValidationError, match="empty"):
        od.ops.minmax(np.arange(0))


def filling(value):
    return lambda x: np.full_like(x, value)


WHO = Elementwise("who", inputs=["x"], dtypes="S32", reference=filling(0))


def who(*kernels, validate=lambda call: None):
    """An operator whose result says which kernel ran."""
    hooks = {"operators": lambda: [WHO], "kernels": lambda: kernels, "validate": validate}
    marked = {f"opdock_{name}": hookimpl(hook) for name, hook in hooks.items()}
    registry = od.Registry()
    registry.register(types.SimpleNamespace(OPDOCK_API=1, **marked), "who")
    return lambda length, **options: registry.ops.who(np.zeros(length, "int32"), **options)[0]


def odd(call):
    return "the length is odd" if call.shape[0] % 2 else None


def test_validation_hooks_see_each_length():
    run = who(validate=lambda call: odd(call))
    for length in (2, 4, 6, 8):
        assert run(length) == 0
        with pytest.raises(od.ValidationError, match="the length is odd"):
            run(length + 1)


@pytest.mark.parametrize("condition", ["declines", "defers"])
@pytest.mark.parametrize("first", [1, 2])
def test_kernels_conditions_see_each_length(condition, first):
    picky = numpy_kernel(WHO, filling(2), name="picky", priority=20, **{condition: odd})
    run = who(picky, numpy_kernel(WHO, filling(1), name="plain"))
    for length in range(first, 9):
        assert run(length) == (1 if length % 2 else 2)


def test_a_forced_kernel_still_declines():
    run = who(numpy_kernel(WHO, filling(2), name="picky", declines=odd))
    for length in (2, 4, 6):
        assert run(length, kernel="who.picky.numpy") == 2
        with pytest.raises(od.NoKernelError, match="the length is odd"):
            run(length + 1, kernel="who.picky.numpy")
