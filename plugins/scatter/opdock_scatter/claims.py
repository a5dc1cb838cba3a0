"""NumPy's functions that od.fuse cannot take as they are, and that scatter does the job of."""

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


CLAIMS = {np.bincount: _bincount, np.histogram: _histogram}
