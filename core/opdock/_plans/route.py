"""Routes, by which the extension repeats a call without running Python (see dispatcher.c)."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._declare.operator import Operator
from .._values import arrays
from .._values.device_array import DeviceArray
from .._values.tensor import Tensor, wrap
from .execute import Executor
from .operands import Operands

# A key holds no more numbers than this, so a longer list is never looked up again.
_MAX_CONSTANT_SIZE = 48


class Route(NamedTuple):
    sources: tuple[Any, ...]
    """For each flattened input and then `out`: the place of its argument, (place, item) within a
    tuple, or the operand itself if it is a constant."""
    runner: Any
    """Tried first, if it is a native Runner."""
    execute: Callable[..., Any]
    wrap: Callable[[Any], Any] | None


def result_wrapper(executor: Executor, operator: Operator, bound: Mapping[str, Any]) -> Any:
    """What makes a Tensor of a new result, if there is a Tensor among the inputs."""
    out = executor.call.out
    given = [bound.get(operand.name) for operand in operator.inputs]
    items = (item for each in given for item in (each if isinstance(each, tuple) else [each]))
    if out and (out.quant or any(isinstance(item, Tensor) for item in items)):
        return functools.partial(wrap, out.quant)
    return None


def _is_constant(value: Any) -> bool:
    """Whether a key holds all of it. Of an array, a key has only the shape and the type."""
    if isinstance(value, list | tuple):
        return len(value) <= _MAX_CONSTANT_SIZE and all(map(_is_constant, value))
    return not isinstance(value, np.ndarray | Tensor)


def find_route(
    executor: Executor,
    operator: Operator,
    operands: Operands,
    args: tuple[Any, ...],
    keywords: Mapping[str, Any],
) -> Route | None:
    names = [operand.name for operand in operator.inputs]
    bound = {**dict(zip(names, args, strict=False)), **keywords}
    places = {name: place for place, name in enumerate(bound)}
    if not all(_is_constant(value) for name, value in bound.items() if name not in [*names, "out"]):
        return None

    found: list[tuple[Any, Any]] = []
    for name, given in [*operands.inputs.items(), ("out", operands.out)]:
        if isinstance(given, tuple):
            found += [((places[name], index), item) for index, item in enumerate(bound[name])]
        else:
            found.append((places.get(name), bound.get(name)))

    session, resident = operands.session(), True
    sources: list[Any] = []
    for (place, value), given in zip(found, operands.flat(), strict=True):
        if given is None:
            sources.append(None)
        elif type(value) in (np.ndarray, Tensor):
            sources.append(place)
            resident = resident and isinstance(given.array, DeviceArray)
        elif arrays.is_literal(value) and _is_constant(value):
            sources.append(session.upload(given.array) if session else given.array)
        else:
            return None
    execute = executor.run_resident if session and resident else executor.run
    return Route(
        tuple(sources), executor.runner, execute, result_wrapper(executor, operator, bound)
    )
