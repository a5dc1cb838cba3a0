"""What commands print. Text from users, files and plugins stays text: no markup, no escapes."""

from __future__ import annotations

import contextlib
import itertools
import json
import sys
from collections.abc import Iterable, Sequence

from opdock._select.explanation import printable

_UNLIMITED_WIDTH = 1 << 16
_GAP = 2  # that Rich leaves between columns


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


def _fit(lines: list[list[str]], room: int) -> list[int]:
    """The columns' widths. Rich alone would break a name while a sentence could still wrap."""
    from rich.cells import cell_len

    columns = list(itertools.zip_longest(*lines, fillvalue=""))
    widths = [max(1, *map(cell_len, column)) for column in columns]
    words = [max(map(cell_len, " ".join(column).split()), default=1) for column in columns]
    for _ in range(sum(widths) + _GAP * (len(widths) - 1) - room):
        places = [place for place, width in enumerate(widths) if width > words[place]]
        widths[max(places or range(len(widths)), key=widths.__getitem__)] -= 1
    return [max(width, 1) for width in widths]


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    """Cells wrap to fit a terminal. In a pipe each row is one line, however long. None is blank."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    piped = not sys.stdout.isatty()
    console = Console(width=_UNLIMITED_WIDTH, force_terminal=False) if piped else Console()
    lines = [
        ["" if cell is None else printable(str(cell)) for cell in row] for row in [headings, *rows]
    ]
    table = Table(box=None, pad_edge=False)
    for heading, width in zip(lines[0], _fit(lines, console.width), strict=True):
        table.add_column(Text(heading), overflow="fold", width=width)
    for cells in lines[1:]:
        table.add_row(*map(Text, cells))
    with console.capture() as captured:
        console.print(table)
    if title:
        say(title)
    for line in captured.get().splitlines():
        print(line.rstrip())
