"""Running a plugin's claim on a NumPy function, or an operator's call, to find its steps."""

from __future__ import annotations

import contextlib
import contextvars
import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from opdock._base.errors import Error, PluginError, ValidationError, errors_about
from opdock._base.trees import find_within
from opdock._declare.call import items_of, map_items
from opdock._declare.elementwise import Elementwise
from opdock._declare.operator import Operator
from opdock._declare.reduction import Reduction
from opdock._plans.operands import bind_call, typed
from opdock._values import literals, providers
from opdock._values.info import broadcast_shapes
from opdock._values.tensor import info_of
from . import _tracer, joins, making, refusals, roles, views
from ._tracer import Value
from .steps import NUMBER, Recipe
from .trace import Trace, describe, is_lazy, leaf

plugin = contextvars.ContextVar[str | None]("plugin", default=None)
"""The one whose function is running. To it, an operator's name means its own operator."""
OWN = making.FUNCTIONS | joins.FUNCTIONS
"""What fusion claims for itself."""
_UFUNC_DEFAULTS = {"where": True, "order": "K", "subok": True}
# No ufuncs, but these places are promoted together as a ufunc's are, so numbers there are data.
_PROMOTED = {np.where: (1, 2), np.clip: (0, 1, 2)}


def as_plugin(name: str | None, function: Any, /, *args: Any, **keywords: Any) -> Any:
    token = plugin.set(name)
    try:
        return function(*args, **keywords)
    finally:
        plugin.reset(token)


def is_number(item: Any) -> bool:
    return type(item) in (int, float, bool) or issubclass(type(item), np.number | np.bool_)


