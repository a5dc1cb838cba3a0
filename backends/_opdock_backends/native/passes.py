"""A Chain on the CPU: the steps' own row functions, run in turn over small blocks."""

from __future__ import annotations

import ctypes

from opdock._values.chain import Chain, ChainStep, Count, Lookup
from ..sources import PARAM, format_of
from . import _runtime
from .abi import Fold
from .kernels import DEFAULT_MIN_WORKLOAD_BYTES

_SCALARS, _SCRATCH = _runtime.PASS_ARRAYS, _runtime.PASS_ARRAYS + 1
# Of the widest value. Larger blocks leave the first-level cache, and smaller ones pay for calls.
_BLOCK_BYTES = 4096
_MAX_SCRATCH_BYTES = 16 << 10
_MIN_BLOCK = 64
# A compiled loop is about so many times as fast, so a thread needs that much more to be worth it.
_COMPILED_GAIN = 3


def _blocks(chain: Chain, in_arrays: set[int]) -> dict[int, int]:
    """A block for each step's result that no array holds. One is reused when its value is dead."""
    first, sizes = (
        len(chain.inputs) + len(chain.scalars),
        [x.storage.itemsize for x in chain.values],
    )
    last_use = {
        each: value for value, step in enumerate(chain.steps, first) for each in step.operands
    }
    blocks: dict[int, int] = {}
    free: list[int] = []
    count = 0
    for value, step in enumerate(chain.steps, first):
        dead = [x for x in dict.fromkeys(step.operands) if last_use[x] == value and x in blocks]
        # A row function may write over an input only if their elements have one size.
        free += [blocks[x] for x in dead if sizes[x] == sizes[value]]
        if value not in in_arrays:
            blocks[value] = free.pop() if free else count
            count = max(count, blocks[value] + 1)
        free += [blocks[x] for x in dead if sizes[x] != sizes[value]]
    return blocks


def arrays_of(chain: Chain) -> tuple[list[int], dict[int, int]]:
    """The outputs, stored and then only folded, and each array's number: the inputs follow them."""
    inputs = len(chain.inputs)
    folded = (tail.operands[0] for tail in chain.tails if tail.operands[0] >= inputs)
    outputs = list(dict.fromkeys([*chain.stored, *folded]))
    return outputs, {value: place for place, value in enumerate([*outputs, *range(inputs)])}


def uncounted(chain: Chain) -> Chain:
    """To its loop, indices that are counted are one more output."""
    if not (chain.tails and type(chain.tails[0].link) is Count):
        return chain
    return chain._replace(stored=tuple(arrays_of(chain)[0]), tails=())


def _row_function(chain: Chain, step: ChainStep) -> tuple[int, bytes]:
    """Its entry and its params. Those of the extension's own start with a few integers."""
    link, last = step.link, chain.values[step.operands[-1]]

    def packed(*numbers: int) -> bytes:
        return b"".join(PARAM.pack(each, 0, 0) for each in numbers)

    if type(link) is Lookup:
        return _runtime.LOOKUP_ENTRY, packed(*map(format_of, (step.out.dtype, last.dtype)), *link)
    entry, sizes = ctypes.addressof(link.entry), (last.storage.itemsize, step.out.storage.itemsize)
    if isinstance(link.entry, Fold):
        return _runtime.UNROLLED_ENTRY, packed(entry, len(step.operands), *sizes) + link.params
    return entry, link.params


def build(chain: Chain, tier: _runtime.Tier) -> _runtime.Pass:
    inputs, sizes = len(chain.inputs), [info.storage.itemsize for info in chain.values]
    outputs, arrays = arrays_of(chain)
    blocks = _blocks(chain, set(arrays))
    count = max(blocks.values(), default=-1) + 1
    widest = max(sizes)
    block = min(_BLOCK_BYTES, _MAX_SCRATCH_BYTES // max(count, 1)) // widest
    block = max(block - block % _MIN_BLOCK, _MIN_BLOCK)

    def place(value: int) -> tuple[int, int]:
        if value in arrays:
            return arrays[value], 0
        if value in blocks:
            return _SCRATCH, blocks[value] * block * widest
        return _SCALARS, (value - inputs) * _runtime.SCALAR_BYTES

    read = {each for step in (*chain.steps, *chain.tails) for each in step.operands}
    steps = (
        (
            *_row_function(chain, step),
            value not in read,
            tuple(map(place, (value, *step.operands))),
        )
        for value, step in enumerate(chain.steps, inputs + len(chain.scalars))
    )
    tails = (
        (ctypes.addressof(tail.link.entry), tail.link.params, arrays[tail.operands[0]])
        for tail in uncounted(chain).tails
    )
    count_end = 0, 0, 0, False, 0
    for link, (indices, number), out in (x for x in chain.tails if type(x.link) is Count):
        index_format = format_of(chain.values[indices].dtype)
        count_end = arrays[indices], index_format, number - inputs, link.skips, out.size
    work, lone = len(chain.steps) + len(chain.tails), DEFAULT_MIN_WORKLOAD_BYTES // widest
    workload = max(lone * 2 // (work + 1), 4 * block)
    return _runtime.Pass(
        steps=tuple(steps),
        tails=tuple(tails),
        results=tuple((info.storage, info.ndim) for info in chain.results),
        sizes=bytes(sizes[value] for value in arrays),
        outputs=len(outputs),
        scalars=len(chain.scalars),
        block=block,
        scratch_bytes=count * block * widest,
        min_workloads=(workload, max(workload, min(workload * _COMPILED_GAIN, lone))),
        rank=len(chain.shape),
        reduced=sum(1 << axis for axis in chain.axes),
        positions=chain.positions,
        tier=tier,
        count=count_end,
    )
