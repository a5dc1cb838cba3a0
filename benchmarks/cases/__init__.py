"""The one table of cases, in groups that can be run apart."""

from collections.abc import Callable, Iterable, Iterator

import attrs

from . import (
    arithmetic,
    casts,
    changing,
    compare,
    elementwise,
    functions,
    gather,
    jobs,
    math,
    minmax,
    reductions,
    scatter,
)
from .case import OPDOCK, RELEASE, Case, Scale

_LARGE = (16 << 20, 256 << 10)


@attrs.frozen
class Group:
    families: tuple[Callable[[Scale], Iterator[Case]], ...]
    judged_sizes: tuple[int, ...]
    """Those that its targets on the CPU cover, which are all that a quick run takes."""
    sizes: tuple[int, ...] = (*_LARGE, 1 << 10)
    is_fused: bool = False


_JOB_SIZES = (16 << 20, 1 << 20)

GROUPS = {
    "functions": Group((functions.whole,), _JOB_SIZES, _JOB_SIZES, is_fused=True),
    "libraries": Group((functions.of_libraries,), (2 << 20,), (2 << 20,), is_fused=True),
    "jobs": Group((jobs.cases,), _JOB_SIZES, _JOB_SIZES, is_fused=True),
    "base": Group((elementwise.cases, minmax.cases, scatter.cases), (*_LARGE, 1 << 10)),
    "types": Group((casts.cases, compare.cases), _LARGE),
    "calls": Group((changing.cases,), (1 << 10,)),
    "arithmetic": Group((arithmetic.cases,), _LARGE),
    "math": Group((math.cases,), _LARGE),
    "reductions": Group((reductions.cases, gather.cases), _LARGE[:1]),
}


def table(scale: Scale, groups: Iterable[str] = ("base",)) -> list[Case]:
    return [
        attrs.evolve(case, group=name)
        for name in groups
        for family in GROUPS[name].families
        for case in family(scale)
    ]


def against_release(case: Case) -> Case:
    """With an earlier opdock as the only peer. An operator must give the very same result."""
    own = [idiom for idiom in case.idioms if idiom.library == OPDOCK]
    earlier = [attrs.evolve(idiom, library=RELEASE) for idiom in own]
    if case.group == "jobs":  # whose math functions may round in another way
        setup = "from benchmarks import release; in_opdock = release.jobs_of(od)"
        return attrs.evolve(case, idioms=(*own, *(attrs.evolve(x, setup=setup) for x in earlier)))
    return attrs.evolve(case, idioms=(*own, *earlier), tolerance=0, own_tolerance=0)
