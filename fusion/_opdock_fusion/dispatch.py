"""From a NumPy function to the plugin that claims it, with NumPy's own promotion."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from opdock._base.errors import Error, PluginError, ValidationError
from opdock._values import dtypes, providers
from opdock._values.info import broadcast_shapes
from . import refusals
from .replay import replayed
from .steps import view_of
from .trace import Trace, Value

_UFUNC_DEFAULTS = {"where": True, "order": "K", "subok": True}
_BOOL = np.dtype(bool)


def claimed(trace: Trace, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    claim = trace.context.catalog.claims.get(function)
    if claim is None:
        raise refusals.unclaimed(function)
    if isinstance(claim.target, str):
        return trace.as_plugin(claim.plugin, trace.call, claim.target, args, keywords)
    # Its own copies, so that the views it takes do not count as the function's.
    copies = [trace.new_handle(x, x._refusal) if isinstance(x, Value) else x for x in args]
    try:
        result = trace.as_plugin(claim.plugin, claim.target, *copies, **keywords)
    except TypeError as error:
        if isinstance(error, Error):
            raise
        if isinstance(function, np.ufunc):  # which has no options that the user could get wrong
            raise PluginError(
                f"the plugin {claim.plugin} claims {refusals.name_of(function)}, but its function "
                f"fails on that ufunc's inputs: {error}"
            ) from error
        require_options(function, claim.target, args, keywords)
        raise
    # But an argument or a view that it returns shares its elements with the function's value.
    for given, copy in zip(args, copies, strict=True):
        if copy is result:
            return given
        if isinstance(copy, Value) and isinstance(result, Value) and result._refusal:
            given._refusal = copy._refusal
    return result


def require_options(
    function: Any, target: Callable[..., Any], args: Sequence[Any], keywords: Mapping[str, Any]
) -> None:
    signature = inspect.signature(target)
    try:
        signature.bind(*args, **keywords)
    except TypeError:
        unknown = [f"{name}=" for name in keywords if name not in signature.parameters]
        if unknown:
            raise refusals.option(function, unknown[0]) from None
        raise refusals.option(function, "these arguments", "Pass its options by name") from None


def as_type(value: Value, dtype: np.dtype[Any]) -> Any:
    if value._kind.quant:
        raise ValidationError(refusals.QUANTIZED.format(value._kind.info.dtype))
    if value._kind.dtype == dtype:
        return value
    return replayed(value._trace, np.astype, (value, dtype), claimed, np.astype, (value, dtype), {})


def broadcast(value: Value, shape: tuple[int, ...], refusal: str | None = None) -> Any:
    trace, kind = value._trace, value._kind
    if kind.shape == shape:
        return trace.new_handle(value, refusal)
    return trace.record(view_of(kind, "broadcast", shape), trace.number_of(value), refusal=refusal)


@functools.lru_cache(maxsize=4096)
def _loop(
    ufunc: np.ufunc, types: tuple[Any, ...], dtype: Any, casting: Any
) -> tuple[np.dtype[Any], ...]:
    signature = (None,) * ufunc.nin + (dtype,) * ufunc.nout
    try:
        return ufunc.resolve_dtypes(
            (*types, *[None] * ufunc.nout), signature=signature, casting=casting
        )
    except (TypeError, ValueError) as error:
        raise ValidationError(f"{refusals.name_of(ufunc)}: {error}") from None


@functools.lru_cache(maxsize=1024, typed=True)
def _as_scalar(number: Any, dtype: np.dtype[Any], text: str) -> Any:
    """An integer that does not fit stays as it is: a comparison can use it, and others refuse."""
    try:
        with np.errstate(all="ignore"):
            return providers.in_default_float_mode(np.array, number, dtype)[()]
    except OverflowError:
        return number


def apply_ufunc(
    trace: Trace,
    ufunc: np.ufunc,
    inputs: Sequence[Any],
    dtype: Any = None,
    casting: str = "same_kind",
) -> Any:
    """The claim gets traced values of the loop's types, and numbers as scalars of those."""
    if ufunc not in trace.context.catalog.claims:
        raise refusals.unclaimed(ufunc)
    operands = list(inputs)
    types: list[Any] = []
    for place, each in enumerate(inputs):
        kind = type(each)
        if kind is float or kind is int:
            types.append(kind)
        elif kind is bool or isinstance(each, np.generic):
            types.append(_BOOL if kind is bool else each.dtype)
        else:
            operands[place] = each = trace.lift(each)
            types.append(each._kind.dtype)
    loop = _loop(ufunc, tuple(types), dtype, casting)
    for place, each in enumerate(operands):
        if not isinstance(each, Value):
            operands[place] = _as_scalar(each, loop[place], "" if each else str(each))
        elif each._kind.dtype is not loop[place] or each._kind.quant:
            operands[place] = as_type(each, loop[place])
    result = claimed(trace, ufunc, operands, {})
    if ufunc.nout > 1:
        return result
    shape = broadcast_shapes(*[each._kind.shape for each in operands if isinstance(each, Value)])
    made = result._kind if isinstance(result, Value) else None
    if not made or (made.dtype, made.shape) != (loop[-1], shape):
        plugin = trace.context.catalog.claims[ufunc].plugin
        raise PluginError(
            f"the plugin {plugin} claims {refusals.name_of(ufunc)}, and must give a traced value "
            f"of {loop[-1]} {shape}, but gave {result!r}."
        )
    return trace.new_handle(result)


