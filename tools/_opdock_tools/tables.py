"""A table for a terminal or a notebook. What plugins and files put into it stays text."""

from __future__ import annotations

import html
from collections.abc import Sequence

import attrs

from opdock._select.explanation import printable


def _text(cell: object) -> str:
    return f"{cell:.6f}" if isinstance(cell, float) else printable(str(cell))


@attrs.frozen
class Table:
    title: str
    rows: Sequence[Sequence[object]]
    """The first has the headings. Columns of numbers are aligned to the right."""
    notes: Sequence[str] = ()

    def __str__(self) -> str:
        columns = []
        for column in zip(*self.rows, strict=True):
            texts = list(map(_text, column))
            align = str.rjust if isinstance(column[-1], int | float) else str.ljust
            width = max(map(len, texts))
            columns.append([align(text, width) for text in texts])
        lines = (f"  {'  '.join(cells)}".rstrip() for cells in zip(*columns, strict=True))
        return "\n".join([printable(self.title), *lines, *map(printable, self.notes)])

    def html(self) -> str:
        def element(tag: str, cell: object, style: str = "") -> str:
            return f"<{tag}{style}>{html.escape(_text(cell))}</{tag}>"

        left = ' style="text-align:left"'
        rows = (
            f"<tr>{''.join(element('td' if number else 'th', cell, left) for cell in row)}</tr>"
            for number, row in enumerate(self.rows)
        )
        below = "".join(element("p", note) for note in self.notes)
        return f"<table>{element('caption', self.title)}{''.join(rows)}</table>{below}"
