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


def _ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


CLAIMS = {
    **dict.fromkeys([np.min, np.amin], _extreme("min", np.minimum, "propagate")),
    **dict.fromkeys([np.max, np.amax], _extreme("max", np.maximum, "propagate")),
    np.nanmin: _extreme("min", np.minimum, "omit"),
    np.nanmax: _extreme("max", np.maximum, "omit"),
    np.argmin: lambda a, axis=None, *, keepdims=False: od.ops.argmin(
        a, axis=axis, keepdims=keepdims
    ),
    np.argmax: lambda a, axis=None, *, keepdims=False: od.ops.argmax(
        a, axis=axis, keepdims=keepdims
    ),
    np.ptp: _ptp,
}
