"""Every value of the 8-bit and 16-bit types and the edges of the wider ones, with every option.

The oracle goes from bits to bits with integers and Fractions. Its only floats are the four values
that a Fraction cannot be: NaN, the infinities and -0.
"""

import functools
import math
from fractions import Fraction

import numpy as np
import pytest

import opdock as od
from opdock.testing import assert_same, input_grid, on_every_kernel

INTEGERS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")]
# The bits of the exponent and of the fraction.
FLOATS = {"float16": (5, 10), "bfloat16": (8, 7), "float32": (8, 23), "float64": (11, 52)}
# As an input and as an output. Among their quotients are ties, and many that a reciprocal misses.
QUANTS = {
    "qasymm8": (od.Quant(0.75, 131), od.Quant(0.1, 3)),
    "qasymm8_signed": (od.Quant(1.37, -128), od.Quant(2, -7)),
    "qsymm16": (od.Quant(3.3), od.Quant(0.3)),
}
TYPES = ["bool", *INTEGERS, *FLOATS, *QUANTS]
ROUNDINGS = {"trunc": math.trunc, "nearest": round, "floor": math.floor, "ceil": math.ceil}


def storage(dtype):
    return od.TensorInfo((), dtype, QUANTS.get(dtype, [None])[0]).storage


@functools.cache
def limits(dtype):
    return np.iinfo(storage(dtype)).min, np.iinfo(storage(dtype)).max


def times_power(whole, exponent):
    return whole << exponent if exponent >= 0 else Fraction(whole, 1 << -exponent)


def read_float(bits, dtype):
    width, digits = FLOATS[dtype]
    sign = -1 if bits >> (width + digits) else 1
    exponent, fraction = (bits >> digits) % 2**width, bits % 2**digits
    if exponent == 2**width - 1:
        return math.nan if fraction else sign * math.inf
    whole, bias = fraction + (2**digits if exponent else 0), 2 ** (width - 1) - 1
    if whole == 0:
        return -0.0 if sign < 0 else 0
    return times_power(sign * whole, max(exponent, 1) - bias - digits)


def write_float(value, dtype):
    width, digits = FLOATS[dtype]
    sign, infinity = 1 << (width + digits), (2**width - 1) << digits
    if isinstance(value, float):
        return infinity + 1 if math.isnan(value) else (value <= 0) * sign + (value != 0) * infinity
    if value == 0:
        return 0
    top, bottom, lowest = abs(value.numerator), value.denominator, 2 - 2 ** (width - 1)
    exponent = top.bit_length() - bottom.bit_length()
    exponent -= top << max(-exponent, 0) < bottom << max(exponent, 0)
    exponent = max(exponent, lowest)
    shift = digits - exponent
    whole = round(Fraction(top << max(shift, 0), bottom << max(-shift, 0)))
    # The leading digit, or a carry out of it, counts into the exponent.
    return (value < 0) * sign + min(((exponent - lowest) << digits) + whole, infinity)


def single(value):
    return read_float(write_float(value, "float32"), "float32")


def exact_scale(quant):
    return single(Fraction(quant.scale))


def read(stored, dtype):
    if dtype in QUANTS:
        return single((stored - QUANTS[dtype][0].zero_point) * exact_scale(QUANTS[dtype][0]))
    return read_float(stored, dtype) if dtype in FLOATS else int(stored)


def saturated(value, dtype, rounding, offset=0):
    if isinstance(value, float):
        whole = value if math.isinf(value) else 0
    else:
        whole = ROUNDINGS[rounding](value)
    low, high = limits(dtype)
    return min(max(whole + offset, low), high)


def write(value, dtype, policy=None, rounding=None, out_quant=None):
    if dtype == "bool":
        return int(value != 0)
    if dtype in FLOATS:
        return write_float(value, dtype)
    if out_quant:
        real = single(value)
        steps = real if isinstance(real, float) else single(real / Fraction(out_quant.scale))
        return saturated(steps, dtype, "nearest", out_quant.zero_point)
    return value if policy == "wrap" else saturated(value, dtype, rounding or "trunc")


def turning_points():
    """Where some result changes: the limits of the integers, and ties of each kind."""
    points = [Fraction(halves, 2) for halves in range(8)]
    points += [abs(end) + Fraction(n, 2) for t in INTEGERS for end in limits(t) for n in (-1, 0, 1)]
    points += [
        exact_scale(out) * Fraction(n, 2) for _, out in QUANTS.values() for n in range(1, 99, 2)
    ]
    for width, digits in FLOATS.values():
        bias = 2 ** (width - 1) - 1
        for exponent in (1 - bias, 0, digits + 1, 15, 24, 30, 31, 53, 62, 63, bias):
            odd = [2 ** (digits + 1) + 1, 2 ** (digits + 1) + 3, 2 ** (digits + 2) - 1]
            points += [times_power(each, exponent - digits - 1) for each in odd]
        points += [times_power(each, -bias - digits) for each in (1, 3, 2 ** (digits + 1) - 1)]
    return [sign * point for point in points for sign in (1, -1)]


@functools.cache
def inputs_and_values(dtype):
    size = storage(dtype).itemsize
    if size <= 2:
        (x,) = input_grid(dtype)
    else:
        near = [write(each, dtype) + step for each in turning_points() for step in (-1, 0, 1)]
        near += np.unique(input_grid(dtype, 2)[0].view(f"u{size}")).tolist()
        near += np.frombuffer(np.random.default_rng(0).bytes(300 * size), f"u{size}").tolist()
        x = np.array(sorted({each % 256**size for each in near}), f"u{size}").view(storage(dtype))
    stored = (x.view(f"u{size}") if dtype in FLOATS else x).tolist()
    given = od.Tensor(x, QUANTS[dtype][0]) if dtype in QUANTS else x
    return given, [read(each, dtype) for each in stored]


def options_of(source, target):
    if target in QUANTS:
        return [{"out_quant": QUANTS[target][1]}]
    if target not in INTEGERS:
        return [{}]
    if source in FLOATS or source in QUANTS:
        return [{"rounding": each} for each in ROUNDINGS]
    return [{"policy": each} for each in ("wrap", "saturate")]


@functools.cache
def results(source, target, **options):
    size = storage(target).itemsize
    bits = [write(each, target, **options) % 256**size for each in inputs_and_values(source)[1]]
    return np.array(bits, f"u{size}").view(storage(target))


def check_the_pair(run, target):
    x, _ = inputs_and_values(run.dtype)
    for options in options_of(run.dtype, target):
        print(f"{run.dtype} to {target} with {options}")
        assert_same(run(x, target, **options), results(run.dtype, target, **options))


@on_every_kernel("cast", "uint8", "int64", "float32", "float64", "qasymm8", device_dtypes=[])
def test_some_types_to_every_type(run):
    for target in TYPES:
        check_the_pair(run, target)


SOME_PAIRS = {"int64": ["int8", "bfloat16"], "float16": ["float32"], "qasymm8": ["float32"]}
SOME_PAIRS |= {"float32": ["uint8", "int32", "qasymm8"], "float64": ["float16", "int64"]}


@on_every_kernel("cast", *SOME_PAIRS)
def test_some_pairs_on_every_device(run):
    for target in SOME_PAIRS[run.dtype]:
        check_the_pair(run, target)


@pytest.mark.slow
@pytest.mark.parametrize("target", TYPES)
@on_every_kernel("cast")
def test_all_pairs(run, target):
    check_the_pair(run, target)
