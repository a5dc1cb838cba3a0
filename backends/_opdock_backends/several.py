"""An Elementwise operator's several results: each is a step of its own, and all are one pass."""

from __future__ import annotations

from collections.abc import Sequence

from opdock._declare.call import Call
from opdock._declare.kernel import Built
from opdock._values.chain import Chain, ChainStep


def chain_of(call: Call, apart: Sequence[Built]) -> Chain:
    """`apart` has the kernel as it was built for each result."""
    inputs = tuple(call.inputs.values())
    operands = tuple(range(len(inputs)))
    steps = tuple(ChainStep(x.link, operands, out) for x, out in zip(apart, call.outs, strict=True))
    stored = tuple(range(len(inputs), len(inputs) + len(steps)))
    return Chain(call.outs[0].shape, inputs, steps=steps, stored=stored)
