"""How each OpenCL strategy applies a batch."""

from functools import partial

import numpy as np

from opdock.plugin import Launcher, View
from .batches import TURNS, UINT, Batch, Finish, stages_runs
from .sorting import sort

# Atomics stop queueing once they spread over about this many words.
_UNCROWDED_WORDS = 1 << 17
_MAX_TABLE_COPIES = 256
# A larger table outgrows a GPU's cache, so the updates are first grouped by the part that they hit.
_CACHED_SLOTS = 1 << 23
_WINDOW, _LONG_RUN = 8, 256  # as in sorted.cl


def _copies(batch: Batch, out: View) -> int:
    """Where slots are few, groups spread over copies of a table, so that their atomics do not
    queue for the same words. A power of two."""
    affordable = min(_UNCROWDED_WORDS, batch.slots.size // 16) // out.array.size
    return 1 << max(min(affordable, _MAX_TABLE_COPIES).bit_length() - 1, 0)


def neutral(reduce: str, dtype: np.dtype[np.number]) -> float:
    if reduce not in ("max", "min"):
        return 0
    lowest, highest = (
        (-np.inf, np.inf)
        if dtype.kind == "f"
        else (np.iinfo(dtype.name).min, np.iinfo(dtype.name).max)
    )
    return lowest if reduce == "max" else highest


def by_atomics(launcher: Launcher, batch: Batch, updates: View, out: View) -> Finish:
    groups = launcher.groups_for(batch.slots.size * batch.geometry.width)
    apply = partial(launcher.launch, "apply_atomics", groups, batch.job, batch.slots, updates)
    if (copies := _copies(batch, out)) == 1:
        return partial(apply, copies, out)
    table = launcher.empty(copies * out.array.size, out.array.dtype)
    launcher.fill(table, neutral(launcher.call["reduce"], table.dtype))
    apply(copies, View(table))
    groups = launcher.groups_for(table.size)
    return partial(launcher.launch, "merge_copies", groups, batch.job, table, copies, out)


def by_last_update(launcher: Launcher, batch: Batch, updates: View, out: View) -> Finish:
    geometry, slot_count, start, job, slots, _ = batch
    copies = _copies(batch, out)
    table = launcher.empty(copies * slot_count, UINT)
    launcher.fill(table, 0)
    if geometry.width == 1 and slot_count > _CACHED_SLOTS:
        slots, values = sort(launcher, batch, updates, top_digit_only=True)
        start, updates = 0, View(values)
    launcher.launch("claim_slots", launcher.groups_for(slots.size), job, slots, copies, table)
    groups = launcher.groups_for(-(-out.array.size // TURNS))
    return partial(launcher.launch, "apply_claims", groups, job, table, copies, start, updates, out)


def by_sorting(launcher: Launcher, batch: Batch, updates: View, out: View) -> Finish:
    runs = batch.job, *sort(launcher, batch, updates)
    count, width = batch.slots.size, batch.geometry.width
    windows = -(-count // _WINDOW)
    if width > 1:
        lanes = 1 if width % launcher.chunk_lanes else launcher.chunk_lanes
        groups = launcher.groups_for(windows * (width // lanes))
        return partial(launcher.launch, "fold_rows", groups, *runs, lanes, updates, out)
    most = min(count // (_LONG_RUN + 1), batch.slot_count) * stages_runs(launcher.call)
    long_runs = launcher.empty(1 + most, UINT)
    launcher.fill(long_runs, 0)

    def fold() -> None:
        launcher.launch("fold_runs", launcher.groups_for(windows), *runs, out, long_runs)
        if most:
            launcher.launch("fold_long_runs", most, *runs, out, long_runs)

    return fold