class Claiming:
    """One call. `numbers` has the values that stand for its numbers, each with its place."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self.numbers = trace, dict[Value, int]()

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        if isinstance(function, Operator):
            return self._operator(function, args, keywords)
        if type(function) is np.ufunc:
            return self._ufunc(function, args, keywords)
        given, places = list(args), _PROMOTED.get(function, ())
        promoted = [given[n] for n in places if n < len(given)]
        if (
            places
            and len(promoted) == len(places)
            and all(is_lazy(x) or is_number(x) for x in promoted)
        ):
            dtype = np.result_type(*(x.dtype if is_lazy(x) else x for x in promoted), False)
            for place in places if dtype.isbuiltin == 1 and is_lazy(given[0]) else ():
                given[place] = self._number(given[place], dtype, place)
        return self._claimed(function, given, keywords)

    def _number(self, number: Any, dtype: np.dtype[Any], place: int | None) -> Any:
        """An integer that does not fit stays as it is: a comparison can use it, others refuse."""
        if is_lazy(number):
            return number
        if (array := providers.number_as_array(number, dtype)) is None:
            try:
                with np.errstate(all="ignore"):
                    array, place = np.array(number, dtype), None
            except OverflowError:
                if dtype.kind not in "biu":
                    raise
                return number
        value = leaf(array, None, NUMBER)
        if place is not None and not isinstance(number, bool | np.bool_):
            self.numbers[value] = place
        return self._trace.lazy(value, True)

    def _claimed(self, function: Any, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        catalog = self._trace.context.catalog
        owner, target = catalog.claim(function) or (None, OWN[function])
        if isinstance(target, str):
            return _tracer.record(catalog.operator(target, owner), None, *args, **keywords)
        try:
            return as_plugin(owner, target, *args, **keywords)
        except TypeError as error:
            if type(function) is np.ufunc and not isinstance(error, Error):
                fault = f"but its function fails on that ufunc's inputs: {error}"
                raise PluginError(
                    f"the plugin {owner} claims {refusals.name_of(function)}, {fault}"
                ) from error
            taken = inspect.signature(target).parameters
            for name in keywords.keys() - taken.keys():
                raise ValidationError(refusals.option(function, f"{name}=")) from None
            if "positional argument" in str(error):
                raise ValidationError(refusals.option(function, "options given by place")) from None
            raise

    def _ufunc(self, ufunc: Any, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        """The claim gets values of the types of NumPy's loop."""
        dtype, casting = keywords.pop("dtype", None), keywords.pop("casting", "same_kind")
        mask = keywords.pop("where", True) if ufunc.nout == 1 else True
        for name, value in keywords.items():
            if value is not _UFUNC_DEFAULTS.get(name):
                raise ValidationError(refusals.option(ufunc, f"{name}="))
        args = [x if is_lazy(x) or is_number(x) else making.lift(x) for x in args]
        types = [
            type(x)
            if type(x) in (int, float)
            else views.native(np.result_type(getattr(x, "dtype", x)))
            for x in args
        ]
        signature = (None,) * ufunc.nin + (None if dtype is None else np.dtype(dtype),) * ufunc.nout
        loop = ufunc.resolve_dtypes(
            (*types, *[None] * ufunc.nout), signature=signature, casting=casting
        )
        operands = [
            making.as_type(x, to) if is_lazy(x) else self._number(x, to, place)
            for place, (x, to) in enumerate(zip(args, loop, strict=False))
        ]
        result = self._claimed(ufunc, operands, {})
        if ufunc.nout > 1:
            return result
        shape = broadcast_shapes(*[x._value.shape for x in operands if is_lazy(x)])
        expected, made = info_of(shape or (), loop[-1], None), is_lazy(result) and describe(result)
        if made != expected:
            claim = self._trace.context.catalog.claim(ufunc)
            raise PluginError(
                f"the plugin {claim and claim.plugin} claims {refusals.name_of(ufunc)}, and must "
                f"give a traced value of {expected}, but gave {made or repr(result)}."
            )
        if mask is not True:  # NumPy leaves the other elements open, so only its shape counts
            result = np.where(mask, result, result)
        return self._trace.lazy(views.copy_of(result), not result.ndim)

    def _operator(self, op: Operator, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        options, inputs, context = bind_call(op, tuple(args), keywords), {}, self._trace.context
        for each in op.inputs:  # a tuple is several operands only where indices are taken
            given = options.pop(each.name, None)
            inputs[each.name] = (
                list(given) if type(given) is tuple and each.role != "index" else given
            )
        inputs = map_items(inputs, lambda x: making.lift(x) if find_within(x, is_lazy) else x)
        for name in options.keys() - {"out"}:
            if find_within(options[name], is_lazy):
                raise ValidationError(
                    f"{op.name}: the attribute {name} is part of the plan, so it cannot be a "
                    f"traced value. Pass a number, or compute one with {name}.item()."
                )
        engine = context.configure(
            op, map_items({**options, **inputs}, lambda x: describe(x) if is_lazy(x) else x)
        )
        call, operands = engine.call, []
        # With no array beside them, the numbers themselves may decide the type.
        has_type = any(
            is_lazy(inputs[x.name]) for x in op.inputs if x.role == "value" and not x.dtype
        )
        for place, (name, given) in enumerate(inputs.items()):
            for item, info in zip(items_of([given]), items_of([call[name]]), strict=True):
                if info and not is_lazy(item):
                    with errors_about(op.name):
                        array = literals.literal_array(item, info.storage)
                    is_data = has_type and item is given and is_number(item) and place < len(args)
                    item = (
                        self._number(item, info.storage, place)
                        if is_data
                        else making.constant(array, self._trace)
                    )
                operands += [item] if info else []
        forms = tuple(len(x) if type(x) is tuple else x is not None for x in call.inputs.values())
        settled = {**call.attributes, "kernel": engine.selection.forced}
        is_whole = not (isinstance(op, Elementwise | Reduction) or engine.kernel._composer)
        is_whole = is_whole and roles.may_fail(engine)
        recipe = Recipe(op, forms, settled, is_whole)
        with contextlib.suppress(TypeError, ValueError):  # an attribute may have no hash
            recipe = context.recipes.get(
                (op, is_whole, typed((*forms, *settled.values()))), lambda: recipe
            )
        context.engines.get((recipe, *map(describe, operands)), lambda: engine)
        self._trace.looked |= not engine.fits_all_lengths
        values, results = tuple(map(views.value_of, operands)), []
        for result, out in enumerate(call._results):
            what = recipe.only(result) if call.outs else recipe
            value = Value(what, values, out.storage, out.shape, out.quant)
            results.append(self._trace.lazy(value, op.gives_scalars and not out.shape))
        return tuple(results) if call.outs else results[0]
