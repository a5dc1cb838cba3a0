"""What a compiled pass needs to know to compute integers in a narrower type."""

from typing import Any

from opdock.plugin import Call, Range


def _span(*numbers: int) -> Range:
    return min(numbers), max(numbers)


def _sum(call: Call, a: Range, b: Range) -> Range:
    return a[0] + b[0], a[1] + b[1]


def _product(call: Call, a: Range, b: Range) -> Range:
    return _span(*(x * y for x in a for y in b))


def _quotient(call: Call, a: Range, b: Range) -> Range | None:
    """A divisor of 0 gives 0, and the next one is 1."""
    return _span(0, *(x // max(y, 1) for x in a for y in b)) if b[0] >= 0 else None


def _remainder(call: Call, a: Range, b: Range) -> Range | None:
    return (0, max(b[1] - 1, 0)) if b[0] >= 0 else None


def _least(call: Call, a: Range, b: Range) -> Range:
    return min(a[0], b[0]), min(a[1], b[1])


def _most(call: Call, a: Range, b: Range) -> Range:
    return max(a[0], b[0]), max(a[1], b[1])


def _as_many(call: Call, bits: int, *ranges: Range) -> int | None:
    return None if call.attributes.get("policy") == "saturate" else bits


NARROWING: dict[str, dict[str, Any]] = {
    "add": {"bounds": _sum, "low_bits": _as_many},
    "mul": {"bounds": _product, "low_bits": _as_many},
    "neg": {"bounds": lambda call, x: (-x[1], -x[0]), "low_bits": _as_many},
    "abs": {"bounds": lambda call, x: (0, max(map(abs, x)))},
    "floor_divide": {"bounds": _quotient},
    "remainder": {"bounds": _remainder},
    "minimum": {"bounds": _least},
    "maximum": {"bounds": _most},
    "clip": {"bounds": lambda call, x, low, high: _least(call, _most(call, x, low), high)},
}
