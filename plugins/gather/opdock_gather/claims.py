"""What stands for NumPy's functions under od.fuse."""

import operator
from typing import Any

import numpy as np

import opdock as od


def _take(a: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Any:
    if mode != "raise":
        raise od.ValidationError(
            f"np.take cannot be fused with mode={mode!r}. Use np.clip or % on the indices."
        )
    return od.ops.gather(a.ravel() if axis is None else a, (indices,), axis=axis or 0)


def _getitem(x: Any, key: tuple[Any, ...]) -> Any:
    """The key is whole slices, and then an array for each of some axes."""
    indices = tuple(each for each in key if not isinstance(each, slice))
    return od.ops.gather(x, indices, axis=len(key) - len(indices))


CLAIMS = {np.take: _take, operator.getitem: _getitem}
