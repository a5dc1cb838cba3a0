"""What stands for NumPy's functions under od.fuse."""

import functools
import inspect
import math
from typing import Any

import numpy as np

import opdock as od

_NO_INITIAL = object()
_EUCLIDEAN = (1, 2), (2, "fro"), (2, "f")
"""Norms, by the number of axes and ord=."""


def _as(initial: Any, dtype: np.dtype[Any]) -> Any:
    if np.ndim(initial):
        raise od.ValidationError("initial= is one number.")
    return np.array(initial, dtype)[()] if np.isscalar(initial) else initial.astype(dtype)


def _chosen(a: Any, where: Any, otherwise: Any) -> Any:
    return (
        a
        if where is True
        else np.where(np.broadcast_to(where, a.shape), a, a.dtype.type(otherwise))
    )


def _sum(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    x = _chosen(a if dtype is None else a.astype(dtype, copy=False), where, 0)
    total = od.ops.sum(x, axis=axis, keepdims=keepdims)
    total = total if dtype is None else total.astype(dtype, copy=False)
    return total if initial is None else total + _as(initial, total.dtype)


def _truth(op: str, neutral: bool) -> Any:
    def reduce(a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = True) -> Any:
        return getattr(od.ops, op)(_chosen(a, where, neutral), axis=axis, keepdims=keepdims)

    return reduce


def mean_types(dtype: Any) -> tuple[np.dtype[Any], np.dtype[Any]]:
    """What a mean is computed in, and its type."""
    own = np.dtype(np.float64 if np.dtype(dtype).kind in "biu" else dtype)
    return np.dtype(np.float32) if own.itemsize == 2 else own, own


def _count(a: Any, axis: Any, keepdims: bool, where: Any) -> Any:
    if where is not True:
        return np.count_nonzero(np.broadcast_to(where, a.shape), axis, keepdims=keepdims)
    axes = range(a.ndim) if axis is None else np.lib.array_utils.normalize_axis_tuple(axis, a.ndim)
    return math.prod(a.shape[each] for each in axes)


def _divided(total: Any, count: Any) -> Any:
    """In float64 where the total's type cannot hold the count."""
    if type(count) in (int, float) and float(total.dtype.type(count)) == count:
        return total / count
    return (total.astype(np.float64) / count).astype(total.dtype)


def _wide_mean(a: Any, axis: Any, wide: np.dtype[Any], keepdims: bool, where: Any) -> Any:
    # A sum of narrow integers is exact as it is, and several times as fast.
    exact = a.dtype.kind in "biu" and a.dtype.itemsize < 8 and a.size < 2**31 and wide.itemsize == 8
    total = _sum(a, axis, None if exact else wide, keepdims=keepdims, where=where)
    return _divided(total.astype(wide, copy=False), _count(a, axis, keepdims, where))


def mean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    if dtype is not None and np.dtype(dtype).kind in "biu":
        total = _sum(a, axis, dtype, keepdims=keepdims, where=where)
        return (total.astype(np.float64) / _count(a, axis, keepdims, where)).astype(dtype)
    wide, own = mean_types(a.dtype if dtype is None else dtype)
    return _wide_mean(a, axis, wide, keepdims, where).astype(own, copy=False)


def _spread(finish: Any, omits_nan: bool = False) -> Any:
    def spread(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        *,
        ddof: float = 0,
        keepdims: bool = False,
        where: Any = True,
        correction: float | None = None,
    ) -> Any:
        if dtype is not None and np.dtype(dtype).kind in "biu":
            raise od.ValidationError(
                "np.var and np.std cannot be fused with an integer dtype=. Cast the result."
            )
        if ddof and correction is not None:
            raise od.ValidationError("np.var and np.std take ddof= or correction=, but not both.")
        omits = omits_nan and a.dtype.kind == "f"
        where = _not_nan(a, where) if omits else where
        wide, own = mean_types(a.dtype if dtype is None else dtype)
        values = a.astype(wide, copy=False) if dtype is None else a
        deviations = values - _wide_mean(a, axis, wide, True, where)
        if omits:  # NumPy keeps these in a copy of `a`, whatever dtype= is
            deviations = deviations.astype(mean_types(a.dtype)[0], copy=False)
        total = _sum(np.square(deviations), axis, wide, keepdims=keepdims, where=where)
        count = _count(a, axis, keepdims, where) - (ddof if correction is None else correction)
        total = np.where(count > 0, total, np.nan) if omits else total
        return finish(
            _divided(total, max(count, 0) if type(count) in (int, float) else np.maximum(count, 0))
        ).astype(own, copy=False)

    return spread


def _not_nan(a: Any, where: Any) -> Any:
    """To NumPy's nansum and its kin, bfloat16 is no float."""
    if a.dtype.kind != "f":
        return where
    return a == a if where is True else (a == a) & np.broadcast_to(where, a.shape)


def _nansum(a: Any, *args: Any, **options: Any) -> Any:
    return np.sum(np.where(a != a, 0, a) if a.dtype.kind == "f" else a, *args, **options)


def _nanmean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    return mean(a, axis, dtype, keepdims=keepdims, where=_not_nan(a, where))


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """In the steps of NumPy's own."""
    x = x if x.dtype.kind in "fc" else x.astype(np.float64)
    axis = axis if axis is None or type(axis) is tuple else (int(axis),)
    options, rank = {"axis": axis, "keepdims": keepdims}, x.ndim if axis is None else len(axis)
    if (ord is None and (axis is None or rank in (1, 2))) or (rank, ord) in _EUCLIDEAN:
        # With no axis NumPy takes a dot product, which squares float16 in float32.
        wide = x.astype(mean_types(x.dtype)[0], copy=False) if axis is None else x
        return np.sqrt(np.sum(wide * wide, **options).astype(x.dtype, copy=False))
    if rank != 1 or isinstance(ord, str):
        raise od.ValidationError(
            f"np.linalg.norm cannot be fused with ord={ord!r} over {rank} axes. Give it one axis, "
            "or make the call outside the fused function."
        )
    if ord in (np.inf, -np.inf):
        return abs(x).max(**options, initial=0) if ord > 0 else abs(x).min(**options)
    if ord in (0, 1):
        return np.sum(abs(x) if ord else (x != 0).astype(x.dtype), **options)
    total = np.sum((abs(x) ** ord).astype(x.dtype, copy=False), **options)
    return total ** np.reciprocal(ord, dtype=x.dtype)


def _ufunc_reduce(ufunc: np.ufunc, whole: Any) -> Any:
    """`whole` is the same reduction, as a function that takes dtype=."""

    def reduce(
        array: Any,
        axis: Any = 0,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        initial: Any = _NO_INITIAL,
        where: Any = True,
    ) -> Any:
        if initial is None:
            raise od.ValidationError("a reduction cannot be fused with initial=None. Leave it out.")
        axis = None if not array.ndim and axis in (0, -1) else axis
        result = whole(array, axis, dtype, keepdims=keepdims, where=where)
        return result if initial is _NO_INITIAL else ufunc(result, _as(initial, result.dtype))

    return reduce


def _of_truths(function: Any) -> Any:
    """NumPy takes no dtype= but bool for these."""
    return lambda a, axis, dtype, **options: function(a, axis, **options)


def _is_odd(a: Any, axis: Any, **options: Any) -> Any:
    return np.sum(a != 0, axis, **options) & 1 == 1


def _as_array(a: Any) -> Any:
    if type(a) in (list, tuple):
        return np.stack([_as_array(each) for each in a])
    return a if hasattr(a, "dtype") else np.asarray(a)


def _of_sequences_too(claim: Any) -> Any:
    """As in np.mean([a, b], axis=0)."""
    first = next(iter(inspect.signature(claim).parameters))

    @functools.wraps(claim)
    def stacking(*args: Any, **options: Any) -> Any:
        return claim(_as_array(args[0] if args else options.pop(first)), *args[1:], **options)

    return stacking


_CLAIMS = {
    np.sum: _sum,
    np.mean: mean,
    np.nansum: _nansum,
    np.nanmean: _nanmean,
    np.nanvar: _spread(np.positive, omits_nan=True),
    np.nanstd: _spread(np.sqrt, omits_nan=True),
    np.linalg.norm: _norm,
    np.add.reduce: _ufunc_reduce(np.add, _sum),
    np.logical_or.reduce: _ufunc_reduce(np.logical_or, _of_truths(np.any)),
    np.logical_and.reduce: _ufunc_reduce(np.logical_and, _of_truths(np.all)),
    np.logical_xor.reduce: _ufunc_reduce(np.logical_xor, _of_truths(_is_odd)),
    np.var: _spread(np.positive),
    np.std: _spread(np.sqrt),
    np.any: _truth("any", False),
    np.all: _truth("all", True),
    np.count_nonzero: lambda a, axis=None, *, keepdims=False: od.ops.count_nonzero(
        a, axis=axis, keepdims=keepdims
    ),
}
CLAIMS = {function: _of_sequences_too(claim) for function, claim in _CLAIMS.items()}
