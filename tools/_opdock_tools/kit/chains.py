"""A kernel as a step of a fused function, between steps that change nothing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from opdock._values.tensor import Tensor
from .subjects import Subject

# The same function, for a reproducer.
_SOURCE = """\
@od.fuse
def chain(keep, *inputs):
    same = lambda x: np.where(keep, x, x)
    return {result}(od.ops.{op}(*{inputs}{options}))"""


def ends(subject: Subject, inputs: Sequence[Any], options: Mapping[str, Any]) -> tuple[bool, bool]:
    """Whether a step can come before it, and after. NumPy's functions take nothing quantized."""
    if np.where not in subject.registry._planner.catalog.claims:
        return False, False
    out = subject.reference().configure(*inputs, **options).out
    quantized = any(isinstance(each, Tensor) and each.quant for each in inputs)
    return not quantized, not (out and out.quant)


def fused(subject: Subject, inputs: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """A function of a true scalar, and of the inputs."""
    before, after = ends(subject, inputs, options)

    def chain(keep: Any, *inputs: Any) -> Any:
        def same(x: Any) -> Any:
            return np.where(keep, x, x)

        operator = getattr(subject.registry.ops, subject.kernel.op)
        operands = map(same, inputs) if before else inputs
        result = operator(*operands, **options, kernel=subject.kernel.name)
        return same(result) if after else result

    return subject.registry.fuse(chain)


def source(subject: Subject, inputs: Sequence[Any], options: Mapping[str, Any]) -> str:
    before, after = ends(subject, inputs, options)
    keywords = {**options, "kernel": subject.kernel.name}
    return _SOURCE.format(
        result="same" * after,
        op=subject.kernel.op,
        inputs="map(same, inputs)" if before else "inputs",
        options="".join(f", {name}={value!r}" for name, value in keywords.items()),
    )
