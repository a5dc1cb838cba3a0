"""Calls of a claimed function. A claim declares no samples, so these are guessed from its kind and
from the names of its parameters. A guess that the function refuses costs nothing."""

from __future__ import annotations

import inspect
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from opdock._values.dtypes import Array
from opdock._values.info import Shape
from ..sampling import special_values

_ROW, _MATRIX, _CUBE = (7,), (3, 5), (2, 3, 4)
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
_REQUIRED = inspect.Parameter.empty


@attrs.frozen(eq=False)
class Call:
    args: tuple[Any, ...]
    keywords: dict[str, Any] = attrs.field(factory=dict)


@attrs.frozen
class Arrays:
    """Seeded arrays of one type."""

    dtype: np.dtype[Any]
    rng: np.random.Generator

    def moderate(self, shape: Shape) -> Array:
        """Small, with zeros and ties. Floats use all their bits, and most are positive."""
        whole = self.rng.integers(-3 if self.dtype.kind in "if" else 0, 9, shape)
        if self.dtype.kind == "f":
            return np.asarray(
                whole * self.rng.choice([1, 0.5, 0.3183098861837907], shape), self.dtype
            )
        return np.asarray(whole % 2 if self.dtype.kind == "b" else whole, self.dtype)

    def counts(self, shape: Shape) -> Array:
        return np.asarray(np.abs(self.moderate(shape)))

    def extreme(self, shape: Shape) -> Array:
        """With integers over the whole range, or with one NaN or infinity."""
        if self.dtype.kind in "iu":
            limits = np.iinfo(self.dtype)
            return self.rng.integers(limits.min, limits.max, shape, self.dtype, endpoint=True)
        array = self.moderate(shape)
        array.flat[self.rng.integers(array.size)] = np.nan
        return array

    def infinite(self, shape: Shape) -> Array:
        array = self.extreme(shape) if self.dtype.kind != "f" else self.moderate(shape)
        if self.dtype.kind == "f":
            array.flat[[1, -2]] = np.inf, -np.inf
        return array

    def mask(self, shape: Shape) -> Array:
        return np.asarray(self.rng.random(shape) < 0.7)

    def edges(self) -> Array:
        """Without signalling NaNs and odd bools, on which NumPy's own loops disagree."""
        if self.dtype.kind == "b":
            return np.array([False, True])
        edges = special_values(self.dtype)
        if self.dtype.kind != "f":
            return edges
        sizes = np.array([1e-4, 0.01, 0.7, 3, 10, 50, 300], self.dtype)
        return np.concatenate([edges[~np.isnan(edges)], sizes, -sizes, [np.nan]], dtype=self.dtype)


def _axes(x: Array, arrays: Arrays) -> list[Any]:
    several = [(0, -1), (1,), ()] if x.ndim > 1 else []
    return [None, *range(-x.ndim, x.ndim), *several, x.ndim]


def _indices(x: Array, arrays: Arrays) -> list[Any]:
    return [np.array([1, 0, 1]), np.array([[-1, 0], [1, -2]], np.int8), np.array([0, 40])]


def _bounds(*numbers: float) -> Callable[[Array, Arrays], list[Any]]:
    return lambda x, arrays: [*numbers, None, arrays.moderate(x.shape)]


def _fixed(*values: Any) -> Callable[[Array, Arrays], list[Any]]:
    return lambda x, arrays: list(values)


# What to try for a parameter of each name, beside the first operand `x`. The usual value is first.
_VALUES: dict[tuple[str, ...], Callable[[Array, Arrays], list[Any]]] = {
    ("axis", "axis1", "axis2"): _axes,
    ("dtype",): _fixed("float64", "float32", "int64"),
    ("where", "condition"): lambda x, arrays: [arrays.mask(x.shape), arrays.mask(x.shape[-1:])],
    ("condlist",): lambda x, arrays: [[arrays.mask(x.shape), arrays.mask(x.shape)]],
    ("choicelist", "arrays", "tup"): lambda x, arrays: [[x, arrays.moderate(x.shape)]],
    ("weights",): lambda x, arrays: [arrays.counts(x.shape), arrays.rng.random(x.shape)],
    ("indices",): _indices,
    ("a_min", "min"): _bounds(1, 6.5),
    ("a_max", "max"): _bounds(5, 2.5),
    ("initial", "default", "nan", "posinf", "neginf", "fill_value"): _fixed(5, 0),
    ("ddof", "correction"): _fixed(1, 2),
    ("decimals", "shift", "k", "n", "offset", "repeats", "reps", "kth"): _fixed(1, 2, 0, -1),
    ("ord",): _fixed(1, 2, np.inf, -np.inf, 0, "fro"),
    ("q",): _fixed(0.5, 0, 1),
    ("mode",): _fixed("clip", "wrap", "same", "valid"),
    ("side",): _fixed("right"),
    ("bins", "minlength"): _fixed(4, 20),
    ("range",): _fixed((0, 4), (-1.5, 20)),
}
_BY_NAME = {name: values for names, values in _VALUES.items() for name in names}
# The methods of a ufunc, and np.where, which do not tell their parameters in every NumPy.
_SIGNATURES: dict[str, Callable[..., None]] = {
    "reduce": lambda array, axis=0, dtype=None, *, keepdims=False, initial=0, where=True: None,
    "accumulate": lambda array, axis=0, dtype=None: None,
    "reduceat": lambda array, indices, axis=0, dtype=None: None,
    "outer": lambda a, b: None,
    "at": lambda a, indices, b: None,
    "where": lambda condition, x, y: None,
}
_ELSEWHERE = ("out", "like", "device", "subok")


