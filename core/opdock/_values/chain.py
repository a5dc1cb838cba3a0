"""Chain: elementwise steps of one shape, and the reductions at their end, as one pass."""

from __future__ import annotations

from typing import Any, NamedTuple

from .info import Shape, TensorInfo

# What every back end can put in one pass.
MAX_ARRAYS = 16
MAX_TAILS = 8


class ChainStep(NamedTuple):
    link: Any
    """From the kernel that was built for it."""
    operands: tuple[int, ...]
    out: TensorInfo


class Chain(NamedTuple):
    """Values are numbered: the inputs, then the scalars, then the steps.

    A back end makes a function of it, which takes an array or None for each stored value and each
    tail, then the inputs, then the scalars as 0-d NumPy arrays. It returns the results.
    On the host it serves other lengths too.
    """

    shape: Shape
    inputs: tuple[TensorInfo, ...]
    scalars: tuple[TensorInfo, ...] = ()
    steps: tuple[ChainStep, ...] = ()
    stored: tuple[int, ...] = ()
    tails: tuple[ChainStep, ...] = ()
    axes: tuple[int, ...] = ()
    """Those that the tails reduce."""
    positions: bool = False

    @property
    def values(self) -> list[TensorInfo]:
        return [*self.inputs, *self.scalars, *(step.out for step in self.steps)]

    @property
    def results(self) -> list[TensorInfo]:
        values = self.values
        return [*(values[each] for each in self.stored), *(tail.out for tail in self.tails)]
