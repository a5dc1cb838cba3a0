"""A C kernel within a compiled pass, held bit for bit against the same pass as a chain of rows."""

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
from . import chains
from .compare import difference
from .subjects import Subject

# As text, since a reproducer shows it. Narrow operands try the kernel's `bounds`, and a narrow
# result its `low_bits`.
_SOURCE = """\
def chain(keep, *inputs):
    same = lambda x: np.where(keep, x, x)
    run = lambda *operands: od.ops.{op}(*operands, **options)
    results = [{result}(run(*{inputs}))]
    for narrow, is_cut in {types}:
        small = run(*(x if x.dtype == bool else x.astype(narrow).astype(x.dtype) for x in inputs))
        results.append(small.astype("uint8") if is_cut else small)
    return results"""


def is_tried(subject: Subject) -> bool:
    """Each type costs a build, so one stands for all, unless OPDOCK_COMPILE is `wait`."""
    kernel, operator, mode = subject.kernel, subject.operator, compiler.mode()
    folds = isinstance(operator, Reduction) and kernel.exact
    if not isinstance(kernel._implementation, MicroKernel) or mode == "off":
        return False
    turn = sum(f"{kernel.op} {kernel}".encode()) % len(kernel.dtypes)
    is_chosen = mode == "wait" or subject.dtype == kernel.dtypes[turn]
    joins = folds or isinstance(operator, Elementwise)
    return is_chosen and joins and not compiler.fault(probe=True)


def _narrow_types(subject: Subject) -> list[tuple[str, bool]]:
    kernel: Any = subject.kernel._implementation
    is_wide = subject.dtype in INTEGERS and TABLE[subject.dtype].size > 1
    tried = [("int8", False), ("uint8", False), ("int16", True)]
    return tried if is_wide and (kernel.bounds or kernel.low_bits) else []


def _text(subject: Subject, inputs: Sequence[Any], options: Mapping[str, Any]) -> str:
    before, after = chains.ends(subject, inputs, options)
    return _SOURCE.format(
        op=subject.kernel.op,
        result="same" * (after and isinstance(subject.operator, Elementwise)),
        inputs="map(same, inputs)" if before else "inputs",
        types=_narrow_types(subject) if after else [],
    )


def source(subject: Subject, inputs: Sequence[Any], options: Mapping[str, Any]) -> str:
    keywords = {**options, "kernel": subject.kernel.name}
    return f"options = {keywords!r}\n@od.fuse\n{_text(subject, inputs, options)}"


def run(
    subject: Subject, inputs: Sequence[Any], options: Mapping[str, Any]
) -> tuple[Any, str | None]:
    """The operator's result within a compiled pass, and the fault if there is one."""
    scope: dict[str, Any] = {
        "np": np,
        "od": subject.registry,
        "options": {**options, "kernel": subject.kernel.name},
    }
    exec(_text(subject, inputs, options), scope)
    chain, arguments = subject.registry.fuse(scope["chain"]), (np.array(True), *inputs)
    with tiers.forced("off"):
        chained = chain(*arguments)
    with tiers.forced("wait"):
        results, passes = chain(*arguments), chain.explain(*arguments).passes
    if idle := next((each for each in passes if each._remark and not each.compiled), None):
        return results[0], f"its pass stays a chain of rows. {idle._remark}"
    found = difference(results, chained)
    return results[0], found and f"its compiled pass differs from its rows: {found}"
