"""What stands for NumPy's functions under od.fuse."""

from typing import Any

import numpy as np

import opdock as od


def _astype(x: Any, dtype: Any, /, *, copy: bool = True) -> Any:
    if x.dtype == dtype:
        return x.copy() if copy else x
    return od.ops.cast(x, dtype=np.dtype(dtype))


CLAIMS = {np.astype: _astype}
