"""The speed targets, and whether a run meets them."""

import functools
import math
import statistics
from collections.abc import Callable
from typing import Any

import attrs

Record = dict[str, Any]

SMALL, LARGE, MILLION, HUGE = 1 << 10, 1 << 18, 1 << 20, 1 << 24


def fastest(case: Record, library: str, aside: str = "") -> float | None:
    """The seconds of a library's best idiom."""
    runs = (run for run in case["runs"] if (run["library"], run["aside"]) == (library, aside))
    return min((run["seconds"] for run in runs), default=None)


def against_numpy(case: Record, aside: str = "") -> float:
    numpy = fastest(case, "NumPy") or fastest(case, "NumPy", "undecorated")
    own = fastest(case, "opdock", aside)
    assert numpy and own
    return numpy / own


def is_small_call(case: Record) -> bool:
    return bool(case["size"] <= SMALL and case["out"] and "elementwise" in case["tags"])


def _from(size: int, *tags: str) -> Callable[[Record], bool]:
    return lambda case: case["size"] >= size and (not tags or bool({*tags} & {*case["tags"]}))


def _at(size: int, tag: str) -> Callable[[Record], bool]:
    return lambda case: case["size"] == size and tag in case["tags"]


def _large(*tags: str) -> Callable[[Record], bool]:
    return _from(LARGE, *tags)


def _against(*libraries: str, aside: str = "") -> Callable[[Record], float]:
    def ratio(case: Record) -> float:
        peers = filter(None, (fastest(case, library, aside) for library in libraries))
        own = fastest(case, "opdock", aside)
        assert own
        return min(peers, default=math.nan) / own

    return ratio


def host_seconds(case: Record, library: str) -> float | None:
    runs = (run for run in case["runs"] if run["library"] == library)
    return min((run["host_seconds"] for run in runs if "host_seconds" in run), default=None)


def _has_host_times(case: Record) -> bool:
    return "runs" in case and bool(host_seconds(case, "torch.compile"))


def _on_the_host(case: Record) -> float:
    peer, own = host_seconds(case, "torch.compile"), host_seconds(case, "opdock")
    assert peer and own
    return peer / own


@attrs.frozen
class Target:
    name: str
    at_least: float
    covers: Callable[[Record], bool]
    ratio: Callable[[Record], float] = lambda case: case["ratio"]
    of_the_mean: bool = False
    """Otherwise it holds for each case."""
    group: str = "base"
    threads: range = range(1 << 16)
    """The runs that it is for."""


def _of(group: str, *targets: Target) -> list[Target]:
    return [attrs.evolve(target, group=group) for target in targets]


_TYPES = "256K and up: casts, comparisons and where"
_REDUCTIONS = ("float sum", "other reduction")
_WORST_SUM = "sum of the worst data: at most 15 times the usual"
_FEW, _MANY = range(16), range(16, 1 << 16)
_MEAN = functools.partial(Target, of_the_mean=True)

