"""The arithmetic operators, their rules and their references."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opdock import Quant
from opdock.plugin import (
    ALL_FLOATS,
    INTEGERS,
    QUANTIZED,
    Array,
    Attribute,
    Call,
    Elementwise,
    Rescaling,
)

NUMBERS = INTEGERS + ALL_FLOATS

RESCALING = Rescaling(("a", "b"))


def refusal(call: Call) -> str | None:
    if call.dtype in QUANTIZED and call["policy"] == "wrap":
        return f'{call.dtype} always saturates, but policy is "wrap". Leave policy out.'
    return RESCALING.refusal(call)


def _add(a: Any, b: Any, policy: str | None, out_quant: Quant | None) -> Any:
    if out_quant:
        return RESCALING.reference(np.add, a, b, out_quant=out_quant)
    wrapped = np.add(a, b)
    if policy != "saturate" or a.dtype.kind not in "iu":
        return wrapped
    low, high = a.dtype.type(np.iinfo(a.dtype).min), a.dtype.type(np.iinfo(a.dtype).max)
    return np.where(
        b > 0, np.where(wrapped < a, high, wrapped), np.where(wrapped > a, low, wrapped)
    )


def _minimum(a: Array, b: Array) -> Array:
    """NumPy leaves the order of zeros open."""
    return np.where((a == b) & np.signbit(a), a, np.where(a == b, b, np.minimum(a, b)))


def _maximum(a: Array, b: Array) -> Array:
    return np.where((a == b) & np.signbit(b), a, np.where(a == b, b, np.maximum(a, b)))


def _clip(x: Array, low: Array, high: Array) -> Array:
    return _minimum(_maximum(x, low), high)


def _widening(function: Callable[..., Any]) -> Callable[..., Any]:
    """bfloat16 is computed in float32 and rounded, as NumPy does with float16."""

    def reference(*inputs: Array) -> Any:
        if inputs[0].dtype.name != "bfloat16":
            return function(*inputs)
        return function(*(each.astype(np.float32) for each in inputs)).astype(inputs[0].dtype)

    return reference


ADD = Elementwise(
    "add",
    inputs=["a", "b"],
    dtypes=NUMBERS + QUANTIZED,
    attributes=[Attribute("policy", None, choices=["wrap", "saturate"])],
    reference=_add,
    doc="""a + b, with broadcasting.

    `policy` says what integers do when they overflow: "wrap" (the default) or "saturate". It has no
    effect on floats. Quantized inputs always saturate, and need `out_quant` or a quantized `out`.
    """,
)

_BY_ZERO = "An integer divided by 0 gives 0."
_ORDER = "NaN wins, and -0 is below +0."
_TABLE: list[tuple[str, str, tuple[str, ...], Callable[..., Any], str]] = [
    ("mul", "a b", NUMBERS, np.multiply, "a * b, with broadcasting. Integers wrap."),
    ("neg", "x", NUMBERS, np.negative, "-x. Integers wrap."),
    ("abs", "x", NUMBERS, np.abs, "The magnitude of x. The lowest signed integer stays as it is."),
    ("floor_divide", "a b", NUMBERS, np.floor_divide, f"a // b, as in NumPy. {_BY_ZERO}"),
    ("remainder", "a b", NUMBERS, np.remainder, f"a % b, which has the sign of b. {_BY_ZERO}"),
    ("minimum", "a b", NUMBERS, _minimum, f"The lesser of a and b, with broadcasting. {_ORDER}"),
    ("maximum", "a b", NUMBERS, _maximum, f"The greater of a and b, with broadcasting. {_ORDER}"),
    ("clip", "x low high", NUMBERS, _clip, f"minimum(maximum(x, low), high). {_ORDER}"),
    ("div", "a b", ALL_FLOATS, np.divide, "a / b, correctly rounded, with broadcasting."),
    ("sqrt", "x", ALL_FLOATS, np.sqrt, "The square root, correctly rounded. Below -0 it is NaN."),
]
OPERATORS = [ADD] + [
    Elementwise(name, inputs=inputs.split(), dtypes=dtypes, reference=_widening(function), doc=doc)
    for name, inputs, dtypes, function, doc in _TABLE
]
