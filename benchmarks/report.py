"""A run's JSON as Markdown. It needs none of the peers."""

from collections.abc import Iterable, Sequence

from _opdock_tools.quantities import show_count, show_microseconds
from . import targets
from .targets import Record, fastest

_COMPILING = ("torch.compile", "JAX", "Numba")
_PEERS = ("NumPy", "OpenCV", "PyTorch", *_COMPILING, "numexpr", "release", "usual data")
_UNREPEATABLE = "not repeatable"
_NAMED_MISSES = 12
_UNSTEADY = 0.2


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}\N{MULTIPLICATION SIGN}"


def label(case: Record) -> str:
    return f"{case['name']}, {show_count(case['elements'])}{', out=' * case['out']}"


def by_name(cases: Iterable[Record]) -> list[list[Record]]:
    """The cases that differ only in size and `out=`, together and in their order."""
    groups: dict[str, list[Record]] = {}
    for case in cases:
        groups.setdefault(case["name"], []).append(case)
    return list(groups.values())


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _time(seconds: float | None) -> str:
    return "" if seconds is None else show_microseconds(seconds)


def _share(run: Record, case: Record) -> str:
    return f"{case['bytes_per_second'] / run['bandwidth']:.0%}" if case["bytes_per_second"] else ""


def progress_line(case: Record) -> str:
    if "error" in case:
        return f"{label(case):62} FAILED: {case['error']}"
    own, peer = _time(case["seconds"]), _time(case["peer_seconds"])
    return (
        f"{label(case):62} {own:>8} us {case['peer']:>13} {peer:>8} us "
        f"{times(case['ratio']):>7}  {case['kernel'] or ''}"
    )


def setting(run: Record) -> str:
    hardware = run["hardware"]
    host = f"{hardware['processor']}, {hardware['threads']} threads"
    if run.get("against"):
        return f"{hardware['device'] if run['on_device'] else host}, against {run['against']}"
    if not run["on_device"]:
        return host
    return f"{hardware['device']}, with PyTorch on {hardware['pytorch_device']}"


def _cases_table(run: Record, cases: list[Record]) -> str:
    ran = {each["library"] for case in cases for each in case["runs"]}
    peers = [peer for peer in _PEERS if peer in ran]
    headings = ["case", "elements", "`out=`", "opdock", *peers, f"PyTorch, {_UNREPEATABLE}"]
    rows = [
        [
            case["name"],
            show_count(case["elements"]),
            "yes" if case["out"] else "",
            _time(case["seconds"]),
            *(_time(fastest(case, x) or fastest(case, x, "undecorated")) for x in peers),
            _time(fastest(case, "PyTorch", _UNREPEATABLE)),
            times(case["ratio"]),
            _share(run, case),
        ]
        for case in cases
    ]
    return table([*headings, "to the fastest peer", "of bandwidth"], rows)


def _overview(run: Record, cases: list[Record]) -> str:
    """A line for each name: its first case in full, and its ratios at every size."""
    sizes = sorted({case["size"] for case in cases}, reverse=True)
    rows = [
        [
            first["name"],
            show_count(first["elements"]),
            _time(first["seconds"]),
            f"{_time(first['peer_seconds'])} {first['peer']}",
            _share(run, first),
            *(
                " / ".join(times(case["ratio"]) for case in (first, *rest) if case["size"] == size)
                for size in sizes
            ),
        ]
        for first, *rest in by_name(cases)
    ]
    headings = ["case", "elements", "opdock", "fastest peer", "of bandwidth"]
    return table([*headings, *(f"at size {show_count(size)}" for size in sizes)], rows)


def _small_calls_table(cases: list[Record]) -> str:
    rows = [
        [
            case["name"],
            _time(fastest(case, "NumPy")),
            _time(fastest(case, "opdock", "plan.run")),
            times(targets.against_numpy(case, "plan.run")),
            _time(case["seconds"]),
            times(targets.against_numpy(case)),
        ]
        for case in cases
    ]
    return table(["case", "NumPy", "`plan.run`", "to NumPy", "`od.ops`", "to NumPy"], rows)


