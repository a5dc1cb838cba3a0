"""opdock new"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from .output import say


def command(
    name: Annotated[str, typer.Argument(help="The name of the plugin and of its operator.")],
    folder: Annotated[
        Path, typer.Option("--dir", metavar="DIR", help="Where to put opdock-NAME.")
    ] = Path(),
    extends: Annotated[
        str | None,
        typer.Option(metavar="OP", help="Add a kernel to this operator instead of defining one."),
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(
            "--kind", metavar="KIND", help="elementwise (the default), reduction, stencil or fused."
        ),
    ] = None,
) -> None:
    """Write the project of a new plugin, which works as it is."""
    from ..scaffold import write_project

    project = write_project(name, folder, extends, kind)
    say(f"Wrote {project}. Its README.md says what to edit. Try it with:")
    say(f"  pip install -e {shlex.quote(str(project.absolute()))}")
    say(f"  opdock check {name}")
