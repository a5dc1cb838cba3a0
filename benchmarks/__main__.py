"""Time opdock against its peers, and write a table, JSON and a chart."""

import argparse
import importlib
import json
import operator
import os
import re
import sys
from pathlib import Path

from checks.release import last

import opdock as od
from _opdock_backends.json_file import read_json
from _opdock_tools.quantities import read_count
from . import report
from .cases import GROUPS, against_release, table
from .cases.case import Case, Scale
from .targets import Record

FORMAT, VERSION = "opdock-benchmark", 1
STUDIES = {
    "idle": "footprint",
    "start": "footprint",
    "temporaries": "footprint",
    "fused": "fused_calls",
    "xarray": "labelled",
    "threads": "scaling",
    "growth": "scaling",
}
"""Each is a function of that module, which is imported only when it is asked for."""

_CPU_SIZES, _GPU_SIZES = [16 << 20, 2 << 20, 1 << 20, 256 << 10, 1 << 10], [64 << 20]
_MIN_SIZE = 1 << 8
_ROUNDS, _QUICK_ROUNDS, _QUICK_TWIN_SIZE = 7, 3, 1 << 20
_BANDWIDTH_ELEMENTS = 64 << 20
_HUGE_PAGES = "glibc.malloc.hugetlb"


def _sizes(text: str) -> list[int]:
    sizes = [read_count(each) for each in text.split(",")]
    if min(sizes) < _MIN_SIZE:
        raise argparse.ArgumentTypeError(f"the cases need at least {_MIN_SIZE} elements")
    return sizes


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from None


def _groups(text: str) -> list[str]:
    if unknown := [name for name in text.split(",") if name not in GROUPS]:
        raise argparse.ArgumentTypeError(f"the groups are {', '.join(GROUPS)}, not {unknown[0]!r}")
    return [name for name in GROUPS if name in text.split(",")]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--device", default="cpu", help="cpu, or gpu: data on the device, against PyTorch on CUDA")
    add(
        "-k", "--cases", type=_pattern, default="", metavar="REGEX", help="of 'NAME' or 'NAME out='"
    )
    add("-g", "--groups", type=_groups, help=f"some of {','.join(GROUPS)}; default: all")
    add(
        "--quick",
        action="store_true",
        help="3 rounds of the sizes that have targets; above 1M, no twins without out=",
    )
    add("--against", metavar="COMMIT", help="time base or jobs against that opdock, and no peer")
    add("--sizes", type=_sizes, help="default: 16M,256K,1K; for jobs 16M,1M; on a GPU 64M")
    add("--rounds", type=read_count, help="default: 7; slow cases get fewer, 3 at least")
    add("--threads", type=read_count, help="for every library; default: opdock's")
    add("--study", action="append", choices=[*STUDIES, "all"], help="in place of the table")
    add("--output", type=Path, default=Path("build/benchmarks"), metavar="FOLDER")
    add("--no-chart", action="store_true")
    add("--list", action="store_true", help="show the cases and each library's idioms")
    add("--render", type=Path, metavar="JSON", help="write the table and chart of an earlier run")
    return parser


def _options() -> argparse.Namespace:
    parser = _parser()
    options = parser.parse_args()
    if options.against and options.groups not in (None, ["base"], ["jobs"]):
        parser.error("--against runs the group base, or the chains of the group jobs")
    # So that a run of some groups does not overwrite the report of others.
    options.label = ["against"] * bool(options.against) + (options.groups or [])
    options.groups = options.groups or (["base"] if options.against else list(GROUPS))
    options.rounds = options.rounds or (_QUICK_ROUNDS if options.quick else _ROUNDS)
    return options


def _cases(options: argparse.Namespace, scale: Scale) -> list[Case]:
    groups = options.groups
    if not (options.sizes or scale.on_device):
        sizes = operator.attrgetter("judged_sizes" if options.quick else "sizes")
        groups = [name for name in groups if scale.size in sizes(GROUPS[name])]
    cases = [each for each in table(scale, groups) if options.cases.search(each.title)]
    if options.quick and scale.size > _QUICK_TWIN_SIZE:
        with_out = {each.name for each in cases if each.out}
        cases = [each for each in cases if each.out or each.name not in with_out]
    if options.against:
        return [against_release(x) for x in cases if x.group != "jobs" or "chain" in x.tags]
    return cases