CPU = [
    *_of(
        "functions",
        _MEAN("16M: whole functions, geometric mean", 1.5, _at(HUGE, "whole")),
        _MEAN("1M: whole functions, geometric mean", 1.2, _at(MILLION, "whole")),
        Target("every whole function", 0.7, _large("whole")),
        _MEAN("16M: whole functions to NumPy", 7, _at(HUGE, "whole"), against_numpy),
        _MEAN("1M: whole functions to NumPy", 5, _at(MILLION, "whole"), against_numpy),
        Target("every whole function to NumPy", 1, _large("whole"), against_numpy),
    ),
    *_of(
        "libraries",
        _MEAN("2M: library functions, geometric mean", 2, _large("library")),
        Target("2M: every library function", 0.8, _large("library")),
    ),
    *_of(
        "jobs",
        _MEAN("16M: chains, geometric mean", 1.15, _at(HUGE, "chain")),
        Target("16M: every chain", 0.85, _at(HUGE, "chain"), threads=_FEW),
        _MEAN("1M: chains, geometric mean", 0.95, _at(MILLION, "chain"), threads=_FEW),
        _MEAN("1M: chains, geometric mean", 1.15, _at(MILLION, "chain"), threads=_MANY),
        Target("1M: every chain", 0.6, _at(MILLION, "chain"), threads=_FEW),
        _MEAN("16M: chains to NumPy", 8, _at(HUGE, "chain"), against_numpy),
        _MEAN("1M: chains to NumPy", 8, _at(MILLION, "chain"), against_numpy),
        _MEAN("16M: the examples and the demo, geometric mean", 1, _from(HUGE, "example", "demo")),
        Target(
            "16M: the demo to OpenCV and PyTorch",
            2,
            _at(HUGE, "demo"),
            _against("OpenCV", "PyTorch"),
        ),
    ),
    Target("256K and up: every case", 0.9, _large()),
    _MEAN("256K and up: geometric mean", 1.3, _large()),
    Target("256K and up: all locations, float32", 4, _large("locations float32")),
    Target("256K and up: scatter of rows", 2, _large("scatter rows")),
    Target("1K: plan.run to NumPy", 1, is_small_call, lambda case: against_numpy(case, "plan.run")),
    Target("1K: od.ops to NumPy", 0.67, is_small_call, against_numpy),
    *_of(
        "types",
        _MEAN(f"{_TYPES}, geometric mean", 1.2, _large()),
        Target(f"{_TYPES}, every case", 0.9, _large()),
    ),
    *_of(
        "calls",
        Target("1K, a new scalar: at most 1.5 times NumPy", 1 / 1.5, _from(0, "new scalar")),
        Target("1K, a new length: no slower than the release", 0.95, _from(0, "new length")),
    ),
    *_of(
        "arithmetic",
        _MEAN("256K and up: arithmetic, geometric mean", 1.2, _large("arithmetic")),
        Target("256K and up: arithmetic, every case", 0.9, _large("arithmetic")),
        Target(
            "256K and up: floor_divide and remainder to NumPy",
            1,
            _large("division with remainder"),
            _against("NumPy"),
        ),
    ),
    *_of(
        "math",
        _MEAN("256K and up: math in float32, geometric mean", 1.2, _large("math float32")),
        _MEAN("256K and up: math in float64, geometric mean", 1.2, _large("math float64")),
        Target("256K and up: math, every case", 0.8, _large()),
    ),
    *_of(
        "reductions",
        _MEAN("16M: reductions, geometric mean", 1.3, _from(HUGE, *_REDUCTIONS)),
        Target("16M: every float sum", 0.7, _from(HUGE, "float sum")),
        Target("16M: every other reduction", 0.9, _from(HUGE, "other reduction")),
        Target("16M: gather of rows and elements", 1, _from(HUGE, "gather")),
        Target(_WORST_SUM, 1 / 15, _large("worst sum")),
    ),
]
GPU = [
    *_of(
        "jobs",
        _MEAN("chains, geometric mean", 0.95, _large("chain")),
        _MEAN("the examples, geometric mean", 1, _large("example")),
        Target("every chain and example", 0.75, _large("chain", "example")),
        _MEAN("the host's time for a job, to torch.compile", 1, _has_host_times, _on_the_host),
    ),
    *_of(
        "functions",
        _MEAN("whole functions, geometric mean", 1, _large("whole")),
        Target("every whole function", 0.75, _large("whole")),
        _MEAN("the host's time for a function, to torch.compile", 1, _has_host_times, _on_the_host),
    ),
    Target("minmax", 0.95, _large("minmax float32", "minmax float16", "minmax int16")),
    Target(
        "integer histograms", 0.95, _large("scatter histogram uniform", "scatter histogram skewed")
    ),
    Target("elementwise", 0.95, _large("elementwise")),
    Target("saturating sub uint8", 1.8, _large("saturating uint8")),
    Target("minmax uint8", 2, _large("minmax uint8")),
    Target("all locations, float32", 4, _large("locations float32")),
    Target("scatter add float32", 1.5, _large("scatter add uniform")),
    Target("scatter update", 5, _large("scatter update uniform")),
    Target("scatter of rows", 1, _large("scatter rows")),
    Target("math, float32", 0.9, _large("math float32"), group="math"),
    *_of(
        "reductions",
        Target("every reduction", 0.85, _from(HUGE, *_REDUCTIONS)),
        Target("gather of rows and elements", 1, _from(HUGE, "gather")),
        Target(_WORST_SUM, 1 / 15, _large("worst sum")),
    ),
]
# Equal code does not measure as exactly 1.
RELEASE = [
    *_of(
        "jobs",
        _MEAN("16M: chains, geometric mean", 1, _at(HUGE, "chain")),
        _MEAN("1M: chains, geometric mean", 1, _at(MILLION, "chain")),
    ),
    _MEAN("no slower than the release: geometric mean", 0.99, _from(0)),
    Target("no slower than the release: every case", 0.95, _from(0)),
    Target(
        "no slower than the release: plan.run",
        0.95,
        is_small_call,
        _against("release", aside="plan.run"),
    ),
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
    of_group = (case for case in cases if case.get("group", "base") == target.group)
    covered = list(filter(target.covers, of_group))
    timed = [(case, target.ratio(case)) for case in covered if "error" not in case]
    timed.sort(key=lambda pair: pair[1])
    short: list[tuple[Record, float | None]] = [(each, None) for each in covered if "error" in each]
    ratios = [ratio for _, ratio in timed]
    if target.of_the_mean:
        mean = statistics.geometric_mean(ratios) if ratios else None
        return Outcome(target, len(covered), mean, short)
    short += [pair for pair in timed if not pair[1] >= target.at_least]
    return Outcome(target, len(covered), min(ratios, default=None), short)


def judge(run: Record) -> list[Outcome]:
    targets = RELEASE if run.get("against") else GPU if run["on_device"] else CPU
    groups = run.get("groups", ["base"])
    applying = (x for x in targets if x.group in groups and run["hardware"]["threads"] in x.threads)
    return [_judge(target, run["cases"]) for target in applying]
