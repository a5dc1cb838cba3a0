"""The cast operator, its rules and its reference."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opdock import Quant, Tensor, TensorInfo
from opdock.plugin import (
    ALL_FLOATS,
    INTEGERS,
    QUANTIZED,
    Array,
    Attribute,
    Call,
    Elementwise,
    Sample,
    Values,
)

TYPES = ("bool", *INTEGERS, *ALL_FLOATS, *QUANTIZED)
ROUNDINGS = {"trunc": np.trunc, "nearest": np.rint, "floor": np.floor, "ceil": np.ceil}


def refusal(call: Call) -> str | None:
    source, target = call.dtype, call["dtype"]
    saturates = target in QUANTIZED or (target in INTEGERS and source in ALL_FLOATS + QUANTIZED)
    if saturates and call["policy"] == "wrap":
        return f'{source} to {target} always saturates, but policy is "wrap". Leave policy out.'
    if call["rounding"] not in ("trunc", "nearest") and target in ALL_FLOATS + QUANTIZED:
        return (
            f"{target} is always rounded to the nearest, but rounding is {call['rounding']!r}. "
            "Leave rounding out."
        )
    return None


def _to_integers(whole: Array, storage: np.dtype[Any]) -> Array:
    """Saturated, with NaN as 0. No float need hold the highest integer."""
    limits = np.iinfo(storage)
    too_high = whole >= float(limits.max + 1)
    fitting = np.where(too_high | np.isnan(whole), 0, np.maximum(whole, float(limits.min)))
    return np.where(too_high, storage.type(limits.max), fitting.astype(storage))


def reference(
    x: Any, dtype: str, policy: str | None, rounding: str, out_quant: Quant | None
) -> Any:
    storage = TensorInfo((), dtype, out_quant).storage
    x = x.dequantize() if isinstance(x, Tensor) else x
    x = x.astype(np.float32) if x.dtype.name in ("float16", "bfloat16") else x
    if out_quant:
        steps = np.rint(x.astype(np.float32) / np.float32(out_quant.scale))
        return _to_integers(np.where(np.isnan(steps), 0, steps) + out_quant.zero_point, storage)
    if dtype in INTEGERS and x.dtype.kind == "f":
        return _to_integers(ROUNDINGS[rounding](x), storage)
    if dtype in INTEGERS and x.dtype.kind != "b" and policy == "saturate":
        x = np.clip(x, *shared_range(x.dtype, storage))
    return x.astype(storage)


def shared_range(one: np.dtype[Any], other: np.dtype[Any]) -> tuple[int, int]:
    first, second = np.iinfo(one), np.iinfo(other)
    return max(first.min, second.min), min(first.max, second.max)


def _samples(dtype: str, shape: tuple[int, ...]) -> Iterator[Sample]:
    typical = "uint8" if dtype == "float32" else "float32"
    for target in dict.fromkeys([typical, *TYPES]):
        yield Sample(Values(shape), dtype=target)
        if target in INTEGERS and dtype in INTEGERS:
            yield Sample(Values(shape), dtype=target, policy="saturate")
        elif target in INTEGERS and dtype != "bool":
            yield from (Sample(Values(shape), dtype=target, rounding=r) for r in [*ROUNDINGS][1:])


CAST = Elementwise(
    "cast",
    inputs=["x"],
    dtypes=TYPES,
    out_dtype=Attribute("dtype", None, choices=TYPES, positional=True),
    attributes=[
        Attribute("policy", None, choices=["wrap", "saturate"]),
        Attribute("rounding", "trunc", choices=ROUNDINGS),
    ],
    reference=reference,
    samples=_samples,
    doc="""x as another type. `dtype` may be left out when `out` is given.

    Integers wrap, or with policy="saturate" stop at the limits. A float becomes an integer by
    `rounding` ("trunc", "nearest", "floor" or "ceil") and always saturates; NaN gives 0. A number
    becomes a float by one rounding, to the nearest even. Whatever is not zero is true. A quantized
    result needs `out_quant` or a quantized `out`; there NaN gives the zero point.
    """,
)
