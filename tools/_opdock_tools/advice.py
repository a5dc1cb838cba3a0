"""Remedies for operands of the wrong type. Each works on any kind of array, on any device."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from opdock._values import dtypes


def cast(name: str, dtype: str) -> str:
    quant = ", out_quant=od.Quant(scale, zero_point)" if dtype in dtypes.QUANTIZED else ""
    return f'od.ops.cast({name}, "{dtype}"{quant})'


def _target(given: set[str], accepted: Sequence[str]) -> str:
    plain = [each for each in dtypes.TABLE if each in accepted and each not in dtypes.QUANTIZED]
    # A 16-bit float holds any byte, but hardly what is computed from it.
    roomy = [each for each in plain if each in given or each not in ("float16", "bfloat16")]
    if lossless := dtypes.narrowest_for(given, roomy) or dtypes.narrowest_for(given, plain):
        return lossless
    widest = (plain or accepted)[-1]
    # uint64 would turn every negative float into 0.
    return "int64" if widest == "uint64" and "int64" in plain else widest


def to_one_type(given: Mapping[str, str], accepted: Sequence[str]) -> str:
    """Casts to one of the `accepted` types, which lose nothing or as little as can be."""
    target = _target(set(given.values()), accepted)
    casts = [cast(name, target) for name, own in given.items() if own != target]
    subject = (
        "it"
        if len(given) == 1
        else "one of them"
        if len(casts) == 1
        else "both"
        if len(casts) == 2
        else "them"
    )
    advice = f"Cast {subject}, e.g. {' and '.join(casts)}."
    if len(set(given.values())) > 1 and set(given.values()) & set(accepted) & {*dtypes.QUANTIZED}:
        return f"{advice} Or quantize real values to one type, with od.Tensor.quantize."
    masks = [name for name, own in given.items() if own == "bool"]
    if len(given) == 2 and len(masks) == 1:
        (other,) = given.keys() - masks
        return (
            f"To keep {other} where {masks[0]} is true, use od.ops.where({masks[0]}, {other}, 0). "
            f"For true as 1, c{advice[1:]}"
        )
    return advice
