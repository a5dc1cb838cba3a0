"""A Sweep on the CPU: its chains' own passes, which the extension runs band by band."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from opdock._values.chain import Sweep
from opdock._values.dtypes import Array
from opdock._values.info import Shape
from . import _runtime

_SAMPLED_ROWS = 4


def _seen_as(array: Array, shape: Shape) -> Array:
    """With its axes of one element where `shape` has them."""
    return np.expand_dims(array.squeeze(), [axis for axis, n in enumerate(shape) if n == 1])


def _wake(sweep: Sweep, passes: Sequence[_runtime.Pass], *inputs: Array) -> None:
    """A tier is woken with real arrays, so the first few rows go through each pass by itself."""
    values = list(inputs)
    cuts: Any = [*[slice(2)] * (sweep.rank - 1), slice(_SAMPLED_ROWS)]
    for chain, function, numbers in zip(sweep.chains, passes, sweep.operands, strict=True):
        operands = [values[each] for each in numbers]
        for place, info in enumerate(chain.inputs):
            if numbers[place] < sweep.inputs:
                operands[place] = operands[place][(*cuts[len(chain.shape) - info.ndim :], ...)]
            else:
                operands[place] = _seen_as(operands[place], info.shape)
        try:
            values += function(*[None] * len(chain.results), *operands)
        except IndexError:  # the sweep itself will find it
            return


def build(sweep: Sweep, passes: Sequence[_runtime.Pass]) -> _runtime.Sweep:
    members = []
    for chain, operands, function in zip(sweep.chains, sweep.operands, passes, strict=True):
        shapes = ((1,) * (len(chain.shape) - x.ndim) + x.shape for x in chain.inputs)
        units = (sum((n == 1) << axis for axis, n in enumerate(shape)) for shape in shapes)
        members.append((function, tuple(itertools.zip_longest(operands, units, fillvalue=0))))
    wake = functools.partial(_wake, sweep, passes)
    return _runtime.Sweep(tuple(members), sweep.rank, sweep.inputs, sweep.stored, wake)