def _selected(options: argparse.Namespace) -> list[tuple[int, list[Case]]]:
    on_device = options.device != "cpu"
    sizes = options.sizes or (_GPU_SIZES if on_device else _CPU_SIZES)
    selected = [
        (size, cases) for size in sizes if (cases := _cases(options, Scale(size, on_device)))
    ]
    if not selected:
        raise od.ValidationError(f"no case matches {options.cases.pattern!r}. See --list.")
    return selected


def _save(run: Record, path: Path) -> None:
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps({"format": FORMAT, "version": VERSION, **run}, indent=1) + "\n")
    partial.replace(path)


def _render(run: Record, stem: Path, chart: bool) -> int:
    stem.with_suffix(".md").write_text(report.markdown(run), encoding="utf-8")
    print(f"\n{report.summary(run)}\n\nThe whole report is {stem}.md", flush=True)
    if chart:
        from .chart import draw

        draw(run, stem.with_suffix(".png"))
    return int(any("error" in case for case in run["cases"]))


def _measure(options: argparse.Namespace) -> int:
    from . import machine, measuring, release
    from .libraries import Libraries, set_threads

    set_threads(options.threads or od.get_num_threads())
    selected = _selected(options)
    libraries = Libraries(options.device, options.against or last.COMMIT)
    if options.against:
        release.load(options.against)  # an unknown commit ends the run, not each case
    stem = options.output / "-".join(["gpu" if libraries.on_device else "cpu", *options.label])
    count = min(_BANDWIDTH_ELEMENTS, 256 * max(size for size, _ in selected))
    run: Record = machine.describe(libraries) | {"rounds": options.rounds, "cases": []}
    run |= {"groups": options.groups, "against": options.against}
    run["bandwidth"] = machine.bandwidth(libraries, count, options.rounds)
    print(f"{report.setting(run)}: {run['bandwidth'] / 1e9:,.1f} GB/s", flush=True)
    for size, cases in selected:
        for case in cases:
            run["cases"].append(measuring.measure(case, size, libraries, options.rounds))
            print(report.progress_line(run["cases"][-1]), flush=True)
            _save(run, stem.with_suffix(".json"))  # so that a run that is cut short is not lost
        libraries.forget()
    return _render(run, stem, not options.no_chart)


def _study(options: argparse.Namespace, names: list[str]) -> int:
    od.set_num_threads(options.threads or od.get_num_threads())
    for name in STUDIES if "all" in names else names:
        module = importlib.import_module(f".studies.{STUDIES[name]}", __package__)
        text = getattr(module, name)(options) + "\n"
        (options.output / f"{name}.md").write_text(text, encoding="utf-8")
        print(text, flush=True)
    return 0


def _list(options: argparse.Namespace) -> int:
    selected = _selected(options)
    for group in options.groups:
        by_size = ([each for each in cases if each.group == group] for _, cases in selected)
        for case in next(filter(None, by_size), []):
            idioms = (f"    {each.library:11}{each.code}" for each in case.idioms if each.timed)
            print(case.title, *idioms, sep="\n")
    return 0


def _restart_with_huge_pages() -> None:
    """NumPy asks for them, and so spares opdock and Numba most page faults of a large new result.
    This has glibc ask for every library. It reads the variable only as a process starts."""
    tunables = os.environ.get("GLIBC_TUNABLES", "")
    if _HUGE_PAGES not in tunables:
        os.environ["GLIBC_TUNABLES"] = f"{tunables}:{_HUGE_PAGES}=1".lstrip(":")
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def main() -> int:
    """Exits with 1 if a case fails or gives a wrong result. A missed target is only reported."""
    options = _options()
    try:
        if options.list:
            return _list(options)
        options.output.mkdir(parents=True, exist_ok=True)
        if options.render:
            read_json(options.render, FORMAT, VERSION, "cases")  # refuses any other file
            run = json.loads(options.render.read_bytes())
            return _render(run, options.output / options.render.stem, not options.no_chart)
        if options.study:
            return _study(options, options.study)
        status = _measure(options)
        is_whole = not (options.label or options.sizes or options.cases.pattern)
        return status | _study(options, ["fused"] if is_whole and options.device == "cpu" else [])
    except ModuleNotFoundError as error:
        sys.exit(f"{error}. The benchmarks need the extra: pip install '.[bench]'")
    except (od.Error, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _restart_with_huge_pages()
    sys.exit(main())
