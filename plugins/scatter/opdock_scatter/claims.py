"""What stands for NumPy's functions under od.fuse, and why two of them cannot be fused."""

import operator
from typing import Any, NoReturn

import numpy as np

import opdock as od


def _bincount(*args: Any, **keywords: Any) -> NoReturn:
    raise od.ValidationError(
        "np.bincount gives a shape that depends on the data. For n bins write "
        'od.ops.scatter(None, (x,), 1, reduce="add", shape=(n,)), with any weights in place of 1.'
    )


def _histogram(*args: Any, **keywords: Any) -> NoReturn:
    raise od.ValidationError(
        "np.histogram cannot be fused. Compute each element's bin as an integer, and count them "
        'with od.ops.scatter(None, (bins,), 1, reduce="add", shape=(n,)).'
    )


def _setitem(x: Any, key: tuple[Any, ...], updates: Any) -> Any:
    """The array after the write. The key is whole slices, and then an array for some axes each."""
    indices = tuple(each for each in key if not isinstance(each, slice))
    if x.dtype.kind == "b":
        return _setitem(x.astype(np.uint8), key, updates.astype(np.uint8)).astype(bool)
    return od.ops.scatter(x, indices, updates, axis=len(key) - len(indices))


CLAIMS = {operator.setitem: _setitem, np.bincount: _bincount, np.histogram: _histogram}
