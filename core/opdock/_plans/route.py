"""Routes, by which a Dispatcher repeats a call without running Python."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np

from .._base.errors import Error
from .._declare.operator import Operator
from .._values import literals, providers
from .._values.backend import Resident, Session
from .._values.info import MAX_AXES
from .._values.tensor import Tensor, unwrap
from .engine import Engine
from .operands import Operands, check_out

# A key holds no more numbers than this, so a longer list is never looked up again.
_MAX_CONSTANT_SIZE = 48
_ROUTE_SETS = 128


class Route(NamedTuple):
    sources: tuple[Any, ...]
    """For each flattened input and then `out`: the place of its argument, (place, item) within a
    tuple, (place, dtype) of a number, or the operand itself if it is a constant."""
    runner: Any
    """The kernel itself, which a Dispatcher tries first if it knows its kind."""
    execute: Callable[..., Any]
    wrap: Callable[[Any], Any] | None
    resize: Callable[..., Route | None] | None
    """Takes operands of other shapes, and gives their route; or None, if they are refused."""


class Dispatcher(Protocol):
    """A function that makes a key of its arguments' types, shapes and attributes.

    For a key that it has no route for it calls its `resolve`, which returns (result, route).
    """

    __name__: str
    __qualname__: str
    __signature__: inspect.Signature

    def __call__(self, *args: Any, **keywords: Any) -> Any: ...
    def _name_inputs(self, names: tuple[str, ...], /) -> None: ...
    def _forget(self) -> None: ...


def new_function(name: str, resolve: Callable[..., tuple[Any, Any]]) -> Dispatcher:
    """One of `ops`. `resolve(name, ...)` serves each call that it has no route for."""
    function: Dispatcher = providers.new_dispatcher(functools.partial(resolve, name), _ROUTE_SETS)
    function.__name__ = function.__qualname__ = name
    function.__module__ = "opdock.ops"
    function.__dict__["_restore"] = name  # pickles as the global opdock.ops.NAME
    return function


def name_inputs(function: Dispatcher, operator: Operator) -> None:
    """A number that is given for an input is data, and no part of a route's key."""
    function._name_inputs(tuple(sys.intern(operand.name) for operand in operator.inputs))


def _is_constant(value: Any) -> bool:
    """Whether a key holds all of it. Of an array, a key has only the shape and the type."""
    if isinstance(value, list | tuple):
        return len(value) <= _MAX_CONSTANT_SIZE and all(map(_is_constant, value))
    return not isinstance(value, np.ndarray | Tensor)


def _execute_for(engine: Engine, session: Session | None, numbers: bool) -> Callable[..., Any]:
    """With a `session`, all operands but `numbers` are on its device."""
    if session is None:
        return engine.logged(engine.executor.run)
    run, constant = engine.logged(engine.executor.run_resident), session.constant
    if not numbers:
        return run
    return lambda *all: run(*[constant(x) if type(x) is np.ndarray else x for x in all])


def _run_several(engine: Engine, execute: Any, gives_tensor: bool, *operands: Any) -> Any:
    """The last operand is `out`, as the caller gave it."""
    outs = map(unwrap, operands[-1] or [None] * len(engine.call.outs))
    return engine.handed_out(execute(*operands[:-1], *outs), operands[-1], gives_tensor)


def _run_resized(engine: Engine, shapes: Any, made: list[Engine], *operands: Any) -> Any:
    """For the layouts and overlaps that a runner leaves to Python."""
    made[:] = made or [engine.resized(shapes)]
    return made[0].executor.run(*operands)


def _resize(
    engine: Engine,
    sources: tuple[Any, ...],
    gives_tensor: bool,
    session: Session | None,
    numbers: bool,
    *operands: Any,
) -> Route | None:
    shapes = [None if each is None else each.shape for each in operands]
    if any(shape and len(shape) > MAX_AXES for shape in shapes):
        return None
    try:
        if isinstance(operands[-1], Resident):
            check_out(operands[-1])
        if runner := engine.runner_for(shapes):
            later = functools.partial(_run_resized, engine, shapes, [])
            return Route(sources, runner, later, engine.wrapper(gives_tensor), None)
        resized = engine.resized(shapes)
        execute = _execute_for(resized, session, numbers)
    except Error:
        return None
    return Route(sources, resized.executor.runner, execute, resized.wrapper(gives_tensor), None)


def find_route(
    engine: Engine, operands: Operands, bound: Mapping[str, Any], resizes: bool = False
) -> Route | None:
    """`bound` has the arguments in the order in which they were passed."""
    names = engine.call.inputs
    places = {name: place for place, name in enumerate(bound)}
    if not all(_is_constant(value) for name, value in bound.items() if name not in [*names, "out"]):
        return None

    found: list[tuple[Any, Any]] = []
    for name, given in [*operands.inputs.items(), ("out", operands.outs or operands.out)]:
        if isinstance(given, tuple):
            found += [((places[name], index), item) for index, item in enumerate(bound[name])]
        else:
            found.append((places.get(name), bound.get(name)))

    session, resident, numbers = operands.session(), True, False
    sources: list[Any] = []
    for (place, value), given in zip(found, operands.flat(), strict=True):
        if given is None:
            sources.append(None)
        elif type(value) in (np.ndarray, Tensor):
            sources.append(place)
            resident = resident and isinstance(given.array, Resident)
        elif isinstance(value, int | float | np.generic) and isinstance(place, int):
            sources.append((place, given.array.dtype))
            numbers = True
        elif literals.is_literal(value) and _is_constant(value):
            sources.append(session.upload(given.array) if session else given.array)
        else:
            return None
    session, gives_tensor = session if resident else None, engine.gives_tensor(bound)
    execute = _execute_for(engine, session, numbers)
    if engine.call.outs:
        sources[len(engine.executor.may_be_out) :] = [places["out"] if operands.outs else None]
        several = functools.partial(_run_several, engine, execute, gives_tensor)
        return Route(tuple(sources), None, several, None, None)
    if providers.logs:
        return Route(tuple(sources), None, execute, engine.wrapper(gives_tensor), None)
    known = engine, tuple(sources), gives_tensor, session, numbers
    resize = (
        functools.partial(providers.in_default_float_mode, _resize, *known) if resizes else None
    )
    return Route(known[1], engine.executor.runner, execute, engine.wrapper(gives_tensor), resize)
