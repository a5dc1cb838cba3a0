"""The steps that a call of a NumPy function gave, to be added again without running its claim.

Tracing runs on every call, and this takes a quarter of the time. A claim depends on nothing but
its arguments, so equal kinds and equal numbers give equal steps.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from opdock._base.errors import ValidationError
from . import refusals
from .trace import Trace, Value

_PLAIN = frozenset({int, bool, str, type, type(None)})


class _Replay(NamedTuple):
    steps: list[tuple[Any, list[int], Any]]
    """What, operands and data. Operands count the call's traced arguments, and then these."""
    cost: int
    result: int


def _key_of(value: Any) -> Any:
    """Tells 1 from 1.0, and 0.0 from -0.0. None for what a key cannot hold."""
    if isinstance(value, float | np.generic):
        return type(value), value if value else str(value)
    whole = type(value) is tuple and all(type(each) is int for each in value)
    return (type(value), value) if whole or isinstance(value, np.dtype) else None


def replayed(
    trace: Trace, name: Any, args: Sequence[Any], run: Callable[..., Any], *details: Any
) -> Any:
    """`run(trace, *details)`, which `name` and `args` describe whole."""
    key: list[Any] = [name]
    numbers: list[int] = []
    for each in args:
        if isinstance(each, Value):
            if each._trace is not trace or not trace.is_open:
                raise ValidationError(refusals.STALE)
            number = each._number
            key.append(numbers.index(number) if number in numbers else each._kind)
            numbers.append(number)
        elif part := (type(each), each) if type(each) in _PLAIN else _key_of(each):
            key.append(part)
        else:
            return run(trace, *details)
    replays, steps = trace.context.replays, trace.steps
    if (replay := replays.find(found := tuple(key))) is None:
        first, count, computed = len(steps), trace.count, trace.computed
        result = run(trace, *details)
        if isinstance(result, Value) and not result._refusal and computed == trace.computed:
            places = {
                number: place for place, number in enumerate([*numbers, *range(first, len(steps))])
            }
            made = [
                (what, [places.get(x, -1) for x in operands], trace.data.get(number))
                for number, (what, *operands) in enumerate(steps[first:], first)
            ]
            own = all(
                -1 not in operands and (data is None or what.is_number)
                for what, operands, data in made
            )
            if own and result._number in places and not any(result is each for each in args):
                replays.get(
                    found, lambda: _Replay(made, trace.count - count, places[result._number])
                )
        return result

    for what, operands, data in replay.steps:
        if data is not None:
            trace.data[len(steps)] = data
        numbers.append(len(steps))
        steps.append((what, *map(numbers.__getitem__, operands)))
    trace.spend(replay.cost)
    return trace.value_of(numbers[replay.result])
