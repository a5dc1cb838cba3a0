"""The sub operator, its rules and its reference."""

from typing import Any

import numpy as np

from opdock import Quant, Tensor
from opdock.plugin import ALL_FLOATS, INTEGERS, QUANTIZED, Array, Attribute, Call, Elementwise

# Up to here a 16-bit value times a ratio, minus another, stays finite in float32.
MAX_RATIO = 2.0**111


def ratio(quant: Quant, out_quant: Quant) -> np.float32:
    with np.errstate(all="ignore"):
        return np.float32(quant.scale) / np.float32(out_quant.scale)


def refusal(call: Call) -> str | None:
    if call.dtype not in QUANTIZED:
        return None
    if call["policy"] == "wrap":
        return f'{call.dtype} always saturates, but policy is "wrap". Leave policy out.'
    for name in call.inputs:
        if ratio(call[name].quant, call["out_quant"]) > MAX_RATIO:
            return (
                f"the scale of {name} ({call[name].quant.scale:g}) is more than 2**111 times the "
                f"output's ({call['out_quant'].scale:g}). Give the output a larger scale."
            )
    return None


def _rescaled(x: Tensor, out_quant: Quant) -> Array:
    assert x.quant
    return (x.numpy().astype(np.float32) - x.quant.zero_point) * ratio(x.quant, out_quant)


def reference(a: Any, b: Any, policy: str | None, out_quant: Quant | None) -> Any:
    if out_quant:
        limits = np.iinfo(a.dtype)
        rounded = np.rint(_rescaled(a, out_quant) - _rescaled(b, out_quant))
        return np.clip(rounded + out_quant.zero_point, limits.min, limits.max).astype(a.dtype)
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
