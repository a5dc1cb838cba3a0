"""The sub operator, its rules and its reference."""

from typing import Any

import numpy as np

from opdock import Quant
from opdock.plugin import (
    ALL_FLOATS,
    INTEGERS,
    QUANTIZED,
    Attribute,
    Call,
    Elementwise,
    Rescaling,
)

RESCALING = Rescaling(("a", "b"))


def refusal(call: Call) -> str | None:
    if call.dtype in QUANTIZED and call["policy"] == "wrap":
        return f'{call.dtype} always saturates, but policy is "wrap". Leave policy out.'
    return RESCALING.refusal(call)


def reference(a: Any, b: Any, policy: str | None, out_quant: Quant | None) -> Any:
    if out_quant:
        return RESCALING.reference(np.subtract, a, b, out_quant=out_quant)
    wrapped = np.subtract(a, b)
    if policy != "saturate" or a.dtype.kind not in "iu":
        return wrapped
    low, high = a.dtype.type(np.iinfo(a.dtype).min), a.dtype.type(np.iinfo(a.dtype).max)
    return np.where(
        b > 0, np.where(wrapped > a, low, wrapped), np.where(wrapped < a, high, wrapped)
    )


SUB = Elementwise(
    "sub",
    inputs=["a", "b"],
    dtypes=INTEGERS + ALL_FLOATS + QUANTIZED,
    attributes=[Attribute("policy", None, choices=["wrap", "saturate"])],
    reference=reference,
    doc="""a - b, with broadcasting.

    `policy` says what integers do when they overflow: "wrap" (the default) or "saturate". It has no
    effect on floats. Quantized inputs always saturate, and need `out_quant` or a quantized `out`.
    """,
)
