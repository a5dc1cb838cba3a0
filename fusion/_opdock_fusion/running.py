"""Running the steps of a trace on its data, wherever that lives."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from opdock._base.errors import ValidationError
from opdock._values import devices
from opdock._values.device import DeviceLike
from opdock._values.info import TensorInfo
from opdock._values.tensor import Tensor, unwrap, wrap
from . import arguments
from .arguments import Placement
from .context import Context
from .graph import Graph, Node, push_views
from .program import Program
from .refusals import Line
from .steps import Leaf, Step


def nodes_of(
    context: Context,
    steps: Sequence[Step],
    results: Sequence[int],
    lines: Sequence[Line | None] | None = None,
) -> list[Node]:
    """The leaves take the inputs in their order."""
    numbers = (number for number, step in enumerate(steps) if isinstance(step[0], Leaf))
    leaves = {number: place for place, number in enumerate(numbers)}
    read = Graph(context).read(steps, results, leaves, lambda number: lines and lines[number])
    return push_views(context, read)


def program_of(
    context: Context,
    steps: Sequence[Step],
    results: Sequence[int],
    lines: Sequence[Line | None] | None = None,
) -> Program:
    inputs = sum(isinstance(step[0], Leaf) for step in steps)
    return Program(nodes_of(context, steps, results, lines), inputs, context.device)


def remembered_program(context: Context, steps: Sequence[Step], results: Sequence[int]) -> Program:
    key = (*steps, tuple(results))
    program: Program = context.programs.find(key) or context.programs.get(
        key, lambda: program_of(context, steps, results)
    )
    return program


def _as_arrays(data: Sequence[Any]) -> Sequence[Any]:
    kinds = set(map(type, data))
    if TensorInfo in kinds:
        raise ValidationError("a TensorInfo has no data to run on. Pass arrays, or use .configure.")
    return list(map(unwrap, data)) if Tensor in kinds else data


def run(
    program: Program,
    data: Sequence[Any],
    outs: Sequence[Any] | None,
    place: Placement,
    as_tensors: bool,
) -> list[Any]:
    """The results as the caller gets them."""
    kinds = program.kinds
    if place.adapter:
        run_adopted = functools.partial(_run_adopted, program, place.device)
        found: list[Any] = place.adapter.run_fused(
            run_adopted, data, outs, [x.info for x in kinds], as_tensors
        )
        return found
    session = place.session or devices.session_of(place.device)
    targets = outs and arguments.writable_arrays(outs, kinds)
    if place.device.is_host:
        results = program.run(_as_arrays(data), targets, session)
    else:
        on_device = targets and [None if isinstance(x, np.ndarray) else x for x in targets]
        results = program.run(_as_arrays(data), on_device, session)
        for number, target in enumerate(targets or [None] * len(results)):
            if isinstance(target, np.ndarray) or not place.session:
                results[number] = session.download(results[number], target)
    for number, (array, kind) in enumerate(zip(results, kinds, strict=True)):
        if outs and outs[number] is not None:
            results[number] = outs[number]
        elif as_tensors or kind.quant or place.session:
            results[number] = wrap(kind.quant, array)
        elif not kind.shape:
            results[number] = array[()]
    return results


def _run_adopted(
    program: Program, device: DeviceLike, data: Sequence[Any], outs: Sequence[Any]
) -> list[Any]:
    return run(program, data, outs, arguments.placement([*data, *outs], device), True)
