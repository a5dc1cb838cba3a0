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


def _stacked(x: Any) -> Any:
    return np.stack(x) if type(x) in (list, tuple) else x


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    conditions, choices = list(map(_stacked, condlist)), list(map(_stacked, [*choicelist, default]))
    if not conditions or any(np.result_type(each).kind != "b" for each in conditions):
        raise od.ValidationError("np.select takes one or more conditions, which are bools.")
    dtype = np.result_type(*choices)
    result = _typed(choices.pop(), dtype)
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        result = od.ops.where(condition, _typed(choice, dtype), result)
    return result


def _nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    if not (copy or isinstance(x, np.ndarray)):
        raise od.ValidationError("np.nan_to_num with copy=False takes an array.")
    result = x = x if hasattr(x, "dtype") else np.stack(x)
    if x.dtype.kind not in "biuV":  # to NumPy, bfloat16 is no float
        largest = np.finfo(x.dtype).max
        for found, new in (
            (x != x, nan),
            (x == np.inf, largest if posinf is None else posinf),
            (x == -np.inf, -largest if neginf is None else neginf),
        ):
            fitted = np.broadcast_to(new, x.shape) if np.ndim(new) else new
            result = np.where(found, _typed(fitted, x.dtype), result)
    if copy:
        return np.copy(result)
    if result is not x or not x.ndim:  # a scalar, which is refused, looks like no axes at first
        x[...] = result
    return x if x.ndim else x[()]


def _is_float(x: Any) -> bool:
    return x.dtype.kind not in "biu"


_COMPARISONS = np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal

CLAIMS: dict[Any, Any] = {
    **{ufunc: _comparison(ufunc) for ufunc in _COMPARISONS},
    np.where: _where,
    np.select: _select,
    np.nan_to_num: _nan_to_num,
    np.isnan: lambda x: x != x,
    np.isinf: lambda x: abs(x) == np.inf if _is_float(x) else x != x,
    np.isfinite: lambda x: abs(x) < np.inf if _is_float(x) else x == x,
}
