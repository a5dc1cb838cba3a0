"""The conformance kit on a sample of the types, which still reaches every operator.

Sources branch on the kind of type, so each operator gets an integer (or bool), a float and a
quantized type, if it has them. Which ones rotates over the operators and their kernels.
Usage: python -m checks.sample [--thin] DEVICE [OP]...
"""

from __future__ import annotations

import argparse
import collections
import functools
import sys
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

import attrs

import opdock as od
from _opdock_backends import limits
from _opdock_backends.native.kernels import MicroKernel
from _opdock_tools.kit.isolation import check_all
from _opdock_tools.kit.subjects import Subject, subjects_of
from opdock._api.registry import default as registry
from opdock.testing import Report

# A driver may compile at the first launch, and an emulator is slow at everything.
_HANG_SECONDS = 300


def dtypes(op: str, turn: int = 0) -> list[str]:
    """One of each kind that the operator takes."""
    number, operator = next(each for each in enumerate(od.operators()) if each[1].name == op)
    kinds = collections.defaultdict(list)
    for dtype in operator.dtypes:
        kinds[dtype.startswith("q"), "float" in dtype].append(dtype)
    return [kind[(number + turn) % len(kind)] for kind in kinds.values()]


def subjects(device: str, ops: Sequence[str] = (), thin: bool = False) -> Iterator[Subject]:
    """For each compiled kernel. If `thin`, an operator's ISA levels take turns with its types."""
    for number, op in enumerate(ops or [each.name for each in od.operators()]):
        kernels = [each for each in od.kernels(op, device=device) if each.backend != "numpy"]
        everything = subjects_of(registry, kernels, [device])
        for turn, kernel in enumerate(kernels):
            if not (thin and kernel.isa):
                chosen = dtypes(op, turn)
                own = [each for each in everything if each.kernel == kernel]
                yield from [each for each in own if each.dtype in chosen] or own[:1]
        for turn, dtype in enumerate(dtypes(op) if thin else [], number + number // 4):
            if levels := [each for each in everything if each.dtype == dtype and each.kernel.isa]:
                yield levels[turn % len(levels)]


@functools.cache
def build_types_apart() -> None:
    """A library holds all of an operator's types. If it is not built yet, build the one in use."""
    whole = MicroKernel.library

    @functools.cache
    def library(kernel: MicroKernel, operator: Any, dtype: str) -> Any:
        found = whole(kernel, operator, dtype)
        if found.prebuilt_path.exists() or found._find_cached(probe=False):
            return found
        return whole(attrs.evolve(kernel, dtypes=(dtype,)), operator, dtype)

    mock.patch.object(MicroKernel, "library", library).start()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--thin", action="store_true")
    parser.add_argument("device")
    parser.add_argument("ops", nargs="*")
    arguments = parser.parse_args()
    build_types_apart()
    chosen = list(subjects(arguments.device, arguments.ops, arguments.thin))
    wanted = set(arguments.ops or [each.name for each in od.operators()])
    if missed := wanted - {each.kernel.op for each in chosen}:
        sys.exit(f"no compiled kernel of {', '.join(sorted(missed))} runs on {arguments.device}")
    report = Report(tuple(check_all(chosen, limits.usable_processors(), _HANG_SECONDS)))
    print(report._closing())
    sys.exit(not report)


if __name__ == "__main__":
    main()
