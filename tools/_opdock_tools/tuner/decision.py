"""Whether any value is better than the default."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

import attrs

from ..timing import Timing

Measure: TypeAlias = Callable[[Sequence[int]], Mapping[int, Timing]]
"""Times these values afresh, in interleaved rounds."""

# A few steady rounds can show next to no noise, though another process would differ by this much.
_MIN_GAIN = 0.03
_DEVIATIONS = 2


@attrs.frozen
class Improvement:
    value: int
    speedup: float


def _beats(timing: Timing, default: Timing) -> bool:
    noise = _DEVIATIONS * math.hypot(timing.noise, default.noise)
    return default.median - timing.median > max(noise, _MIN_GAIN * default.median)


def decide(measure: Measure, default: int, candidates: Iterable[int]) -> Improvement | None:
    """The best of many looks better than it is, so a winner must win a second measurement too."""
    contenders = sorted(set(candidates) - {default})
    for _ in ("search", "confirmation"):
        if not contenders:
            return None
        timings = measure([default, *contenders])
        contenders = [value for value in contenders if _beats(timings[value], timings[default])]
    if not contenders:
        return None
    best = min(contenders, key=lambda value: timings[value].median)
    return Improvement(best, timings[default].median / timings[best].median)
