"""Trace: the steps of one call, as a flat list."""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from opdock._base.errors import ValidationError, errors_about
from opdock._declare.call import items_of, map_items
from opdock._declare.operator import Operator
from opdock._plans.operands import bind_call, take, typed
from opdock._values import literals, providers
from opdock._values.dtypes import Array
from opdock._values.info import Quant
from opdock._values.providers import TracedBase
from . import refusals
from .context import Context
from .steps import Kind, Recipe, Step, What, kind_for, kind_of

_PLAIN = (str, int, float, type, np.dtype, Quant)
_MAX_KEYED_LIST = 16


class Value(TracedBase):
    """The state of a traced value. Traced gives it NumPy's manners."""

    __slots__ = ("_is_array", "_kind", "_number", "_refusal", "_trace")
    _trace: Trace
    _number: int
    _kind: Kind
    _refusal: str | None
    """Why it cannot be written to."""
    _is_array: bool
    """With no axes: whether NumPy has an array here, which += changes, and not a scalar."""


def is_traced(value: Any) -> bool:
    return isinstance(value, Value)


@functools.lru_cache(maxsize=1024, typed=True)
def _as_array(number: Any, dtype: np.dtype[Any], sign: bool) -> Array:
    return providers.in_default_float_mode(literals.literal_array, number, dtype)


def _is_number(value: Any) -> bool:
    kind = type(value)
    return (
        kind is float
        or isinstance(value, np.generic)
        or (kind in (int, bool) and -(2**63) <= value < 2**63)
    )


