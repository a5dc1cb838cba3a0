"""`opdock record`."""

import signal
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
import typer.core

from .options import AsJson


class Parser(typer.core.TyperCommand):
    """What follows the script is the script's."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.allow_interspersed_args = False
        return super().parse_args(ctx, args)


def command(
    script: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A Python program.")],
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[ARG]...", help="The program's own.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a program, and list the kernels that ran and what was handed over, slowest first.

    Exits as the program does. With --json, which goes before SCRIPT, the program's own output goes
    to stderr.
    """
    runner = sys.executable, "-P", "-m", "_opdock_tools.recorded_script"
    form = "json" if as_json else "table"
    with subprocess.Popen([*runner, form, script, *(arguments or [])]) as child:
        # A terminal interrupts the child too, which then reports.
        handlers: dict[int, Any] = {
            signal.SIGINT: signal.SIG_IGN,
            signal.SIGTERM: lambda *_: child.terminate(),
        }
        before = {number: signal.signal(number, each) for number, each in handlers.items()}
        status = child.wait()
    for number, each in before.items():
        signal.signal(number, each)
    raise typer.Exit(status if status >= 0 else 128 - status)
