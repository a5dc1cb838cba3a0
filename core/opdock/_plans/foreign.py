"""Which adapter, if any, a call's arrays need. An adapter loads only when its arrays appear."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from .._values import arrays
from .._values.tensor import Tensor


class Adapter(Protocol):
    def run(self, plan_for: Callable[[Mapping[str, Any]], Any], bound: Mapping[str, Any]) -> Any:
        """Serve a call of `od.ops.NAME` or `plan.run`, whose arguments are `bound` by name.

        `plan_for(bound)` validates such arguments and gives their Plan.
        """


def adapter_for(bound: Mapping[str, Any]) -> Adapter | None:
    if "dask.array" not in sys.modules and "pyopencl.array" not in sys.modules:
        return None
    items = [
        item for each in bound.values() for item in (each if isinstance(each, tuple) else [each])
    ]
    if any(arrays.is_dask(item._data if isinstance(item, Tensor) else item) for item in items):
        return importlib.import_module("opdock._adapters.dask")
    if any(map(arrays.is_pyopencl, items)):
        return importlib.import_module("opdock._adapters.pyopencl")
    return None
