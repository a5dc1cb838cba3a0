"""Routes, by which the extension repeats a call without running Python (see dispatcher.c)."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._values import arrays
from .._values.device_array import DeviceArray
from .._values.tensor import Tensor, wrap
from .engine import Engine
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


def _is_constant(value: Any) -> bool:
    """Whether a key holds all of it. Of an array, a key has only the shape and the type."""
    if isinstance(value, list | tuple):
        return len(value) <= _MAX_CONSTANT_SIZE and all(map(_is_constant, value))
    return not isinstance(value, np.ndarray | Tensor)


def find_route(engine: Engine, operands: Operands, bound: Mapping[str, Any]) -> Route | None:
    """`bound` has the arguments in the order in which they were passed."""
    executor, names = engine.executor, engine.call.inputs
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
    out = engine.call.out
    wrapper = functools.partial(wrap, out.quant) if out and engine.gives_tensor(bound) else None
    return Route(tuple(sources), executor.runner, execute, wrapper)
