"""A kernel as a step of a fused function, between steps that change nothing.

The function is kept as text, so that a reproducer shows exactly what ran.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from _opdock_backends.native import compiler
from _opdock_backends.native.kernels import MicroKernel
from _opdock_backends.native.loops import tiers
from opdock._declare.elementwise import Elementwise
from opdock._declare.reduction import Reduction
from opdock._values.dtypes import INTEGERS, TABLE
from opdock._values.tensor import Tensor
from .compare import difference
from .subjects import Subject

_CHAIN = """\
def chain(keep, *inputs):
    same = lambda x: np.where(keep, x, x)
    run = lambda *operands: od.ops.{op}(*operands, **options)
    results = [{result}(run(*{inputs}))]
{narrowed}    return results"""
# Narrow operands try the kernel's `bounds`, and a narrow result its `low_bits`.
_NARROWED = """\
    for narrow, is_cut in [("int8", False), ("uint8", False), ("int16", True)]:
        small = run(*(x if x.dtype == bool else x.astype(narrow).astype(x.dtype) for x in inputs))
        for each in small if type(small) is tuple else [small]:
            results.append(each.astype("uint8") if is_cut else each)
"""


def is_compiled(subject: Subject) -> bool:
    """Each type costs a build, so one stands for all, unless OPDOCK_COMPILE is `wait`."""
    kernel, operator, mode = subject.kernel, subject.operator, compiler.mode()
    folds = isinstance(operator, Reduction) and kernel.exact
    if not isinstance(kernel._implementation, MicroKernel) or mode == "off":
        return False
    turn = sum(f"{kernel.op} {kernel}".encode()) % len(kernel.dtypes)
    is_chosen = mode == "wait" or subject.dtype == kernel.dtypes[turn]
    joins = folds or isinstance(operator, Elementwise)
    return is_chosen and joins and not compiler.fault(probe=True)


def _narrows(subject: Subject) -> bool:
    kernel: Any = subject.kernel._implementation
    is_wide = subject.dtype in INTEGERS and TABLE[subject.dtype].size > 1
    return is_wide and bool(kernel.bounds or kernel.low_bits)


class Chain:
    """A function of a true scalar and of the inputs, whose first result is the operator's."""

    def __init__(
        self, subject: Subject, inputs: Sequence[Any], options: Mapping[str, Any], compiled: bool
    ) -> None:
        self._subject, self._compiled = subject, compiled
        self._options = {**options, "kernel": subject.kernel.name}
        # NumPy's functions take nothing quantized, so no step can come before or after that.
        has_where = np.where in subject.registry._planner.catalog.claims
        out = subject.reference().configure(*inputs, **options).out
        before = has_where and not any(isinstance(x, Tensor) and x.quant for x in inputs)
        is_several = isinstance(out, tuple)
        after = has_where and (is_several or not (out and out.quant))
        self._text = _CHAIN.format(
            op=subject.kernel.op,
            result="same"
            * (after and not is_several and isinstance(subject.operator, Elementwise)),
            inputs="map(same, inputs)" if before else "inputs",
            narrowed=_NARROWED * (compiled and after and _narrows(subject)),
        )

    @property
    def source(self) -> str:
        return f"options = {self._options!r}\n@od.fuse\n{self._text}"

    def _fused(self) -> Any:
        scope = {"np": np, "od": self._subject.registry, "options": self._options}
        exec(self._text, scope)
        function: Any = scope["chain"]
        return self._subject.registry.fuse(function)

    def run(self, inputs: Sequence[Any]) -> tuple[Any, str | None]:
        """The operator's result, and the fault if a compiled pass is not what its rows are."""
        chain, arguments = self._fused(), (np.array(True), *inputs)
        with tiers.forced("off"):
            rows = chain(*arguments, device=self._subject.device)
        if not self._compiled:
            return rows[0], None
        with tiers.forced("wait"):
            results, passes = chain(*arguments), chain.explain(*arguments).passes
        if idle := next((each for each in passes if each._remark and not each.compiled), None):
            return results[0], f"its pass stays a chain of rows. {idle._remark}"
        found = difference(results, rows)
        return results[0], found and f"its compiled pass differs from its rows: {found}"
