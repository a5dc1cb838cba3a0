"""The minmax operators, their rules, their references and how their parts merge."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from opdock import ValidationError, Window
from opdock.plugin import (
    ALL_FLOATS,
    INTEGERS,
    Array,
    Attribute,
    Call,
    Merged,
    Operator,
    Sample,
    Values,
)

Limits = tuple[int | None, int | None]

TYPES = ("bool", *INTEGERS, *ALL_FLOATS)

_BLOCK = 1 << 16


class Extremes(NamedTuple):
    """NumPy scalars of the input's type."""

    min: Any
    max: Any


@attrs.frozen(eq=False)
class Locations:
    """Counts are true whatever the limit. Locations are int64 of shape (n, x.ndim), row-major."""

    min: Any
    max: Any
    min_count: int = attrs.field(converter=int)
    max_count: int = attrs.field(converter=int)
    min_locations: Array
    max_locations: Array


def as_limits(limit: Any) -> Limits:
    pair = tuple(limit) if isinstance(limit, tuple | list) else (limit, limit)
    given = [each for each in pair if each is not None]
    whole = all(isinstance(each, int | np.integer) and not isinstance(each, bool) for each in given)
    if len(pair) != 2 or not whole or any(each < 0 for each in given):
        raise ValueError(
            f"expected None, a count of 0 or more, or a pair of those for the minima and the "
            f"maxima, but got {limit!r}."
        )
    low, high = (None if each is None else min(operator.index(each), 2**62) for each in pair)
    return low, high


def refusal(call: Call) -> str | None:
    if call["x"].size == 0:
        return f"x is empty (shape {call['x'].shape}), so it has no minimum or maximum."
    return None


def extremes(x: Array, nan: str) -> Extremes:
    if x.dtype.name not in ALL_FLOATS:
        return Extremes(x.min(), x.max())
    real = x.dtype.type
    numbers = x[~np.isnan(x)]
    if not numbers.size or (numbers.size < x.size and nan == "propagate"):
        return Extremes(real(np.nan), real(np.nan))
    # NumPy returns either zero, so the sign is settled here.
    low, high, negative = real(numbers.min()), real(numbers.max()), np.signbit(numbers)
    return Extremes(
        low or real(-0.0 if negative.any() else 0.0), high or real(-0.0 if negative.all() else 0.0)
    )


def _matches(values: Array, extreme: Any, nan: str) -> Array:
    found: Array = (
        np.isnan(values) if np.isnan(extreme) and nan == "propagate" else values == extreme
    )
    return found


def _locate(x: Array, extreme: Any, nan: str, limit: int | None) -> tuple[int, Array]:
    """A block at a time, so that memory follows the limit."""
    count, kept = 0, [np.empty(0, np.int64)]
    for start in range(0, x.size, _BLOCK):
        places = start + np.flatnonzero(_matches(x.flat[start : start + _BLOCK], extreme, nan))
        kept.append(places if limit is None else places[: max(limit - count, 0)].copy())
        count += len(places)
    flat = np.concatenate(kept)
    axes = np.unravel_index(flat, x.shape or 1)
    return count, np.stack(axes, axis=1, dtype=np.int64)[:, : x.ndim]


def locations(x: Array, nan: str, limit: Limits | None) -> Locations:
    values, (min_limit, max_limit) = extremes(x, nan), limit or (None, None)
    min_count, minima = _locate(x, values.min, nan, min_limit)
    max_count, maxima = _locate(x, values.max, nan, max_limit)
    return Locations(*values, min_count, max_count, minima, maxima)


def _merge_extremes(call: Call, parts: Sequence[Any]) -> Extremes:
    x, located = call["x"], call.op == MINMAX_LOCATION.name
    for part in parts:
        # By their members: another process may have the plugin, and these classes, from elsewhere.
        value, places = getattr(part, "min", None), getattr(part, "min_locations", None)
        typed = isinstance(value, np.generic) and value.dtype == x.storage
        if not typed or (located and getattr(places, "shape", ())[1:] != (x.ndim,)):
            raise ValidationError(
                f"merge takes a list of this plan's results, for {x}, but one is {part!r:.200}."
            )
    values = [value for part in parts for value in (part.min, part.max)]
    return extremes(np.array(values), call["nan"])


def _merge_locations(call: Call, parts: Sequence[Locations]) -> Locations:
    values, counts, places = _merge_extremes(call, parts), [], []
    for side, value, limit in zip(
        ("min", "max"), values, call["limit"] or (None, None), strict=True
    ):
        tied = [part for part in parts if _matches(getattr(part, side), value, call["nan"])]
        counts.append(sum(getattr(part, f"{side}_count") for part in tied))
        none = np.empty((0, call["x"].ndim), np.int64)
        found = np.concatenate([none, *(getattr(part, f"{side}_locations") for part in tied)])
        places.append(found[np.lexsort(found.T[::-1])[:limit]] if found.size else found)
    return Locations(*values, counts[0], counts[1], *places)


def _shift_locations(part: Locations, window: Window) -> Locations:
    start = np.array(window.start, np.int64)
    return attrs.evolve(
        part, min_locations=part.min_locations + start, max_locations=part.max_locations + start
    )


def _extreme_samples(dtype: str, shape: tuple[int, ...]) -> Iterator[Sample]:
    yield Sample(Values(shape))
    yield Sample(Values(shape, between=(1, 100)))
    if dtype in ALL_FLOATS:
        yield Sample(Values(shape), nan="omit")


def _location_samples(dtype: str, shape: tuple[int, ...]) -> Iterator[Sample]:
    yield from _extreme_samples(dtype, shape)
    yield Sample(Values(shape, between=(0, 2)), limit=(3, None))


NAN = Attribute("nan", "propagate", choices=["propagate", "omit"])

MINMAX = Operator(
    "minmax",
    inputs=["x"],
    dtypes=TYPES,
    attributes=[NAN],
    reference=extremes,
    result=Extremes,
    law=Merged(_merge_extremes),
    samples=_extreme_samples,
    doc="""(min, max) of all elements, as NumPy scalars on the host. -0 is less than +0.

    With nan="propagate" any NaN makes both NaN. "omit" ignores NaNs, unless nothing else is there.
    """,
)

MINMAX_LOCATION = Operator(
    "minmax_location",
    inputs=["x"],
    dtypes=TYPES,
    attributes=[NAN, Attribute("limit", None, convert=as_limits)],
    reference=locations,
    result=Locations,
    law=Merged(_merge_locations, shift=_shift_locations),
    samples=_location_samples,
    doc="""The minimum and the maximum, how often each occurs, and where.

    Returns .min, .max, .min_count, .max_count, .min_locations and .max_locations, on the host.
    Locations are int64 of shape (n, x.ndim), in row-major order; both zeros count as equal.
    `limit` keeps the first so many, or is a pair: (0, None) locates only the maxima.
    With nan="propagate" any NaN makes both values NaN, and the NaNs are what is located.
    """,
)
