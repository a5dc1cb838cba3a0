"""The C extension, built from _extension/."""

import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

_P = ParamSpec("_P")
_R = TypeVar("_R")

ABI_VERSION: int
MAX_OPERANDS: int
MAX_THREADS: int

class Runner:
    """A native kernel with a plan's parameters. Call it with the inputs, then out or None."""

    def __init__(
        self,
        entry: int,
        params: bytes,
        out_dtype: np.dtype[Any] | None,
        out_shape: tuple[int, ...],
        in_place: int,
        min_workload: int,
        max_result_bytes: int,
        any_layout: bool,
        finish: Callable[..., Any] | None,
        fail: Callable[..., Any],
    ) -> None: ...
    def __call__(self, *operands: Any) -> Any: ...

class Dispatcher:
    """Calls `resolve`, which returns (result, route), unless it has a route for such arguments."""

    __name__: str
    __qualname__: str
    __signature__: inspect.Signature
    def __init__(self, resolve: Callable[..., tuple[Any, Any]], sets: int) -> None: ...
    def __call__(self, *args: Any, **keywords: Any) -> Any: ...
    def _name_inputs(self, names: tuple[str, ...], /) -> None: ...
    def _forget(self) -> None: ...

def describe_processor() -> tuple[bytes, bytes, list[str]]:
    """The vendor, the model, and the instruction-set extensions that this process may use."""

def resize_pool(threads: int, /) -> None: ...
def set_serial(serial: bool, /) -> bool:
    """Keep this thread's calls off the pool, or let them on again. Returns the previous state."""

def in_default_float_mode(function: Callable[_P, _R], /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
    """Call with round-to-nearest and denormals, and then restore the caller's mode."""

def declare_classes(tensor: type, immutable: tuple[type, ...], /) -> None:
    """Tell dispatchers the Tensor class, and the classes whose instances count by identity."""
