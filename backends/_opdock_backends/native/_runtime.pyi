"""The C extension, built from extension/."""

import inspect
import types
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

_P = ParamSpec("_P")
_R = TypeVar("_R")

ABI_VERSION: int
MAX_THREADS: int
LOOKUP_ENTRY: int
UNROLLED_ENTRY: int
PASS_ARRAYS: int
SCALAR_BYTES: int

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
        reduction: tuple[int, bool, int, bool] = ...,
        later_outs: int = 0,
    ) -> None:
        """With `reduction`, `entry` is an od_fold. It gives the fields of a reduce_axes: the
        reduced axes as bits, `positions`, `first_position` and `saves`."""

    def __call__(self, *operands: Any) -> Any: ...

class Tier:
    """Whether the passes that share it run their chain or a compiled loop.

    A call first has `wake` called with its inputs and scalars: the first time, when the time of
    `wake_after` is up, and when a scalar that the loop holds has changed.
    """

    @property
    def changed(self) -> int:
        """A bit for each scalar that has not kept its first value."""

    @property
    def is_compiled(self) -> bool: ...
    def adopt(self, loop: int, built_in: int, /) -> None:
        """The address of an od_loop or 0, and a bit for each scalar that it holds as a constant."""

    def wake_after(self, seconds: float, /) -> None:
        """Only the time in the passes counts."""

class Pass:
    """Chained row functions and the reductions at their end (see chain.h and reduce_loop.h).

    The chain's arrays have the item `sizes`. The first `outputs` of them are written: the stored
    results, and then values that are only folded. A step is (od_entry, params, may_stream, places),
    with a (base, offset) for its result and each input. The base is an array's number, PASS_ARRAYS
    for the scalars, or one more for the scratch. A tail is (od_fold, params, an array's number).
    `results` gives (dtype, rank) of the stored results and then of the tails. The inputs give the
    lengths. `min_workloads` has that of the chain, and that of a compiled loop. `count` has
    the fields of a count_end (see tables.h).
    """

    tier: Any

    def __init__(
        self,
        steps: tuple[tuple[int, bytes, bool, tuple[tuple[int, int], ...]], ...],
        tails: tuple[tuple[int, bytes, int], ...],
        results: tuple[tuple[np.dtype[Any], int], ...],
        sizes: bytes,
        outputs: int,
        scalars: int,
        block: int,
        scratch_bytes: int,
        min_workloads: tuple[int, int],
        rank: int,
        reduced: int,
        positions: bool,
        tier: Tier,
        count: tuple[int, int, int, bool, int],
    ) -> None: ...
    def __call__(self, *operands: Any) -> tuple[Any, ...]:
        """Takes an array or None for each result, the inputs, and the scalars as 0-d arrays."""

class Sweep:
    """Passes that run band by band; see the core's Sweep for its numbers and its call.

    A member is a pass, and for each of its inputs and scalars a value with a bit for each of the
    pass's axes along which that has one element. `wake` gets the inputs when a tier is due.
    """

    members: tuple[tuple[Pass, tuple[tuple[int, int], ...]], ...]

    def __init__(
        self,
        members: tuple[tuple[Pass, tuple[tuple[int, int], ...]], ...],
        rank: int,
        inputs: int,
        stored: tuple[int, ...],
        wake: Callable[..., None],
    ) -> None: ...
    def __call__(self, *operands: Any) -> tuple[Any, ...]: ...

class Dispatcher:
    """Calls `resolve`, which returns (result, route), unless it has a route for such arguments."""

    __name__: str
    __qualname__: str
    __signature__: inspect.Signature
    def __init__(self, resolve: Callable[..., tuple[Any, Any]], sets: int) -> None: ...
    def __call__(self, *args: Any, **keywords: Any) -> Any: ...
    def _name_inputs(self, names: tuple[str, ...], /) -> None: ...
    def _forget(self) -> None: ...

class Untraced:
    """Calls a function with torch.compile's tracer paused."""

    def __init__(self, caller: types.CodeType, /) -> None: ...
    def __call__(self, function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any: ...

def describe_processor() -> tuple[bytes, bytes, list[str]]:
    """The vendor, the model, and the instruction-set extensions that this process may use."""

def resize_pool(threads: int, /) -> None: ...
def keep_freed(size: int, /) -> None:
    """Bound the bytes that freed results leave for later ones; see recycling.c."""

def empty(shape: tuple[int, ...], dtype: np.dtype[Any], /) -> Any:
    """As np.empty, in such memory."""

def copy(source: Any, target: Any, /) -> None:
    """Of one type, with broadcasting and threads. They are the same view or do not overlap."""

def set_serial(serial: bool, /) -> bool:
    """Keep this thread's calls off the pool, or let them on again. Returns the previous state."""

def in_default_float_mode(function: Callable[_P, _R], /, *args: _P.args, **kwargs: _P.kwargs) -> _R:
    """Call with round-to-nearest and denormals, and then restore the caller's mode."""

def declare_classes(
    tensor: type, immutable: tuple[type, ...], scope_in_use: list[Any], logs: list[Any], /
) -> None:
    """Tell dispatchers the Tensor class, the classes whose instances count by identity, and the
    lists that show open blocks of od.using and od.record."""

def number_as_array(number: Any, dtype: np.dtype[Any], /) -> Any:
    """A 0-d array, or None if an integer type cannot hold the number."""
