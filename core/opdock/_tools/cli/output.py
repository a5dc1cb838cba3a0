"""What commands print. Text from users, files and plugins stays text: no markup, no escapes."""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Iterable, Sequence

from ..._select.explanation import printable

_UNLIMITED_WIDTH = 1 << 16


def _plain(value: object) -> str:
    return "\n".join(printable(line.expandtabs()) for line in str(value).split("\n"))


def say(text: object = "") -> None:
    print(_plain(text))


def complain(text: object) -> None:
    """A message on stderr, after whatever has been printed so far."""
    sys.stdout.flush()
    print(_plain(f"opdock: {text}"), file=sys.stderr)


def aside() -> contextlib.AbstractContextManager[object]:
    """Around plugins' code: whatever it prints goes to stderr, and stays out of the answer."""
    return contextlib.redirect_stdout(sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    """Cells wrap to fit a terminal. In a pipe each row is one line, however long. None is blank."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(Text(printable(heading)), overflow="fold")
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(str(cell))) for cell in row))
    piped = not sys.stdout.isatty()
    console = Console(width=_UNLIMITED_WIDTH, force_terminal=False) if piped else Console()
    with console.capture() as captured:
        console.print(table)
    if title:
        say(title)
    for line in captured.get().splitlines():
        print(line.rstrip())
