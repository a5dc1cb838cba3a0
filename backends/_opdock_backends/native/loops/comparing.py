"""A new loop against its chain, before it takes over. A compiler may be wrong."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np

from opdock._values.chain import Chain
from opdock._values.dtypes import Array
from opdock._values.info import known_info
from .. import _runtime, passes, threads

# Several whole batches for a compiled fold, whole turns after those, and less than a turn.
_ELEMENTS = 4 * 512 + 3 * 64 + 37


def sample_of(inputs: Sequence[Array]) -> list[Array] | None:
    """Elements from all over a call's inputs, or None if it has none. Made-up ones might be more
    than a stranger's kernel can take."""
    spread = np.broadcast_arrays(*inputs)
    if not spread[0].size:
        return None
    places = np.arange(_ELEMENTS) * max(spread[0].size // _ELEMENTS - 1 | 1, 1) % spread[0].size
    return [each.flat[places] for each in spread]


def _agree(first: Array, second: Array) -> bool:
    """A NaN's sign and payload are free, as they are between devices."""
    bits = f"u{first.itemsize}"
    with np.errstate(all="ignore"):
        same = first.view(bits) == second.view(bits)
        return bool((same | ((first != first) & (second != second))).all())


def gives_the_same(chain: Chain, loop: int, operands: Sequence[Array]) -> bool:
    """`operands` are a sample, and then the scalars."""
    shape = (_ELEMENTS,)
    flat = chain._replace(
        shape=shape,
        steps=tuple(x._replace(out=known_info(shape, x.out.dtype)) for x in chain.steps),
        tails=tuple(x._replace(out=known_info((1,), x.out.dtype)) for x in chain.tails),
        axes=(0,) if chain.tails else (),
    )

    def run(address: int) -> list[Array]:
        tier, outs = _runtime.Tier(), [np.empty(x.shape, x.storage) for x in flat.results]
        tier.adopt(address, 0)
        with contextlib.suppress(IndexError):  # a bad index leaves zeros, and the rest is there
            passes.build(flat, tier)(*outs, *operands)
        return outs

    with threads.serial():
        return all(map(_agree, run(0), run(loop)))
