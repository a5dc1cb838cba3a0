"""opdock check"""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from .output import print_table, say


def _show_progress(done: int, total: int) -> None:
    line = f"checking: {done} of {total}" if done < total else ""
    print(f"\r{line:30}\r", end="", file=sys.stderr, flush=True)


def command(
    plugin: Annotated[str | None, typer.Argument(help="Default: every plugin.")] = None,
    device: Annotated[
        list[str] | None, typer.Option(help="Only this device, such as cpu. May be repeated.")
    ] = None,
    dtype: Annotated[
        list[str] | None, typer.Option(help="Only this type. May be repeated.")
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(
            min=0.001,
            max=1e6,
            help="Seconds after which one call has hung. Default: 30, and 120 on OpenCL.",
        ),
    ] = None,
) -> None:
    """Test a plugin's kernels against their references, and its claims against NumPy.

    Each kernel runs on each device that can run it, for each of its types. A failure comes with a
    small program that reproduces it.
    """
    from ..kit.report import HEADINGS, check

    progress = _show_progress if sys.stderr.isatty() else None
    report = check(
        plugin, devices=device or (), dtypes=dtype or (), timeout=timeout, progress=progress
    )
    if report.outcomes or report.claims:
        print_table(HEADINGS, report._rows())
        say()
    say(report._closing())
    if not report:
        raise typer.Exit(1)
