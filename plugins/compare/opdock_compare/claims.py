"""What stands for NumPy's functions under od.fuse."""

from typing import Any

import numpy as np

import opdock as od


def _comparison(ufunc: np.ufunc) -> Any:
    """By true values, also where no one type holds both sides."""

    def compare(a: Any, b: Any) -> Any:
        if type(a) is int or type(b) is int:  # beyond the other's range, so its sign decides
            signs = (1 if a > 0 else -1, 0) if type(a) is int else (0, 1 if b > 0 else -1)
            return np.full_like(b if type(a) is int else a, ufunc(*signs), bool)
        if a.dtype == b.dtype:
            return getattr(od.ops, ufunc.__name__)(a, b)
        signed, if_negative = (a, ufunc(-1, 0)) if a.dtype.kind == "i" else (b, ufunc(0, -1))
        return np.where(signed < 0, if_negative, ufunc(a.astype(np.uint64), b.astype(np.uint64)))

    return compare


def _where(condition: Any, x: Any = None, y: Any = None, /) -> Any:
    if x is None or y is None:
        raise od.ValidationError(
            "np.where(condition) gives a shape that depends on the data. Write "
            "np.where(condition, a, b), or return the condition."
        )
    dtype = np.result_type(
        *[np.asarray(each) if type(each) in (list, tuple) else each for each in (x, y)]
    )
    return od.ops.where(_typed(condition, np.dtype(bool)), _typed(x, dtype), _typed(y, dtype))


def _typed(x: Any, dtype: np.dtype[Any]) -> Any:
    if (
        type(x) is int
        and dtype.kind in "iu"
        and not np.iinfo(dtype).min <= x <= np.iinfo(dtype).max
    ):
        raise od.ValidationError(
            f"np.where: {dtype} cannot hold {x}. Widen the other choice with .astype."
        )
    if isinstance(x, od.Tensor):
        return od.ops.cast(x, dtype)
    if hasattr(x, "astype"):
        return x.astype(dtype, copy=False)
    with np.errstate(over="ignore"):
        return np.array(x, dtype)[()]


def _is_float(x: Any) -> bool:
    return x.dtype.kind not in "biu"


_COMPARISONS = np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal

CLAIMS: dict[Any, Any] = {
    **{ufunc: _comparison(ufunc) for ufunc in _COMPARISONS},
    np.where: _where,
    np.isnan: lambda x: x != x,
    np.isinf: lambda x: abs(x) == np.inf if _is_float(x) else x != x,
    np.isfinite: lambda x: abs(x) < np.inf if _is_float(x) else x == x,
}
