"""Derives the polynomials and constants behind <opdock/math.h>, and prints them as a header.

python plugins/math/tools/coefficients.py | clang-format --assume-filename=coefficients.h \\
    > backends/_opdock_backends/include/opdock/math/coefficients.h
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

import mpmath  # type: ignore[import-untyped]

mp = mpmath.mp.clone()
mp.prec = 256

Real: TypeAlias = Any
PRECISION = {32: 24, 64: 53}
GRID = 400

LN2, SQRT2 = mp.log(2), mp.sqrt(2)
# A reduction picks its multiple from a rounded product, so it may overshoot a little.
MARGIN = mp.mpf("1.002")
# Where tanh changes its formula: both polynomials then need the same number of terms.
TANH_SPLIT = mp.mpf(13) / 16
# power takes the logarithm of m / c, which lies between 1 / POWER_SPLIT and POWER_SPLIT.
POWER_SPLIT = mp.root(2, 4)
POWER_SQUARE = (2 * (POWER_SPLIT - 1) / (POWER_SPLIT + 1) * MARGIN) ** 2


class Series(NamedTuple):
    """A polynomial for `function`. `weight` turns its error into that of the caller's result."""

    name: str
    formula: str
    terms: dict[int, int]
    interval: tuple[Real, Real]
    function: Callable[[Real], Real]
    weight: Callable[[Real], Real]


def exp_series(name: str, terms: dict[int, int]) -> Series:
    return Series(
        name,
        "(exp(x) - 1 - x) / x^2",
        terms,
        (-LN2 / 2 * MARGIN, LN2 / 2 * MARGIN),
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 if x < 0 else x**2 / 2,  # a ULP is twice as large above 1
    )


def odd_series(name: str, terms: dict[int, int], end: Real, odd: Callable[[Real], Real]) -> Series:
    return Series(
        name,
        f"({name}(r) - r) / r^3 at x = r^2",
        terms,
        (0, end**2),
        lambda x: (odd(mp.sqrt(x)) / mp.sqrt(x) - 1) / x,
        lambda x: x * mp.sqrt(x) / odd(mp.sqrt(x)),
    )


def atanh_rest(square: Real) -> Real:
    return (2 * mp.atanh(mp.sqrt(square) / 2) / mp.sqrt(square) - 1) / square


SERIES = [
    exp_series("exp", {32: 4, 64: 10}),
    exp_series("fine_exp", {32: 5, 64: 10}),
    Series(
        "exp2",
        "(2^x - 1) / x",
        {32: 5, 64: 11},
        (-0.5, 0.5),
        lambda x: mp.expm1(x * LN2) / x,
        lambda x: abs(x) / 2**x,
    ),
    Series(
        "log",
        "(log(1 + x) - x) / x^2",
        {32: 8, 64: 20},
        (1 / SQRT2 - 1, SQRT2 - 1),
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / abs(mp.log1p(x)),
    ),
    odd_series("tanh", {32: 5, 64: 13}, TANH_SPLIT, mp.tanh),
    Series(
        "quotient",
        "-2 / (1 + x)",
        {32: 5, 64: 12},
        (0, mp.exp(-2 * TANH_SPLIT)),
        lambda x: -2 / (1 + x),
        lambda x: x,
    ),
    odd_series("sin", {32: 3, 64: 6}, mp.pi / 4 * MARGIN, mp.sin),
    Series(
        "cos",
        "(cos(r) - 1) / r^2 at x = r^2",
        {32: 3, 64: 7},
        (0, (mp.pi / 4 * MARGIN) ** 2),
        lambda x: (mp.cos(mp.sqrt(x)) - 1) / x,
        lambda x: x,
    ),
    Series(
        "reciprocal",
        "1 / x",
        {32: 5},
        (1 + 1 / POWER_SPLIT, SQRT2 * (1 + POWER_SPLIT)),
        lambda x: 1 / x,
        lambda x: x,
    ),
    Series(
        "atanh",
        "(2 atanh(s / 2) - s) / s^3 at x = s^2",
        {32: 3},
        (0, POWER_SQUARE),
        atanh_rest,
        lambda x: x,
    ),
    Series(
        "atanh",
        "(2 atanh(s / 2) - s - s^3 / 12) / s^5 at x = s^2",
        {64: 6},
        (0, POWER_SQUARE),
        lambda x: (atanh_rest(x) - mp.mpf(1) / 12) / x,
        lambda x: x**2,
    ),
]