def _first_calls_table(cases: list[Record]) -> str:
    libraries = ("opdock", *_COMPILING)

    def first(case: Record, library: str) -> str:
        seconds = [run["first_seconds"] for run in case["runs"] if run["library"] == library]
        return f"{seconds[0]:.2f}" if seconds else ""

    def compiled(case: Record) -> str:
        return f"{seconds:.2f}" if (seconds := case.get("compiled_seconds")) else ""

    rows = [[x["name"], *(first(x, each) for each in libraries), compiled(x)] for x in cases]
    return table(["job", *libraries, "opdock, until its loops took over"], rows)


def summary(run: Record) -> str:
    """The targets, and whatever failed or was left out."""
    rows = []
    for outcome in targets.judge(run):
        short = [f"{label(case)} ({times(ratio) or 'failed'})" for case, ratio in outcome.short]
        if len(short) > _NAMED_MISSES:
            short[_NAMED_MISSES:] = [f"and {len(short) - _NAMED_MISSES} more"]
        target = outcome.target
        figures = times(target.at_least), times(outcome.ratio), outcome.cases, outcome.verdict
        rows.append([target.name, *figures, "; ".join(short)])
    notes = [
        f"- FAILED: {label(case)}: {case['error']}" for case in run["cases"] if "error" in case
    ]
    if unsteady := [label(case) for case in run["cases"] if case.get("noise", 0) > _UNSTEADY]:
        notes.append(
            f"- The rounds differ by more than {_UNSTEADY:.0%} (the load average at the start was "
            f"{run['load']:.1f}) for: {'; '.join(unsteady)}"
        )
    left_out = {
        (case["name"], peer["code"]): peer["reason"]
        for case in run["cases"]
        for peer in case.get("left_out", ())
    }
    notes += [f"- Left out of {name}: `{code}`: {why}" for (name, code), why in left_out.items()]
    headings = ["target", "at least", "measured", "cases", "verdict", "cases below it"]
    return "\n\n".join(filter(None, [table(headings, rows), "\n".join(notes)]))


def markdown(run: Record) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    timed = [case for case in run["cases"] if "error" not in case]
    sections = [
        f"# {setting(run)}",
        f"`{run['command']}` on {run['date']}, with {versions}.",
        f"Times are in µs, each the median of up to {run['rounds']} interleaved rounds of a "
        f"library's best idiom. The measured memory bandwidth is {run['bandwidth'] / 1e9:,.1f} "
        "GB/s; data that stays in a cache can exceed it.",
        "## Targets",
        summary(run),
    ]
    if large := [case for case in timed if case["size"] >= targets.LARGE]:
        note = "Of two ratios, the first is with `out=`, as the times are."
        sections += ["## Overview", note, _overview(run, large)]
    for size in sorted({case["size"] for case in timed}, reverse=True):
        of_size = [case for case in timed if case["size"] == size]
        sections += [f"## Size {show_count(size)}", _cases_table(run, of_size)]
    if jobs := [row[0] for row in by_name(timed) if row[0].get("group") in ("functions", "jobs")]:
        note = (
            "In seconds, with whatever each library compiles or finds in its cache on disk. opdock "
            "is called without a pause while it compiles; the last column is empty if it need not."
        )
        sections += ["## First calls", note, _first_calls_table(jobs)]
    if hosted := [case for case in timed if targets.host_seconds(case, "opdock")]:
        libraries = "opdock", "torch.compile"
        rows = (
            [x["name"], *(_time(targets.host_seconds(x, y)) for y in libraries)] for x in hosted
        )
        sections += [
            "## The host's time",
            "Until a call on an idle device returns.",
            table(["case", *libraries], rows),
        ]
    small = list(filter(targets.is_small_call, timed))
    if small and not run["on_device"] and not run.get("against"):
        sections += ["## Small calls with `out=`", _small_calls_table(small)]
    return "\n\n".join(sections) + "\n"