def _parameters(function: Any) -> list[inspect.Parameter] | None:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return None


def _values(parameter: inspect.Parameter, x: Array, arrays: Arrays) -> list[Any]:
    default = parameter.default
    if parameter.name in _BY_NAME:
        return _BY_NAME[parameter.name](x, arrays)
    if default is _REQUIRED:
        return [arrays.moderate(x.shape), arrays.moderate(x.shape[-1:]), 2]
    if parameter.name == "keepdims" or isinstance(default, bool):
        return [default is not True]
    return [default + 1] if isinstance(default, int | float) else []


@attrs.frozen
class _Caller:
    """For a function that is no ufunc."""

    parameters: list[inspect.Parameter]
    options: list[inspect.Parameter]
    arrays: Arrays

    @classmethod
    def of(cls, function: Any, target: Any, arrays: Arrays) -> _Caller:
        is_method = isinstance(getattr(function, "__self__", None), np.ufunc)
        model = _SIGNATURES[function.__name__] if is_method or function is np.where else function
        own = _parameters(target) if callable(target) else None
        parameters = _parameters(model) or own or _parameters(lambda a, axis=None: None) or []
        named = [x for x in parameters if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)]
        options = [x for x in named if x.default is not _REQUIRED and x.name not in _ELSEWHERE]
        return cls(named, options, arrays)

    def required(self, x: Array) -> Iterator[list[Any]]:
        """The usual arguments, and then each other value of each."""
        needed = [each for each in self.parameters if each.default is _REQUIRED]
        first = next((each for each in needed if each.name not in _BY_NAME), None)
        choices = [[x] if each is first else _values(each, x, self.arrays) for each in needed]
        usual = [each[0] for each in choices] or [x]
        yield usual
        for place, values in enumerate(choices):
            yield from ([*usual[:place], each, *usual[place + 1 :]] for each in values[1:])

    def plain(self, x: Array) -> Iterator[Call]:
        return (Call(tuple(args)) for args in self.required(x))

    def on_each_axis(self, x: Array) -> Iterator[Call]:
        args = tuple(next(self.required(x)))
        for option in (each for each in self.options if each.name == "axis"):
            yield from (Call(args, {"axis": each}) for each in _values(option, x, self.arrays))

    def with_options(self, x: Array) -> Iterator[Call]:
        """Each alone, by name and by place, and then the usual values of every two."""
        args = tuple(next(self.required(x)))
        tried = {each.name: _values(each, x, self.arrays) for each in self.options}
        tried = {name: values for name, values in tried.items() if values}
        for name, values in tried.items():
            yield from (Call(args, {name: each}) for each in values)
        tried |= {"axis": [-1]} if "axis" in tried else {}
        for pair in itertools.combinations(tried, 2):
            yield Call(args, {name: tried[name][0] for name in pair})
        for each in self.parameters[len(args) :]:
            if each.kind not in _POSITIONAL or each.name not in tried:
                break
            yield Call(args := (*args, tried[each.name][0]))


def _of_function(function: Any, target: Any, arrays: Arrays) -> Iterator[Call]:
    caller = _Caller.of(function, target, arrays)
    for shape in (_ROW, _MATRIX, (), (1,), (0,)):
        yield from caller.plain(arrays.moderate(shape))
    yield from caller.with_options(arrays.counts(_ROW))
    yield from caller.with_options(arrays.moderate(_MATRIX))
    yield from caller.on_each_axis(arrays.moderate(_CUBE))
    yield from caller.on_each_axis(arrays.extreme(_MATRIX))
    yield from caller.plain(arrays.infinite(_ROW))
    yield from caller.plain(arrays.extreme(_ROW))
    for value in (0, 1):  # more than a byte can count, and few enough for float16
        yield from caller.plain(np.full(300, value, arrays.dtype))


def _of_ufunc(ufunc: np.ufunc, arrays: Arrays) -> Iterator[Call]:
    count = ufunc.nin
    for shapes in ([_ROW] * count, [_MATRIX, *[_MATRIX[1:]] * (count - 1)], [()] * count):
        yield Call(tuple(map(arrays.moderate, shapes)))
    if ufunc.signature:  # its operands have core axes, so their elements do not stand alone
        return
    yield Call(tuple(arrays.moderate((259,)) for _ in range(count)))
    edges = arrays.edges()
    grid = [each.ravel() for each in np.meshgrid(*[edges] * min(count, 2))]
    yield Call((*grid, *(arrays.rng.choice(edges, grid[0].size) for _ in range(count - 2))))
    for number in (2, 3, 0, -1, 0.5) if count == 2 else ():
        yield Call((arrays.moderate(_ROW), number))
    if count == 2:
        yield Call((2, arrays.moderate(_ROW)))


def _of_subscript(writes: bool, arrays: Arrays) -> Iterator[Call]:
    rows, columns = np.array([2, 0, -2]), np.array([1, -1, 3], np.int8)
    for key in [(rows,), (slice(None), columns), (rows, columns)]:
        x = arrays.moderate(_MATRIX)
        yield Call((x, key, arrays.moderate(x[key].shape)) if writes else (x, key))


def calls_of(function: Any, target: Any, arrays: Arrays) -> Iterator[Call]:
    """Small ones first. `target` is what the claim runs in the function's place."""
    if isinstance(function, np.ufunc):
        return _of_ufunc(function, arrays)
    if function in (operator.getitem, operator.setitem):
        return _of_subscript(function is operator.setitem, arrays)
    return _of_function(function, target, arrays)
