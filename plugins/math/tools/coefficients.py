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
HALF_OCTAVE, EIGHTH_TURN = LN2 / 2 * mp.mpf("1.001"), mp.pi / 4 * mp.mpf("1.006")
# The largest s^2, where s = f / (2 + f) and 1 + f lies within a factor of sqrt(2) of 1.
LOG_SQUARE = ((SQRT2 - 1) / (SQRT2 + 1)) ** 2
# From here on erf rounds to 1.
ERF_END = {32: 4, 64: 6}


class Series(NamedTuple):
    """A polynomial for `function`, with so many terms at each width. `weight` turns its error into
    that of the caller's result."""

    name: str
    formula: str
    terms: dict[int, int]
    interval: tuple[Real, Real]
    function: Callable[[Real], Real]
    weight: Callable[[Real], Real]
    in_turn: int = 0
    """How many of the largest terms are added one by one, which rounds least."""
    below: int = 0
    """With so many terms after a 1 in a denominator, it is a quotient of two polynomials."""


def odd_series(name: str, terms: dict[int, int], end: Real, odd: Callable[[Real], Real]) -> Series:
    return Series(
        name,
        f"({name}(r) - r) / r^3 at x = r^2",
        terms,
        (0, end**2),
        lambda x: (odd(mp.sqrt(x)) / mp.sqrt(x) - 1) / x,
        lambda x: x * mp.sqrt(x) / odd(mp.sqrt(x)),
    )


def even_series(
    name: str, terms: dict[int, int], end: Real, even: Callable[[Real], Real]
) -> Series:
    return Series(
        name,
        f"({name}(r) - 1) / r^2 at x = r^2",
        terms,
        (0, end**2),
        lambda x: (even(mp.sqrt(x)) - 1) / x,
        lambda x: x,
    )


def tan_series(width: int, terms: int) -> list[Series]:
    """tan(r) = tan_above(r) / tan_below(r). The denominator is Pade's, and the other makes up for
    most of its error."""
    taylor = mp.taylor(mp.tan, 0, 4 * terms + 1)[1::2]
    powers = list(enumerate(mp.pade(taylor, terms, terms)[1]))

    def below(r: Real) -> Real:
        return mp.fsum(each * r ** (2 * power) for power, each in powers)

    return [
        odd_series("tan_above", {width: terms}, EIGHTH_TURN, lambda r: mp.tan(r) * below(r)),
        even_series("tan_below", {width: terms}, EIGHTH_TURN, below),
    ]


def erf_series(width: int, terms: int, below: int) -> Series:
    return Series(
        "erf",
        "(-log(1 - erf(x)) - 2 x / sqrt(pi)) / x^2",
        {width: terms},
        (0, ERF_END[width]),
        lambda x: (-mp.log(mp.erfc(x)) - 2 * x / mp.sqrt(mp.pi)) / x**2,
        lambda x: x**2 * mp.erfc(x) / mp.erf(x),
        below=below,
    )


def atanh_rest(square: Real) -> Real:
    return 2 * (mp.atanh(mp.sqrt(square)) / mp.sqrt(square) - 1) / square


SERIES = [
    Series(
        "exp",
        "(exp(x) - 1 - x) / x^2",
        {32: 5, 64: 10},
        (-HALF_OCTAVE, HALF_OCTAVE),
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 if x < 0 else x**2 / 2,  # a ULP is twice as large above 1
    ),
    Series(
        "exp2",
        "(2^x - 1) / x",
        {32: 6, 64: 11},
        (-0.5, 0.5),
        lambda x: mp.expm1(x * LN2) / x,
        lambda x: abs(x) / 2**x,
        in_turn=1,
    ),
    Series(
        "log",
        "(log(1 + x) - x) / x^2",
        {32: 8},
        (1 / SQRT2 - 1, SQRT2 - 1),
        lambda x: (mp.log1p(x) - x) / x**2,
        lambda x: x**2 / abs(mp.log1p(x)),
    ),
    Series(
        "log",
        "(2 atanh(s) - 2 s) / s^3 at x = s^2",
        {64: 7},
        (0, LOG_SQUARE),
        atanh_rest,
        lambda x: x / 2,
    ),
    Series(
        "atanh",
        "(2 atanh(s) - 2 s - 2 s^3 / 3) / s^5 at x = s^2",
        {32: 3, 64: 8},
        (0, LOG_SQUARE),
        lambda x: (atanh_rest(x) - mp.mpf(2) / 3) / x,
        lambda x: x**2 / 2,
    ),
    odd_series("sinh", {32: 2, 64: 5}, HALF_OCTAVE, mp.sinh),
    even_series("cosh", {32: 3, 64: 5}, HALF_OCTAVE, mp.cosh),
    erf_series(32, 7, 0),
    erf_series(64, 8, 7),
    odd_series("sin", {32: 3, 64: 6}, EIGHTH_TURN, mp.sin),
    even_series("cos", {32: 3, 64: 7}, EIGHTH_TURN, mp.cos),
    *tan_series(32, 2),
    *tan_series(64, 4),
    odd_series("asin", {32: 5, 64: 12}, mp.mpf(1) / 2, mp.asin),
    odd_series("atan", {32: 8, 64: 20}, mp.mpf(1), mp.atan)._replace(in_turn=2),
    Series(
        "inverse_cbrt", "1 / cbrt(x)", {32: 4, 64: 4}, (1, 2), lambda x: 1 / mp.cbrt(x), mp.cbrt
    ),
    Series(
        "cbrt",
        "((1 - x)^(-2/3) - 1) / x",
        {32: 2, 64: 5},
        (-0.001, 0.001),
        lambda x: (1 / mp.cbrt(1 - x) ** 2 - 1) / x,
        abs,
    ),
]


