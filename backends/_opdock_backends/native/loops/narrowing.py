"""The narrowest type in which each step of integers gives the same bits.

Kernels say two things, since the back end knows no operator. `bounds` gives the range of a result
from its operands' ranges: if all of those fit a narrower type, the step runs in that. `low_bits`
says how many low bits of the operands decide so many of the result: if no later step needs more,
the rest may be wrong.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import attrs
import numpy as np

from opdock._values.chain import Chain, ChainStep
from opdock._values.dtypes import INTEGERS, TABLE
from opdock._values.info import TensorInfo
from ..kernels import NativeLink, Range

_NARROW = ("uint8", "int8", "uint16", "int16", "uint32", "int32")
_ALL_BITS = 64


class Typed(NamedTuple):
    """A step as the loop computes it."""

    link: NativeLink
    mask_size: int = 1
    """For a step on bools: the bytes of its lanes."""


def _size(dtype: str) -> int:
    return TABLE[dtype].size


def _whole_range(dtype: str) -> Range:
    return (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)) if dtype in INTEGERS else (0, 1)


def _fits(dtype: str, ranges: Sequence[Range]) -> bool:
    lowest, highest = _whole_range(dtype)
    return all(lowest <= low and high <= highest for low, high in ranges)


def _is_whole(chain: Chain, step: ChainStep) -> bool:
    """Whether it works on integers and bools alone, none of which is a view of another type."""
    signature, values = step.link.signature, chain.values
    return all(each in INTEGERS or each == "bool" for each in signature.types) and all(
        values[each].dtype == signature.input(place) for place, each in enumerate(step.operands)
    )


def _retyped(link: NativeLink, dtype: str) -> NativeLink | None:
    """With `dtype` in place of the call's type and the result's, where those are wider."""

    def narrowed(own: str) -> str:
        return dtype if _size(dtype) < _size(own) else own

    call, operator = link.call, link.operator
    assert call.out
    own, out = narrowed(call.dtype), narrowed(call.out.dtype)
    if own not in link.kernel.dtypes or all(x.out != out for x in operator.signatures(own)):
        return None
    inputs = {
        each.name: TensorInfo(call[each.name].shape, each.dtype or own) for each in operator.inputs
    }
    call = attrs.evolve(call, dtype=own, inputs=inputs, out=TensorInfo(call.out.shape, out))
    return link._replace(call=call, params=link.kernel.configure(operator, call))


def _ranges(
    chain: Chain, steps: Mapping[int, ChainStep], known: Mapping[int, int]
) -> tuple[list[Range], set[int]]:
    """Of every value, and the steps whose results their kernels vouch for."""
    ranges, bounded = [_whole_range(info.dtype) for info in chain.values], set()
    for value, number in known.items():
        ranges[value] = number, number
    for value, step in steps.items():
        link = step.link
        found = link.kernel.bounds and link.kernel.bounds(
            link.call, *(ranges[each] for each in step.operands)
        )
        if found and _fits(step.out.dtype, [found]):
            ranges[value] = int(found[0]), int(found[1])
            bounded.add(value)
    return ranges, bounded


def _choices(
    chain: Chain, steps: Mapping[int, ChainStep], known: Mapping[int, int]
) -> dict[int, list[str]]:
    """The types that would do for each step, narrowest first. It works back from the results."""
    ranges, bounded = _ranges(chain, steps, known)
    first, choices = len(chain.inputs) + len(chain.scalars), {}
    needed = dict.fromkeys([*chain.stored, *(x.operands[0] for x in chain.tails)], _ALL_BITS)
    for value, step in reversed(list(enumerate(chain.steps, first))):
        link, operands, bits = step.link, [ranges[each] for each in step.operands], _ALL_BITS
        if value in steps:
            wanted = min(needed.get(value, 0), 8 * _size(step.out.dtype))
            low = link.kernel.low_bits and link.kernel.low_bits(link.call, wanted, *operands)
            wrapping = [x for x in _NARROW[::2] if low and 8 * _size(x) >= max(low, wanted)]
            exact = [x for x in _NARROW if _fits(x, [*operands, ranges[value]])]
            exact = exact if value in bounded else []
            if exact and not (wrapping and _size(wrapping[0]) <= _size(exact[0])):
                choices[value] = exact
            else:
                choices[value], bits = wrapping, low or _ALL_BITS
        for each, (lowest, highest) in zip(step.operands, operands, strict=True):
            # The answer may rest on a small operand's range, as a shift's does on its count.
            is_small = lowest >= 0 and highest < 1 << bits
            needed[each] = max(needed.get(each, 0), _ALL_BITS if is_small else bits)
    return choices


def _lane_size(dtype: str) -> int:
    """16-bit floats and quantized elements are computed as float32."""
    row = TABLE[dtype]
    return max(row.size, 4) if row.kind == "f" or row.quantized else row.size


def narrowed(chain: Chain, joined: Collection[int], known: Mapping[int, int]) -> dict[int, Typed]:
    """For each value in `joined`. `known` has the scalars that are built-in integers.

    No step gets narrower than its operands are held, since packing them would cost what it saves.
    """
    first = len(chain.inputs) + len(chain.scalars)
    steps = {value: step for value, step in enumerate(chain.steps, first) if value in joined}
    whole = {value: step for value, step in steps.items() if _is_whole(chain, step)}
    choices, typed = _choices(chain, whole, known), {}
    held = [_size(info.dtype) for info in chain.values]
    held[len(chain.inputs) : first] = [1] * len(chain.scalars)
    for value, step in steps.items():
        link, widest = step.link, max(held[each] for each in step.operands)
        if link.signature.compute == "bool":
            widens = "#define OD_MASKS " in link.kernel.defines and not link.signature.quantizes
            typed[value] = Typed(link, widest if widens else 1)
            held[value] = typed[value].mask_size
            continue
        retyped = (_retyped(link, x) for x in choices.get(value, ()) if _size(x) >= widest)
        typed[value] = Typed(next(filter(None, retyped), link))
        signature = typed[value].link.signature
        is_mask = signature.out == "bool"
        held[value] = _lane_size(signature.compute) if is_mask else _size(signature.out)
    return typed
