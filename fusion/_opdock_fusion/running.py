"""Building the program for some values, or finding it again, and running it on their data."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from opdock._base.errors import OutOfMemoryError
from opdock._values import arrays, providers
from opdock._values.backend import Session
from . import _tracer
from ._tracer import Value
from .program import Program
from .steps import Context

_MAX_PROGRAMS = 1024


class Flat(NamedTuple):
    """Values with all that they need. `form` is their key without its lengths."""

    form: Hashable
    key: Hashable
    lengths: tuple[int, ...]
    steps: list[Any]
    data: list[Any]


def allocate(empty: Callable[..., Any], value: Value) -> Any:
    """In the value's memory order."""
    axes = sorted(range(len(value.shape)), key=lambda axis: value.order >> 4 * axis & 15)
    array = empty(tuple(value.shape[axis] for axis in axes), value.dtype)
    return array.transpose(tuple(map(axes.index, range(len(axes))))) if value.order else array


def build(flat: Flat, roots: Any, session: Session, is_plain: bool, context: Context) -> Any:
    """A program and its actions. Where no layout needs care, the extension gets them too."""
    plan = functools.partial(Program, context, flat.steps, roots, flat.lengths, session)
    program = context.plans.get((flat.form, session), plan)
    program = program if program.suits(flat.lengths) else plan()
    actions = program.actions(session, flat.lengths)
    ends = (value for value, _, operands in flat.steps if not operands or value in roots)
    if is_plain and not (
        program.may_fail or program.transposes or any(each.order for each in ends)
    ):
        if len(context.programs) > _MAX_PROGRAMS:
            context.programs.clear()
        key = flat.form if program.fits_all_lengths else flat.key
        context.programs[key] = actions, program.constants, program.result_slots, program
    return context.built.get((flat.key, session), lambda: (program, actions))


def run(built: Any, roots: Any, data: Any, outs: Any, session: Session, empty: Any = None) -> Any:
    """The results. The first ones also go into `outs`, which may be on the host or None."""
    program, actions = built
    slots, on_host = [*data, *program.constants], session.device.is_host
    for slot in () if on_host else program.array_slots:
        if type(slots[slot]) is np.ndarray:
            slots[slot] = session.constant(slots[slot])
    # A pass lays a new result out as its inputs are, and knows not to stream into its fresh pages.
    may_differ = on_host and (program.transposes or any(map(_tracer.order_of, data)))
    outs = [*outs, *[None] * (len(roots) - len(outs))]
    for root, node, out in zip(roots, program.results, outs, strict=True):
        is_there = out is not None and on_host == (type(out) is np.ndarray)
        if is_there and program.may_write(node, out, slots):
            slots[program.slots[node]] = out
        elif is_there:
            program.late.add(node)
        elif root.order or may_differ or empty:
            slots[program.slots[node]] = allocate(empty or session.empty, root)
        elif on_host:
            arrays.require_memory(math.prod(root.shape) * root.dtype.itemsize)
    if providers.logs:
        actions = tuple(
            (functools.partial(providers.recorded, x[4], x[0]), *x[1:]) for x in actions
        )
    try:
        _tracer.run_actions(actions, slots)
    except MemoryError as error:
        advice = OutOfMemoryError("out of memory on the host. Work on slices, or pass out=.")
        raise (error if isinstance(error, OutOfMemoryError) else advice) from None
    results = [slots[slot] for slot in program.result_slots]
    for result, out in zip(results, outs, strict=True):
        if out is not None and out is not result:
            (session.download if type(out) is np.ndarray else session.copy)(result, out)
    return results
