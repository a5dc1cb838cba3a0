"""`opdock lock`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from _opdock_backends.atomic import replacing
from opdock._api.registry import Registry
from opdock._base.errors import ValidationError
from opdock._select.plugin_set import PluginSet
from .output import aside, say


def command(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", readable=False, help="Default: stdout."),
    ] = None,
    check: Annotated[
        Path | None,
        typer.Option(metavar="FILE", readable=False, help="List the differences from this lock."),
    ] = None,
) -> None:
    """Write down the plugins in use, so that OPDOCK_LOCK=FILE loads exactly those.

    With --check it exits with 1 if a plugin is missing, different or new.
    """
    from .. import lock

    if check and output:
        raise typer.BadParameter("--check writes nothing, so leave out -o.")
    if check:
        with aside():
            differences = lock.read(check).differences()
        say("\n".join(f"{each}." for each in differences) or f"The installation matches {check}.")
        raise typer.Exit(1 if differences else 0)
    with aside():
        registry = Registry()
        registry._plugins = PluginSet(None)  # or a lock in force could never be renewed
        registry._rehearse()
        text = lock.text_for(registry._planner.catalog)
    if output is None:
        print(text, end="")
        return
    if output.exists() and not output.is_file():
        raise ValidationError(f"{output} is not a file. Name one, or leave out -o for stdout.")
    try:
        with replacing(Path(os.path.realpath(output))) as file:
            file.write(text.encode())
    except OSError as error:
        raise ValidationError(f"cannot write {output}: {error.strerror}.") from None
    say(f"wrote {output}")
