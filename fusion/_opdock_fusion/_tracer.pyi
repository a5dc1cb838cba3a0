"""The extension. Its gates, which only rewritten functions call, are in statements.c."""

from typing import Any

import numpy as np

SMALL: int
LARGE: int
MANY_STEPS: int

class Value:
    """A step with its operands, or once it is computed a leaf with its `data`."""

    what: Any
    operands: tuple[Value, ...]
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    quant: Any
    order: int
    """0 if row-major. Else four bits for each axis: its place by stride, or 15 if it has none."""
    data: Any
    line: Any
    def __init__(self, *what_operands_dtype_shape_quant_order_data: Any) -> None: ...
    def fill(self, data: Any, /) -> None: ...

class Lazy:
    """Its `_value`, unless it has a `_source`. An `_origin` is the caller's array."""

    def __getattr__(self, name: str) -> Any: ...
    def __getitem__(self, key: Any) -> Any: ...
    def __setitem__(self, key: Any, item: Any) -> None: ...

class Trace:
    context: Any
    rules: Any
    programs: Any
    registry: Any
    scope: Any
    """The blocks of od.using that its context is for."""
    outermost: Any
    holders: Any
    """By address, the objects whose attributes were given lazy arrays, or weak references."""
    live: int
    steps: int
    plain: bool
    """All arrays are NumPy's and nothing is refused or noted, so the extension may cut corners."""
    pure: bool
    """It never computes."""
    eager: bool
    """It computes each step at once."""
    defers: bool
    """The caller computes an operator that takes whole arrays, so the extension need not."""
    closed: bool
    locates: bool
    looked: bool
    """Its steps depend on the lengths themselves, so their rule serves no others."""
    def lazy(self, value: Value, is_scalar: bool = False, /) -> Any: ...
    def run(self, function: Any, /, *args: Any, **keywords: Any) -> Any: ...
    def on_real(self, function: Any, /, *args: Any, **keywords: Any) -> Any: ...
    def pending(self) -> list[Value]: ...
    def compute_all(self, why: str, /) -> None: ...

class Fused:
    def __call__(self, *args: Any, **keywords: Any) -> Any: ...

def record(function: Any, fallback: Any, /, *args: Any, **keywords: Any) -> Any:
    """Hands `fallback` over if there is no rule. If that is None, gives the reason instead."""

def flatten(roots: list[Value], /) -> tuple[bytes, bytes, tuple[int, ...], list[Any], list[Any]]:
    """Their key without and with lengths, the lengths, each (value, what, operands), the data."""

def hand_over(function: Any, reason: str | None, /, *args: Any, **keywords: Any) -> Any: ...
def call(function: Any, /, *args: Any, **keywords: Any) -> Any: ...
def current() -> Any: ...
def verdict_on(function: Any, /) -> tuple[int, Any, Any]: ...
def set_attribute(item: Any, holder: Any, name: str, /) -> None: ...
def before_attribute(holder: Any, name: str, /) -> None: ...
def is_small(item: Any, /) -> bool: ...
def compute_one(lazy: Any, /) -> None: ...
def order_of(array: Any, /) -> int: ...
def run_actions(actions: Any, slots: list[Any], /) -> None: ...
def forget_recent() -> None: ...
def install(*known: Any) -> None: ...
