"""The speed targets, and whether a run meets them."""

import statistics
from collections.abc import Callable
from typing import Any

import attrs

Record = dict[str, Any]

SMALL, LARGE = 1 << 10, 1 << 18


def fastest(case: Record, library: str, aside: str = "") -> float | None:
    """The seconds of a library's best idiom."""
    runs = (run for run in case["runs"] if (run["library"], run["aside"]) == (library, aside))
    return min((run["seconds"] for run in runs), default=None)


def against_numpy(case: Record, aside: str = "") -> float:
    numpy, own = fastest(case, "NumPy"), fastest(case, "opdock", aside)
    assert numpy and own
    return numpy / own


def is_small_call(case: Record) -> bool:
    return bool(case["size"] <= SMALL and case["out"] and "elementwise" in case["tags"])


def _large(*tags: str) -> Callable[[Record], bool]:
    return lambda case: case["size"] >= LARGE and (not tags or bool({*tags} & {*case["tags"]}))


@attrs.frozen
class Target:
    name: str
    at_least: float
    covers: Callable[[Record], bool]
    ratio: Callable[[Record], float] = lambda case: case["ratio"]
    of_the_mean: bool = False
    """Otherwise it holds for each case."""


CPU = [
    Target("256K and up: every case", 0.95, _large()),
    Target("256K and up: geometric mean", 1.3, _large(), of_the_mean=True),
    Target("256K and up: all locations, float32", 4, _large("locations float32")),
    Target("256K and up: scatter of rows", 2, _large("scatter rows")),
    Target("1K: plan.run to NumPy", 1, is_small_call, lambda case: against_numpy(case, "plan.run")),
    Target("1K: od.ops to NumPy", 0.67, is_small_call, against_numpy),
]
GPU = [
    Target("elementwise, minmax float32", 0.95, _large("elementwise", "minmax float32")),
    Target("saturating sub uint8", 1.8, _large("saturating uint8")),
    Target("minmax uint8", 2, _large("minmax uint8")),
    Target("all locations, float32", 4, _large("locations float32")),
    Target("scatter add float32", 1.5, _large("scatter add uniform")),
    Target("scatter update", 5, _large("scatter update uniform")),
    Target("scatter of rows", 1, _large("scatter rows")),
]


@attrs.frozen
class Outcome:
    target: Target
    cases: int
    ratio: float | None
    """The worst case's, or the mean."""
    short: list[tuple[Record, float | None]]
    """The cases that miss it, worst first. One that failed has no ratio."""

    @property
    def verdict(self) -> str:
        if not self.cases:
            return "not run"
        return "missed" if self.short or (self.ratio or 0) < self.target.at_least else "met"


def _judge(target: Target, cases: list[Record]) -> Outcome:
    covered = list(filter(target.covers, cases))
    timed = [(case, target.ratio(case)) for case in covered if "error" not in case]
    timed.sort(key=lambda pair: pair[1])
    short: list[tuple[Record, float | None]] = [(each, None) for each in covered if "error" in each]
    ratios = [ratio for _, ratio in timed]
    if target.of_the_mean:
        mean = statistics.geometric_mean(ratios) if ratios else None
        return Outcome(target, len(covered), mean, short)
    short += [pair for pair in timed if pair[1] < target.at_least]
    return Outcome(target, len(covered), min(ratios, default=None), short)


def judge(run: Record) -> list[Outcome]:
    return [_judge(target, run["cases"]) for target in (GPU if run["on_device"] else CPU)]