def fit(series: Series, terms: int) -> tuple[list[Real], list[Real], Real]:
    """The numerator and denominator with the least largest error, and that error, by Remez's
    exchange. The equations are linear if they weigh the error by the last denominator found."""
    low, high = series.interval
    angles = [mp.pi * (index + 0.5) / GRID for index in range(GRID)]
    grid = [low + (high - low) * (1 - mp.cos(angle)) / 2 for angle in angles]
    points = [(x, series.function(x), series.weight(x)) for x in grid]
    count, below = terms + series.below + 1, [1]
    chosen = [int(GRID * (index + 0.7) / count) for index in range(count)]
    while True:
        for _ in range(4 if series.below else 1):
            rows = [
                [x**power for power in range(terms)]
                + [-value * x ** (power + 1) for power in range(series.below)]
                + [(-1) ** turn * mp.polyval(below[::-1], x) / weight]
                for turn, (x, value, weight) in enumerate(points[at] for at in chosen)
            ]
            *found, level = mp.lu_solve(rows, [points[at][1] for at in chosen])
            above, below = found[:terms], [1, *found[terms:]]
        errors = [
            (mp.polyval(above[::-1], x) / mp.polyval(below[::-1], x) - value) * weight
            for x, value, weight in points
        ]
        sizes = [abs(error) for error in errors]
        if max(sizes) < abs(level) * 1.0001 + 1e-60:  # the function may be such a polynomial
            return above, below, max(sizes)
        runs = itertools.groupby(range(GRID), [error > 0 for error in errors].__getitem__)
        chosen = [max(run, key=sizes.__getitem__) for _, run in runs]
        while len(chosen) > count:
            chosen.pop(0 if sizes[chosen[0]] < sizes[chosen[-1]] else -1)


def rounded(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +mp.mpf(value)


def literal(value: Real, width: int) -> str:
    digits, exponent = float(rounded(value, PRECISION[width])).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}{'f' if width == 32 else ''}"


def parts(name: str, value: Real, *lengths: int) -> dict[str, Real]:
    """Numbers of so many bits that add up to the value. `name` has a word for each."""
    found: dict[str, Real] = {}
    for each, bits in zip(name.split(), lengths, strict=True):
        found[each] = rounded(value - mp.fsum(found.values()), bits)
    return found


def factors(value: Real, bits: int) -> tuple[Real, Real]:
    """Two numbers of so many bits whose exact product is near the value."""
    ones = (1 + mp.ldexp(step**2, 1 - bits) for step in range(1000))
    pairs = ((rounded(value / each, bits), each) for each in ones)
    return min(pairs, key=lambda pair: abs(pair[0] * pair[1] - value))


def constants(width: int) -> dict[str, Real]:
    full = PRECISION[width]
    short = full - {32: 9, 64: 12}[width]  # its product with an exponent is exact
    right_angle, factor = factors(mp.pi / 2, full)
    return {
        "LOG2_E": 1 / LN2,
        "LOG10_E": 1 / mp.log(10),
        "LN2": LN2,
        **parts("LN2_HIGH LN2_LOW", LN2, short, full),
        **parts("LOG10_2_HIGH LOG10_2_LOW", mp.log10(2), full, full),
        **parts("TWO_THIRDS TWO_THIRDS_LOW", mp.mpf(2) / 3, full, full),
        "SQRT_HALF": 1 / SQRT2,
        "THIRD_OCTAVE_EVEN": mp.cosh(LN2 / 3) - 1,
        "THIRD_OCTAVE_ODD": mp.sinh(LN2 / 3),
        "ERF_SLOPE_LESS_1": 2 / mp.sqrt(mp.pi) - 1,
        "ERF_END": ERF_END[width],
        "TWO_OVER_PI": 2 / mp.pi,
        **parts("HALF_PI_1 HALF_PI_2 HALF_PI_3", mp.pi / 2, full, full, full),
        "NEAR_ANGLE": {32: 10**5, 64: 10**12}[width],
        "RIGHT_ANGLE": right_angle,
        "RIGHT_ANGLE_FACTOR": factor,
    }


def horner(terms: list[str], step: str = "x") -> str:
    return f"od_fma({step}, {horner(terms[1:], step)}, {terms[0]})" if terms[1:] else terms[0]


def estrin(terms: list[str]) -> str:
    if len(terms) < 3:
        return horner(terms)
    half = 1 << (len(terms) - 1).bit_length() - 1
    return horner([estrin(terms[:half]), estrin(terms[half:])], f"x{half}")


def expression(terms: list[str]) -> str:
    """In Horner's rule each step waits for the one before. Longer sums ran faster as two such
    chains, the even terms and the odd, and the longest as Estrin's tree. x4 stands for x^4."""
    if len(terms) < 6:
        return horner(terms)
    if len(terms) < 13:
        return horner([horner(terms[::2], "x2"), horner(terms[1::2], "x2")])
    return estrin(terms)


def function_lines(series: Series, width: int) -> Iterator[str]:
    *polynomials, error = fit(series, series.terms[width])
    terms, below = ([literal(each, width) for each in part] for part in polynomials)
    total = horner([*terms[: series.in_turn], expression(terms[series.in_turn :])])
    total = f"od_div({total}, {expression(below)})" if series.below else total
    low, high = map(float, series.interval)
    yield f"/* {series.formula}, on [{low:.4g}, {high:.4g}]. Error: {float(error):.1e}. */"
    yield f"OD_INLINE od_vec OD_NAME(od_{series.name}_series)(od_vec x) {{"
    for power, square in itertools.pairwise(["x", "x2", "x4", "x8", "x16"]):
        if f"({square}," in total:
            yield f"  const od_vec {square} = {power} * {power};"
    yield from [f"  return {total};", "}", ""]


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
