"""Why each kernel won or lost."""

from __future__ import annotations

from typing import Any

import attrs

from .._declare.kernel import Kernel
from .._values.device import Device

_HEADINGS = ("", "kernel", "priority", "reason")
_FOOTNOTE = "* serves only some calls; plan.explain() answers for an exact one"


@attrs.frozen
class Verdict:
    kernel: Kernel
    chosen: bool
    usable: bool
    reason: str

    @property
    def conditional(self) -> bool:
        """Whether the kernel serves only some calls, by shape or attribute."""
        return bool(self.kernel._declines or self.kernel._defers)


def printable(text: str) -> str:
    """Text from plugins and profiles, with nothing in it that a terminal would obey."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


@attrs.frozen(repr=False)
class Explanation:
    """A verdict for every kernel of an operator, best first. Prints as a table."""

    op: str
    dtype: str
    device: Device
    verdicts: tuple[Verdict, ...]
    notes: tuple[str, ...] = ()

    @property
    def kernel(self) -> Kernel | None:
        """The chosen kernel, if there is one."""
        return next((verdict.kernel for verdict in self.verdicts if verdict.chosen), None)

    def _parts(self) -> tuple[str, list[tuple[str, ...]], list[str]]:
        winner = self.kernel or "no usable kernel"
        model = self.device.model and f" ({self.device.model})"
        title = f"{self.op} of {self.dtype} on {self.device}{model}: {winner}"
        rows: list[tuple[str, ...]] = [
            (
                "chosen" if each.chosen else "usable" if each.usable else "no",
                printable(each.kernel.name) + " *" * each.conditional,
                str(each.kernel.priority),
                printable(each.reason),
            )
            for each in self.verdicts
        ]
        footnotes = [_FOOTNOTE] if any(each.conditional for each in self.verdicts) else []
        return printable(title), rows, [*footnotes, *map(printable, self.notes)]

    def __repr__(self) -> str:
        title, rows, notes = self._parts()
        table = [_HEADINGS, *rows]
        verdict, name, priority, _ = (max(map(len, column)) for column in zip(*table, strict=True))
        lines = [f"  {a:{verdict}}  {b:{name}}  {c:>{priority}}  {d}" for a, b, c, d in table]
        return "\n".join([title, *lines, *notes])

    def _repr_html_(self) -> str:
        from html import escape

        def row(cells: Any, tag: str) -> str:
            left = 'style="text-align:left"'
            return f"<tr>{''.join(f'<{tag} {left}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

        title, rows, notes = self._parts()
        body = row(_HEADINGS, "th") + "".join(row(cells, "td") for cells in rows)
        below = "".join(f"<p>{escape(note)}</p>" for note in notes)
        return f"<table><caption>{escape(title)}</caption>{body}</table>{below}"
