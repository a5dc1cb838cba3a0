"""What stands for NumPy's functions under od.fuse."""

from typing import Any

import numpy as np

import opdock as od


def _extreme(op: str, pairwise: np.ufunc, nan: str) -> Any:
    def reduce(
        a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = True
    ) -> Any:
        options = {"axis": axis, "keepdims": keepdims, "nan": nan}
        if initial is None:
            if where is not True:
                raise od.ValidationError(
                    f"{op} has no value for no elements, so where= needs initial=."
                )
            return getattr(od.ops, op)(a, **options)
        if np.ndim(initial):
            raise od.ValidationError("initial= is one number.")
        a = a if hasattr(a, "dtype") else np.stack(a)
        initial = (
            np.array(initial, a.dtype)[()] if np.isscalar(initial) else initial.astype(a.dtype)
        )
        if not a.size:
            return np.full_like(np.any(a, axis, keepdims=keepdims), initial, a.dtype)
        chosen = a if where is True else np.where(np.broadcast_to(where, a.shape), a, initial)
        found = getattr(od.ops, op)(chosen, **options)
        if nan == "omit":
            found, initial = (
                np.where(found != found, initial, found),
                np.where(initial != initial, found, initial),
            )
        return pairwise(found, initial)

    return reduce


def _ufunc_reduce(extreme: Any) -> Any:
    def reduce(
        array: Any,
        axis: Any = 0,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        a = array if hasattr(array, "dtype") else np.stack(array)
        a = a if dtype is None else a.astype(dtype, copy=False)
        axis = None if not a.ndim and axis in (0, -1) else axis
        return extreme(a, axis, keepdims=keepdims, initial=initial, where=where)

    return reduce


def _ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


_MIN, _NANMIN = (_extreme("min", np.minimum, nan) for nan in ("propagate", "omit"))
_MAX, _NANMAX = (_extreme("max", np.maximum, nan) for nan in ("propagate", "omit"))

CLAIMS = {
    **dict.fromkeys([np.min, np.amin], _MIN),
    **dict.fromkeys([np.max, np.amax], _MAX),
    np.nanmin: _NANMIN,
    np.nanmax: _NANMAX,
    np.minimum.reduce: _ufunc_reduce(_MIN),
    np.maximum.reduce: _ufunc_reduce(_MAX),
    np.fmin.reduce: _ufunc_reduce(_NANMIN),
    np.fmax.reduce: _ufunc_reduce(_NANMAX),
    np.argmin: lambda a, axis=None, *, keepdims=False: od.ops.argmin(
        a, axis=axis, keepdims=keepdims
    ),
    np.argmax: lambda a, axis=None, *, keepdims=False: od.ops.argmax(
        a, axis=axis, keepdims=keepdims
    ),
    np.ptp: _ptp,
}