class Trace:
    def __init__(
        self,
        context: Context,
        make: type[Value],
        compute: Callable[[Trace, Sequence[Any], str], list[Any]],
        locates: bool = False,
    ) -> None:
        self.context, self._make, self._compute = context, make, compute
        self.steps: list[Step] = []
        self.data: dict[int, Any] = {}
        """By step, each leaf's array as the caller gave it."""
        self.lines: list[refusals.Line | None] | None = [] if locates else None
        self.plugin: str | None = None
        """The one whose claim is running."""
        self.is_open = True
        self.captured: dict[int, tuple[Any, int]] = {}
        self.count = self.computed = 0

    def value_of(self, number: int, refusal: str | None = None) -> Any:
        value = self._make()
        value._trace, value._number, value._refusal = self, number, refusal
        value._kind, value._is_array = self.steps[number][0].out, False
        if self.lines is not None:
            self.lines += [refusals.current_line()] * (len(self.steps) - len(self.lines))
        return value

    def add(self, step: Step, refusal: str | None = None) -> Any:
        self.steps.append(step)
        return self.value_of(len(self.steps) - 1, refusal)

    def new_handle(self, value: Value, refusal: str | None = None) -> Any:
        """Another value with the same elements. Steps never change, so a copy costs nothing."""
        return self.value_of(self.number_of(value), refusal)

    def copy(self, value: Value, refusal: str | None = None) -> Any:
        """As `new_handle`, and an array stays an array."""
        made = self.new_handle(value, refusal)
        made._is_array = value._is_array
        return made

    def leaf(self, kind: Kind, array: Any) -> Any:
        self.data[len(self.steps)] = array
        value = self.add((kind.array,), refusals.WRITE_TO_ARGUMENT)
        value._is_array = True
        return value

    def constant(self, number: Any, kind: Kind) -> int:
        if isinstance(number, np.generic) and number.dtype == kind.dtype:
            array = np.asarray(number)
        else:
            array = _as_array(number, kind.dtype, number == 0 and math.copysign(1, number) < 0)
        self.data[len(self.steps)] = array
        self.steps.append((kind.number,))
        return len(self.steps) - 1

    def number_of(self, value: Value) -> int:
        if value._trace is not self or not self.is_open:
            raise ValidationError(refusals.STALE)
        return value._number

    def lift(self, value: Any) -> Any:
        """As a traced value. An array that is no argument becomes one more input."""
        if isinstance(value, Value):
            return value
        if literals.is_literal(value):
            array = literals.natural_array(value)
            kind = kind_of(array.shape, array.dtype)
            self.data[len(self.steps)] = array
            return self.add((kind.array if array.ndim else kind.number,))
        if id(value) not in self.captured:
            if type(value) is np.ndarray:
                leaf = self.leaf(kind_of(value.shape, value.dtype), value)
            else:
                given = take(value)
                array = given.array if type(given.array) is np.ndarray else value
                leaf = self.leaf(kind_for(given.info), array)
            self.captured[id(value)] = value, leaf._number  # kept, so that the id stays its own
        lifted = self.value_of(self.captured[id(value)][1], refusals.WRITE_TO_ARGUMENT)
        lifted._is_array = True
        return lifted

    def spend(self, count: int) -> None:
        self.count += count
        if self.count > refusals.MAX_STEPS:
            raise ValidationError(refusals.TOO_LONG)

    def record(self, what: What, *operands: int, refusal: str | None = None) -> Any:
        self.spend(1)
        return self.add((what, *operands), refusal)

    def compute(self, values: Sequence[Any], construct: str) -> list[Any]:
        """The values as Tensors, now, for the construct that is named."""
        self.computed += 1
        return self._compute(self, values, construct)

    def as_plugin(self, plugin: str | None, function: Any, /, *args: Any, **keywords: Any) -> Any:
        """Call a plugin's function, in which an operator's name means the plugin's own."""
        before, self.plugin = self.plugin, plugin
        try:
            return function(*args, **keywords)
        finally:
            self.plugin = before

    def call(self, op: str, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        """od.ops.OP(*args, **keywords)."""
        context = self.context
        operator = context.catalog.operator(op, self.plugin)
        options = bind_call(operator, tuple(args), keywords)
        inputs = {
            each.name: self._lifted(options.pop(each.name, None), each.role == "index")
            for each in operator.inputs
        }
        out = options.pop("out", None)
        _check_options(operator, options)
        if operator.infer is None:
            return self._run_now(operator, inputs, options)
        target = {} if out is None else {"out": self.writable(out)}
        plan = functools.partial(self._recipe, operator, inputs | target, options)
        key = operator, _operands_key((*inputs.values(), out)), _options_key(options)
        recipe = context.recipes.get(key, plan) if _has_hash(key) else plan()
        result = self._apply(recipe, [x for x in items_of(inputs.values()) if x is not None])
        return result if out is None else self.store(out, result)

    def _apply(self, recipe: Recipe, items: Sequence[Any]) -> Any:
        numbers = []
        for item, kind in zip(items, recipe.operands, strict=True):
            if isinstance(item, Value):
                numbers.append(self.number_of(item))
                continue
            with errors_about(recipe.operator.name):
                if kind.shape:
                    array = providers.in_default_float_mode(
                        literals.literal_array, item, kind.dtype
                    )
                    numbers.append(self.leaf(kind, array)._number)
                else:
                    numbers.append(self.constant(item, kind))
        return self.record(recipe, *numbers)

    def _lifted(self, value: Any, many: bool) -> Any:
        """A tuple is several operands only where `many` are taken, and else a list of numbers."""
        if isinstance(value, tuple):
            return tuple(self._lifted(item, False) for item in value) if many else list(value)
        return value if value is None or literals.is_literal(value) else self.lift(value)

    def _recipe(
        self, operator: Operator, operands: dict[str, Any], options: dict[str, Any]
    ) -> Recipe:
        context = self.context
        described = map_items(operands, lambda x: x._kind.info if is_traced(x) else x)
        engine = context.configure(operator, {**described, **options})
        call = engine.call
        assert call.out
        kinds = tuple(kind_for(info) for info in items_of(call.inputs.values()) if info)
        forms = tuple(
            len(x) if isinstance(x, tuple) else x is not None for x in call.inputs.values()
        )
        settled = {**call.attributes, "kernel": engine.selection.forced}
        recipe = Recipe(operator, forms, settled, kinds, kind_for(call.out))
        with contextlib.suppress(TypeError, ValueError):  # an attribute may have no hash
            same = operator, typed(forms), kinds, typed(tuple(settled.values()))
            recipe = context.recipes.get(same, lambda: recipe)
        context.remember(recipe, engine)
        return recipe

    def _run_now(self, operator: Operator, inputs: dict[str, Any], options: dict[str, Any]) -> Any:
        """An operator whose result is on the host, where the function's Python can use it."""
        values = list(filter(is_traced, items_of(inputs.values())))
        arrays = iter(self.compute(values, f"od.ops.{operator.name}"))
        real = map_items(inputs, lambda x: next(arrays) if is_traced(x) else x)
        bound = {**real, **options, "device": self.context.device}
        engine, operands = self.context.planner.configure(operator, bound)
        return engine.run(operands, bound)

    def writable(self, out: Any) -> Value:
        if not isinstance(out, Value):
            raise ValidationError(refusals.WRITE_TO_UNTRACED)
        if out._refusal:
            raise ValidationError(out._refusal)
        self.number_of(out)
        return out

    def store(self, out: Value, result: Value) -> Any:
        """From now on `out`, under all of its names, stands for `result`."""
        self.writable(out)._number = result._number
        return out


def _has_hash(key: Any) -> bool:
    try:
        hash(key)
    except TypeError:
        return False
    return True


def _operands_key(value: Any, listed: bool = False) -> Any:
    """Numbers count by their types alone. A list, which has no hash, for what is not so plain."""
    if isinstance(value, Value):
        return value._kind
    if type(value) is tuple or (type(value) is list and len(value) <= _MAX_KEYED_LIST):
        listed = listed or type(value) is list
        return type(value), *[_operands_key(each, listed) for each in value]
    if listed and isinstance(value, np.unsignedinteger) and value.itemsize == 8:
        return []  # beside a signed integer, the values decide the type of the list
    return type(value) if value is None or _is_number(value) else []


def _options_key(options: Mapping[str, Any]) -> Any:
    """A list, which has no hash, unless the options are plain."""
    plain = all(each is None or isinstance(each, _PLAIN) for each in items_of(options.values()))
    return typed((*options, *options.values())) if plain else []


def _check_options(operator: Operator, options: dict[str, Any]) -> None:
    if options.pop("device", None) is not None:
        raise ValidationError(
            f"{operator.name}: all steps run on one device. Give device= to the fused function."
        )
    for name, value in options.items():
        if any(isinstance(each, Value) for each in items_of([value])):
            raise ValidationError(
                f"{operator.name}: the attribute {name} is part of the plan, so it cannot be a "
                f"traced value. Pass a number, or compute one with {name}.item()."
            )
