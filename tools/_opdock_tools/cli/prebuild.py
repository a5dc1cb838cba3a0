"""opdock prebuild"""

from pathlib import Path
from typing import Annotated

import typer

from .output import say


def command(
    wheel: Annotated[Path, typer.Argument(help="A plugin's pure wheel, which is left as it is.")],
) -> None:
    """Add compiled micro-kernels to a plugin's wheel, so that its users need no compiler.

    Writes a wheel for this platform beside it, and prints its path. This imports the plugin.
    """
    from ..prebuild import prebuild_wheel

    say(str(prebuild_wheel(wheel)))