def fit(series: Series, terms: int) -> tuple[list[Real], Real]:
    """The coefficients with the least largest error, and that error, by Remez's exchange."""
    low, high = series.interval
    angles = [mp.pi * (index + 0.5) / GRID for index in range(GRID)]
    grid = [low + (high - low) * (1 - mp.cos(angle)) / 2 for angle in angles]
    points = [(x, series.function(x), series.weight(x)) for x in grid]
    chosen = [int(GRID * (index + 0.7) / (terms + 1)) for index in range(terms + 1)]
    while True:
        rows = [
            [*(points[at][0] ** power for power in range(terms)), (-1) ** turn / points[at][2]]
            for turn, at in enumerate(chosen)
        ]
        *coefficients, level = mp.lu_solve(rows, [points[at][1] for at in chosen])
        errors = [
            (mp.fsum(each * x**power for power, each in enumerate(coefficients)) - value) * weight
            for x, value, weight in points
        ]
        sizes = [abs(error) for error in errors]
        if max(sizes) < abs(level) * 1.0001:
            return coefficients, max(sizes)
        runs = itertools.groupby(range(GRID), [error > 0 for error in errors].__getitem__)
        chosen = [max(run, key=sizes.__getitem__) for _, run in runs]
        while len(chosen) > terms + 1:
            chosen.pop(0 if sizes[chosen[0]] < sizes[chosen[-1]] else -1)


def rounded(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +mp.mpf(value)


def literal(value: Real, width: int) -> str:
    digits, exponent = float(rounded(value, PRECISION[width])).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}{'f' if width == 32 else ''}"


def constants(width: int) -> dict[str, Real]:
    precision = PRECISION[width]
    # A leading part is short enough that its product with the multiple is exact.
    ln2_high = rounded(LN2, precision - {32: 9, 64: 12}[width])
    multiple_bits = {32: 12, 64: 20}[width]
    first = rounded(mp.pi / 2, precision - multiple_bits)
    # This part ends where an angle below 1 does, so subtracting it is exact too.
    second = mp.nint((mp.pi / 2 - first) * 2**precision) / 2**precision
    third = rounded(mp.pi / 2 - first - second, precision - multiple_bits)
    return {
        "LOG2_E": 1 / LN2,
        "LN2": LN2,
        "LN2_HIGH": ln2_high,
        "LN2_LOW": LN2 - ln2_high,
        "SQRT2": SQRT2,
        "SQRT2_LOG_ERROR": mp.log(rounded(SQRT2, precision) / SQRT2),
        "POWER_SPLIT": POWER_SPLIT,
        "TANH_SPLIT": TANH_SPLIT,
        "TWO_OVER_PI": 2 / mp.pi,
        "HALF_PI_1": first,
        "HALF_PI_2": second,
        "HALF_PI_3": third,
        "HALF_PI_4": mp.pi / 2 - first - second - third,
        "NEAR_ANGLE": 1.5 * 2**multiple_bits,
    }


def function_lines(series: Series, width: int) -> Iterator[str]:
    """Terms go in pairs where that shortens the chain of operations that wait for one another."""
    coefficients, error = fit(series, series.terms[width])
    terms = [literal(each, width) for each in coefficients]
    step = "x"
    low, high = map(float, series.interval)
    yield f"/* {series.formula}, on [{low:.4g}, {high:.4g}]. Error: {float(error):.1e}. */"
    yield f"OD_INLINE od_vec OD_NAME(od_{series.name}_series)(od_vec x) {{"
    if len(terms) > 3:
        yield "  const od_vec square = x * x;"
        step = "square"
        pairs = [terms[index : index + 2] for index in range(0, len(terms), 2)]
        terms = [f"(x * {pair[1]} + {pair[0]})" if pair[1:] else pair[0] for pair in pairs]
    lines = [f"  od_vec sum = {step} * {terms[-1]} + {terms[-2]};"]
    lines += [f"  sum = {step} * sum + {term};" for term in reversed(terms[:-2])]
    yield from (line.replace("+ -", "- ") for line in lines)
    yield from ["  return sum;", "}", ""]


def limb_lines() -> Iterator[str]:
    count = 20  # as far as the largest float64 reaches
    with mp.workprec(64 * count + 64):
        limbs = [int(mp.ldexp(2 / mp.pi, 64 * index)) % 2**64 for index in range(count)]
        yield f"#define OD_QUARTER_PI_LIMB {int(mp.nint(mp.ldexp(mp.pi, 62))):#x}"
    yield "/* The binary point follows the first limb. */"
    yield "#define OD_TWO_OVER_PI_LIMBS " + ", ".join(f"{limb:#018x}" for limb in limbs)


def header_lines() -> Iterator[str]:
    yield "/* Written by plugins/math/tools/coefficients.py. Part of math.h."
    yield " *"
    yield " * An error is the polynomial's share in that of its caller, before any rounding. */"
    yield ""
    for (name, single), double in zip(constants(32).items(), constants(64).values(), strict=True):
        yield f"#define OD_{name} OD_PER_WIDTH({literal(single, 32)}, {literal(double, 64)})"
    yield from [*limb_lines(), ""]
    for width, directive in [(32, "#if OD_VALUE_BITS == 32"), (64, "#else")]:
        yield from [directive, ""]
        for series in SERIES:
            if width in series.terms:
                yield from function_lines(series, width)
    yield "#endif"


if __name__ == "__main__":
    print("\n".join(header_lines()))
