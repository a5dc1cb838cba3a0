"""The launches of radix_sort.cl."""

from itertools import cycle

from opdock.plugin import DeviceArray, Launcher, View
from .batches import UINT, Batch

_SPANS_PER_COMPUTE_UNIT = 8
_DIGIT_BITS, _SHARE, _BLOCK_SPANS = 5, 16, 32  # as in the source


def sort(
    launcher: Launcher, batch: Batch, updates: View, top_digit_only: bool = False
) -> tuple[DeviceArray, DeviceArray]:
    """The batch's slots in stable order, and their payloads."""
    slots, payloads, count = batch.slots, updates.array, batch.slots.size
    if batch.geometry.width > 1:
        payloads = launcher.empty(0, UINT)
    elif batch.start or not payloads.dense:
        payloads = launcher.empty(count, payloads.dtype)
        launcher.launch("load_payloads", launcher.groups_for(count), batch.job, updates, payloads)

    tile = _SHARE * launcher.group_size
    span = tile * -(-count // (tile * launcher.compute_units * _SPANS_PER_COMPUTE_UNIT))
    spans, digits = -(-count // span), 1 << _DIGIT_BITS
    # Only skipping leaves updates in the slot past the last.
    bits = max(batch.slot_count - (launcher.call["out_of_range"] == "raise"), 1).bit_length()
    tallies = launcher.empty(digits * spans, UINT)
    sums = launcher.empty(digits * -(-spans // _BLOCK_SPANS) * -(-bits // _DIGIT_BITS), UINT)
    launcher.fill(sums, 0)
    shifts = range(max(bits - _DIGIT_BITS, 0) if top_digit_only else 0, bits, _DIGIT_BITS)
    pairs = [  # which the passes take in turn
        (launcher.empty(count, slots.dtype), launcher.empty(count, payloads.dtype))
        for _ in shifts[:2]
    ]
    for shift, targets in zip(shifts, cycle(pairs)):
        job = count, span, shift, tallies, sums
        launcher.launch("count_digits", spans, slots, *job)
        launcher.launch("reorder", spans, slots, payloads, *job, *targets)
        slots, payloads = targets
    return slots, payloads
