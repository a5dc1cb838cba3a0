"""Passes as a back end gets them: a Chain of steps, and a Sweep of chains over the same rows."""

from __future__ import annotations

from typing import Any, NamedTuple

from .info import Shape, TensorInfo

# What every back end can put in one pass.
MAX_ARRAYS = 16
MAX_TAILS = 8
MAX_COUNTERS = 4096


class Lookup(NamedTuple):
    """The role of a call that is `table[indices]`, whose inputs are those two."""

    skips: bool = False
    """If so, a negative or too large index gives zero. If not, it wraps or is an error."""


class Count(NamedTuple):
    """The role of a call whose inputs are indices and one integer, which each adds to zeros."""

    skips: bool = False
    """As for a Lookup: such an index adds nothing."""


class ChainStep(NamedTuple):
    link: Any
    """From the kernel that was built for it, or its role."""
    operands: tuple[int, ...]
    """A reduction among the steps has one for each position of its short axis."""
    out: TensorInfo


class Chain(NamedTuple):
    """Values are numbered: the inputs, then the scalars, then the steps.

    A back end makes a function of it, which takes an array or None for each stored value and each
    tail, then the inputs, then the scalars as 0-d NumPy arrays. It returns the results.
    On the host it serves other lengths too. A Lookup's table is among the scalars, and a Count is
    the only tail of its chain. For a bad index, the function raises a bare IndexError.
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


class Sweep(NamedTuple):
    """Chains whose shapes start with the same `rank` axes, none of which is reduced.

    Values are numbered: the inputs, and then each chain's results. Its function takes an array or
    None for each stored value and then the inputs, and returns the former.
    """

    rank: int
    inputs: int
    chains: tuple[Chain, ...]
    operands: tuple[tuple[int, ...], ...]
    """For each chain, its inputs and scalars. It may see a result with other axes of length 1."""
    stored: tuple[int, ...]
