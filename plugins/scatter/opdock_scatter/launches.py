"""How each OpenCL strategy applies a batch."""

from opdock.plugin import Launcher, View

from .batches import TURNS, UINT, Batch
from .sorting import sort

# Atomics stop queueing once they spread over about this many words.
_UNCROWDED_WORDS = 1 << 17
_MAX_TABLE_COPIES = 256
# A larger table outgrows a GPU's cache, so the updates are first grouped by the part that they hit.
_CACHED_SLOTS = 1 << 23
_CHUNK_BYTES = 16
_WINDOW, _LONG_RUN = 8, 256  # as in sorted.cl


def by_atomics(launcher: Launcher, batch: Batch, updates: View, out: View) -> None:
    groups = launcher.groups_for(batch.slots.size * batch.geometry.width)
    launcher.launch("apply_atomics", groups, batch.job, batch.slots, updates, out)


def by_last_update(launcher: Launcher, batch: Batch, updates: View, out: View) -> None:
    geometry, start, job, slots = batch
    affordable = min(_UNCROWDED_WORDS, slots.size // 16) // out.array.size
    copies = 1 << max(min(affordable, _MAX_TABLE_COPIES).bit_length() - 1, 0)
    table = launcher.empty(copies * geometry.slots, UINT)
    launcher.fill(table, 0)
    if geometry.width == 1 and geometry.slots > _CACHED_SLOTS:
        slots, values = sort(launcher, batch, updates, top_digit_only=True)
        start, updates = 0, View(values)
    launcher.launch("claim_slots", launcher.groups_for(slots.size), job, slots, copies, table)
    groups = launcher.groups_for(-(-out.array.size // TURNS))
    launcher.launch("apply_claims", groups, job, table, copies, start, updates, out)


def by_sorting(launcher: Launcher, batch: Batch, updates: View, out: View) -> None:
    runs = batch.job, *sort(launcher, batch, updates)
    count, width = batch.slots.size, batch.geometry.width
    windows = -(-count // _WINDOW)
    if width > 1:
        chunk = _CHUNK_BYTES // out.array.dtype.itemsize
        lanes = 1 if width % chunk else chunk
        groups = launcher.groups_for(windows * (width // lanes))
        launcher.launch("fold_rows", groups, *runs, lanes, updates, out)
        return
    most = min(count // (_LONG_RUN + 1), batch.geometry.slots)
    long_runs = launcher.empty(1 + most, UINT)
    launcher.fill(long_runs, 0)
    launcher.launch("fold_runs", launcher.groups_for(windows), *runs, out, long_runs)
    launcher.launch("fold_long_runs", most, *runs, out, long_runs)