def plain_ufunc(trace: Trace, ufunc: np.ufunc, *inputs: Any) -> Any:
    if type(inputs[-1]) is np.ndarray or type(inputs[0]) is np.ndarray:  # a captured one
        inputs = tuple([trace.lift(x) if type(x) is np.ndarray else x for x in inputs])
    return replayed(trace, ufunc, inputs, apply_ufunc, ufunc, inputs)


def assign(out: Any, result: Value, casting: Any = "same_kind") -> Any:
    """What NumPy does with `out=`."""
    trace, source = result._trace, result._kind
    target = trace.writable(out)._kind
    if not np.can_cast(source.dtype, target.dtype, casting):
        raise ValidationError(
            f"NumPy does not write {source.dtype} into {target.dtype}. Write x = x + y for x += y, "
            f"or cast the result with .astype(np.{dtypes.name_of(target.dtype)})."
        )
    if broadcast_shapes(source.shape, target.shape) != target.shape:
        raise ValidationError(
            f"a result of shape {source.shape} does not fit into {target.shape}. Write x = x + y "
            "for x += y."
        )
    return trace.store(out, broadcast(as_type(result, target.dtype), target.shape))


def call_ufunc(
    trace: Trace, ufunc: np.ufunc, method: str, inputs: Sequence[Any], options: dict[str, Any]
) -> Any:
    if method != "__call__":
        raise ValidationError(
            f"{refusals.name_of(ufunc)}.{method} cannot be fused. For reduce write np.sum, np.max "
            "or their like; for outer, broadcast; and for at, od.ops.scatter."
        )
    outs, dtype = options.pop("out", ()), options.pop("dtype", None)
    casting = options.pop("casting", "same_kind")
    if options.get("where", True) is not True:
        remedy = f"Write y = np.where(mask, {refusals.name_of(ufunc)}(...), y), which never warns"
        raise refusals.option(ufunc, "where=", remedy)
    for name, value in options.items():
        if name not in _UFUNC_DEFAULTS or not (
            type(value) in (bool, str) and value == _UFUNC_DEFAULTS[name]
        ):
            raise refusals.option(ufunc, f"{name}=")
    if outs and ufunc.nout > 1:
        raise refusals.option(ufunc, "out=", "Use the values that it returns")
    if outs:
        trace.writable(outs[0])
    result = apply_ufunc(trace, ufunc, inputs, None if dtype is None else np.dtype(dtype), casting)
    return assign(outs[0], result, casting) if outs else result
