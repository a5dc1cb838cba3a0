"""Signature: the type of each operand, as a back end compiles a source for them."""

from __future__ import annotations

from typing import Literal

import attrs

from .._values import dtypes


@attrs.frozen(cache_hash=True)
class Signature:
    compute: str
    """The type that the source's macros and `od_vec` describe."""
    out: str
    inputs: tuple[str, ...] = ()
    """Empty if every input has the type `compute`."""
    quantizes: bool = False
    """Whether the source gives real values, which the core turns into quantized ones."""
    loop: Literal["fold", "fold_at"] | None = None
    """For a reduction; "fold_at" if it reads positions."""
    result: int | None = None
    """Which of several results it gives."""

    @property
    def mixed(self) -> bool:
        return bool(self.inputs) or self.out != self.compute or self.quantizes

    @property
    def name(self) -> str:
        """Part of a C symbol. A row holds no sizes, so no mixed entry may pass for a plain one."""
        if not (self.mixed or self.loop) and self.result is None:
            return self.compute
        to = "to" if self.result is None else f"to{self.result}"
        return "_".join([*self.inputs, self.loop or "in", self.compute, to, self.out])

    @property
    def types(self) -> tuple[str, ...]:
        return (*self.inputs, self.compute, self.out)

    @property
    def sizes(self) -> list[int]:
        return [dtypes.TABLE[each].size for each in self.types]

    def input(self, place: int) -> str:
        return self.inputs[place] if place < len(self.inputs) else self.compute
