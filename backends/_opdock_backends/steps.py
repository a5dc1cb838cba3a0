"""An Elementwise operator's call as a pass, with a step for each result."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from opdock._declare.call import Call
from opdock._values.chain import Chain, ChainStep


def chain_of(call: Call, links: Iterable[Any]) -> Chain:
    """`links` are from the kernel as it was built for each result."""
    inputs, results = tuple(call.inputs.values()), call._results
    operands = tuple(range(len(inputs)))
    steps = tuple(ChainStep(x, operands, out) for x, out in zip(links, results, strict=True))
    stored = tuple(range(len(inputs), len(inputs) + len(steps)))
    return Chain(results[0].shape, inputs, steps=steps, stored=stored)
