"""The `opdock` command.

Each subcommand is the function `command` of one module here, which may also have its own `Parser`.
"""

from __future__ import annotations

import importlib
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any, NoReturn

import typer

from opdock._base.errors import Error
from opdock._base.version import VERSION
from .output import complain, say

_SUBCOMMANDS = (
    *("devices", "plugins", "operators", "kernels", "which", "explain", "run", "doctor"),
    *("new", "check", "prebuild", "bench", "tune", "lock", "record"),
)

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        say(f"opdock {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Tensor kernels as plugins: the best one for each type and device.

    Exits with 0 for yes, 1 for no or a failure, and 2 for wrong usage.
    """


for _name in _SUBCOMMANDS:
    _module = importlib.import_module(f".{_name}", __name__)
    app.command(_name, cls=getattr(_module, "Parser", None))(_module.command)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    complain("warning: " + " ".join(str(message).removeprefix("opdock: ").split()))


def _describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error) or "out of memory."


def _drop_unwritable_output() -> None:
    """Or else Python tries again as it exits, and reports that."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run a command line, by default this process's, and exit with its status."""
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, so a file that we write could take its descriptor
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("default", "opdock: ")
            warnings.showwarning = _show_warning
            try:
                app(args=arguments, prog_name="opdock")
            finally:
                sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except (Error, OSError, MemoryError) as error:
        _drop_unwritable_output()
        if not isinstance(error, BrokenPipeError):
            complain(_describe(error))
        sys.exit(1)
    sys.exit(0)
