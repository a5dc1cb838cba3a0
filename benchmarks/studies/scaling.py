"""How time changes with the number of threads, and with the size."""

import re
from argparse import Namespace

import opdock as od
from _opdock_tools.quantities import show_count, show_microseconds
from _opdock_tools.timing import Batch, Race, Timing
from .. import report
from ..cases import table
from ..cases.case import OPDOCK, PYTORCH, Case, Scale
from ..libraries import Libraries, set_threads
from ..measuring import BATCH_SECONDS, Entrant, checked_entrants

_TYPICAL = re.compile(
    r"^(sub (float32|uint8 saturate|qasymm8)|floor float32|scatter add (rows )?float32 into \S+)"
    r" out=$|^(minmax|locations) float32$"
)
_SLACK = 0.05
_KEEPS_UP = 0.95
_GROWTH, _GROWTH_SLACK = 10, 0.25


def _is_wanted(case: Case, options: Namespace) -> bool:
    return bool((options.cases if options.cases.pattern else _TYPICAL).search(case.title))


def _with_threads(batch: Batch, threads: int) -> Batch:
    def sized(calls: int) -> float:
        if od.get_num_threads() != threads:
            set_threads(threads)
        return batch(calls)

    return sized


def _is_slower(more: Timing, fewer: Timing) -> bool:
    return more.median - fewer.median > max(_SLACK * fewer.median, more.noise + fewer.noise)


def _threads_row(case: Case, libraries: Libraries, counts: list[int], rounds: int) -> list[str]:
    own, *others = checked_entrants(case, libraries)[0]
    peers = [each for each in others if each.idiom.library == PYTORCH and not each.idiom.aside]
    pairs = [(own, count) for count in counts] + [(peer, counts[-1]) for peer in peers]
    batches = {pair: _with_threads(pair[0].batch(), pair[1]) for pair in pairs}
    timings = Race(batches, BATCH_SECONDS, settles=True).run(rounds)
    ours = [timings[own, count] for count in counts]
    pytorch = min(timings[peer, counts[-1]].median for peer in peers)
    faults = [
        f"slower with {count}"
        for place, count in enumerate(counts)
        if any(_is_slower(ours[place], fewer) for fewer in ours[:place])
    ]
    faults += ["behind PyTorch"] * (pytorch / ours[-1].median < _KEEPS_UP)
    times = map(show_microseconds, [*(timing.median for timing in ours), pytorch])
    return [*times, f"missed: {', '.join(faults)}" if faults else "met"]


def threads(options: Namespace) -> str:
    most, libraries, rows = od.get_num_threads(), Libraries("cpu"), []
    steps = {factor << power for factor in (1, 3) for power in range(most.bit_length())}
    counts = sorted({most, *(step for step in steps if step < most)})
    for size in options.sizes or [16 << 20, 256 << 10, 64 << 10]:
        for case in table(Scale(size, on_device=False)):
            if _is_wanted(case, options):
                try:
                    figures = _threads_row(case, libraries, counts, options.rounds)
                except Exception as error:
                    figures = [*[""] * (len(counts) + 1), f"failed: {error}"]
                rows.append([case.title, show_count(case.elements), *figures])
        libraries.forget()
    set_threads(most)
    headings = ["case", "elements", *map(str, counts), f"PyTorch, {most}", "verdict"]
    return (
        "## More threads are never slower\n\nµs by the number of threads. Slower means by more "
        f"than {_SLACK:.0%} and than the noise.\n\n{report.table(headings, rows)}"
    )


def growth(options: Namespace) -> str:
    libraries, rows = Libraries("cpu"), []
    for size in options.sizes or [16 << 20]:
        tables = [table(Scale(each, on_device=False)) for each in (size, _GROWTH * size)]
        for small, large in zip(*tables, strict=True):
            if not _is_wanted(small, options) or large.elements != _GROWTH * small.elements:
                continue
            batches = {}
            for case in (small, large):
                space = libraries.namespaces(case.arrays())[OPDOCK]
                entrant = Entrant(case.idioms[0], case, space, libraries)
                entrant.result()
                batches[case.elements] = entrant.batch()
            first, second = Race(batches, BATCH_SECONDS).run(options.rounds).values()
            factor = second.median / first.median
            times = map(show_microseconds, (first.median, second.median))
            verdict = "met" if factor <= _GROWTH * (1 + _GROWTH_SLACK) else "missed"
            rows.append([small.title, show_count(size), *times, report.times(factor), verdict])
        libraries.forget()
    headings = ["case", "elements", "µs", "µs at ten times the size", "factor", "verdict"]
    return (
        "## Ten times the size costs about ten times the time\n\nThis holds past the last cache "
        f"level; give a larger size where the cache is larger.\n\n{report.table(headings, rows)}"
    )
