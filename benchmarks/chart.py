"""A run's JSON as a chart: a panel for each size, and a bar for each case."""

import re
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from _opdock_tools.quantities import show_count
from .report import by_name, setting, times
from .targets import Record

_AHEAD, _BEHIND = "#2a6fb0", "#d1603d"
_BAR = 0.42


def draw(run: Record, path: Path) -> None:
    timed = [case for case in run["cases"] if "error" not in case]
    sizes = sorted({case["size"] for case in timed}, reverse=True)
    if not sizes:
        return
    panels = [by_name(case for case in timed if case["size"] == size) for size in sizes]
    height = max(map(len, panels))
    figure = Figure(figsize=(1 + 6 * len(sizes), 1.8 + 0.3 * height), layout="constrained")
    figure.suptitle(f"opdock's speed relative to the fastest peer\n{setting(run)}")
    ratios = [case["ratio"] for case in timed]
    for place, (size, rows) in enumerate(zip(sizes, panels, strict=True)):
        axes = figure.add_subplot(1, len(sizes), place + 1)
        for line, row in enumerate(rows):
            for slot, case in enumerate(row):
                y, ratio = line + _BAR * (slot - (len(row) - 1) / 2), case["ratio"]
                colour, faded = _AHEAD if ratio >= 1 else _BEHIND, len(row) > 1 and not case["out"]
                axes.barh(y, ratio - 1, _BAR, left=1, color=colour, alpha=0.5 if faded else 1)
                axes.text(max(ratio, 1) * 1.03, y, times(ratio), va="center", fontsize=6.5)
        axes.set_xscale("log", base=2)
        axes.set_xlim(min(0.5, min(ratios) / 1.1), max(2, max(ratios) * 1.6))
        axes.xaxis.set_major_formatter(lambda ratio, _: re.sub(r"\.?0+(?=\D$)", "", times(ratio)))
        axes.set_yticks(range(len(rows)), [row[0]["name"] for row in rows], fontsize=8)
        axes.set_ylim(height - 0.4, -0.6)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_title(f"size {show_count(size)}")
    legend = [Patch(color=_AHEAD, label="ahead"), Patch(color=_BEHIND, label="behind")]
    if any(len(row) > 1 for rows in panels for row in rows):
        legend.append(Patch(color=_AHEAD, alpha=0.5, label="the same without out="))
    figure.legend(handles=legend, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)
