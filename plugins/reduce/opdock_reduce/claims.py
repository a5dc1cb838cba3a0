"""What stands for NumPy's functions under od.fuse."""

import math
from typing import Any

import numpy as np

import opdock as od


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
    if initial is None:
        return total
    return total + (
        np.array(initial, total.dtype)[()] if np.isscalar(initial) else initial.astype(total.dtype)
    )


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


def _spread(finish: Any) -> Any:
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
        wide, own = mean_types(a.dtype if dtype is None else dtype)
        values = a.astype(wide, copy=False) if dtype is None else a
        deviations = values - _wide_mean(a, axis, wide, True, where)
        total = _sum(np.square(deviations), axis, wide, keepdims=keepdims, where=where)
        count = _count(a, axis, keepdims, where) - (ddof if correction is None else correction)
        return finish(
            _divided(total, max(count, 0) if type(count) in (int, float) else np.maximum(count, 0))
        ).astype(own, copy=False)

    return spread


CLAIMS = {
    np.sum: _sum,
    np.mean: mean,
    np.var: _spread(np.positive),
    np.std: _spread(np.sqrt),
    np.any: _truth("any", False),
    np.all: _truth("all", True),
    np.count_nonzero: lambda a, axis=None, *, keepdims=False: od.ops.count_nonzero(
        a, axis=axis, keepdims=keepdims
    ),
}
