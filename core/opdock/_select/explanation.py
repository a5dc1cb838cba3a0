"""Why each kernel won or lost."""

from __future__ import annotations

import attrs

from .._declare.kernel import Kernel
from .._values import providers
from .._values.device import Device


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

    def __repr__(self) -> str:
        return str(providers.queries().table_of(self))

    def _repr_html_(self) -> str:
        return str(providers.queries().table_of(self).html())
