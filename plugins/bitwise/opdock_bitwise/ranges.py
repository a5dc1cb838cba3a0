"""What a compiled pass needs to know to compute integers in a narrower type."""

from typing import Any

from opdock.plugin import Call, Range

_MAX_COUNT = 63


def _within_bits(call: Call, a: Range, b: Range) -> Range:
    """No bit is set above the operands' highest, but for the sign."""
    bits = max((~each if each < 0 else each).bit_length() for each in (*a, *b))
    return -(1 << bits) if min(*a, *b) < 0 else 0, (1 << bits) - 1


def _masked(call: Call, a: Range, b: Range) -> Range:
    masks = [high for low, high in (a, b) if low >= 0]
    return (0, min(masks)) if masks else _within_bits(call, a, b)


def _is_count(count: Range) -> bool:
    return 0 <= count[0] <= count[1] <= _MAX_COUNT


def _left(call: Call, a: Range, count: Range) -> Range | None:
    ends = [x << n for x in a for n in count] if _is_count(count) else []
    return (min(ends), max(ends)) if ends else None


def _right(call: Call, a: Range, count: Range) -> Range | None:
    ends = [x >> min(n, _MAX_COUNT + 1) for x in a for n in count] if count[0] >= 0 else []
    return (min(ends), max(ends)) if ends else None


def _as_many(call: Call, bits: int, *ranges: Range) -> int:
    return bits


# Eight bits hold all of such a count.
def _for_left(call: Call, bits: int, a: Range, count: Range) -> int | None:
    return max(bits, 8) if _is_count(count) else None


def _for_right(call: Call, bits: int, a: Range, count: Range) -> int | None:
    return max(bits + count[1], 8) if _is_count(count) else None


NARROWING: dict[str, dict[str, Any]] = {
    "bitwise_and": {"bounds": _masked, "low_bits": _as_many},
    "bitwise_or": {"bounds": _within_bits, "low_bits": _as_many},
    "bitwise_xor": {"bounds": _within_bits, "low_bits": _as_many},
    "bitwise_not": {"bounds": lambda call, x: (~x[1], ~x[0]), "low_bits": _as_many},
    "shift_left": {"bounds": _left, "low_bits": _for_left},
    "shift_right": {"bounds": _right, "low_bits": _for_right},
}
