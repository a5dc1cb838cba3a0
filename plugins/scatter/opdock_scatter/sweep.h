/* One thread's walk over a run of updates, in order, applying those that are its own. */
#pragma once

#include "slots.h"

/* Prefetching into that cache instead of the first saves up to a third of the time on Zen 4. */
#define SECOND_LEVEL 2

/* The arithmetic of one element type; see folds.h. */
typedef struct {
  int64_t (*elements)(int reduce, void *base, uint64_t extent, const int64_t *slots,
                      const void *values, const int32_t *chosen, int64_t count);
  void (*row)(int reduce, void *row, const void *values, int64_t count);
} folds;

typedef struct {
  const batch *updates;
  const destination *to;
  const folds *fold;
  int reduce;
  int64_t start, end;               /* of the updates */
  int64_t first_slot, end_slot;     /* its own share of the destination */
  int64_t first_column, end_column; /* and of each row */
} sweep;

/* Lists the places of the sweep's own slots, without a branch: it could not be predicted. */
static int64_t choose(const sweep *self, const int64_t *slots, int64_t count, int32_t *chosen) {
  const uint64_t first = (uint64_t)self->first_slot, share = (uint64_t)self->end_slot - first;
  int64_t found = 0;
#pragma GCC unroll 8
  for (int64_t item = 0; item < count; item++) {
    if (item % 8 == 0) __builtin_prefetch(slots + item + BLOCK);
    chosen[found] = (int32_t)item;
    found += (uint64_t)slots[item] - first < share;
  }
  return found;
}

static bool all_below(const int64_t *slots, int64_t count, int64_t extent) {
  int64_t signs = 0;
  for (int64_t item = 0; item < count; item++) signs |= slots[item] | (extent - 1 - slots[item]);
  return signs >= 0;
}

/* Folds `count` values into a strided tensor, from its row-major position `start`. */
static void fold_strided(const od_call *call, const folds *fold, int reduce, const od_tensor *to,
                         int64_t start, const void *values, int64_t count) {
  int64_t block[BLOCK];
  void *current = (void *)od_read(call, to, start, count, block);
  fold->row(reduce, current, values, count);
  if (current == block) od_write(call, to, start, count, block);
}

static void fold_rows(const sweep *self, int64_t start, const int64_t *slots, const int32_t *chosen,
                      int64_t count) {
  /* Rows lie anywhere, so the hardware cannot foresee them; this many ahead covers the latency. */
  enum { AHEAD = 8, PREFETCHED_BYTES = 512, LINE = 64 };
  const batch *updates = self->updates;
  const od_tensor *values = &updates->updates;
  const int64_t size = values->item_size, width = updates->width;
  const int64_t columns = self->end_column - self->first_column;
  od_tensor row = self->to->row;

  if (self->to->plain && is_plain(values) && values->rank == 1 && values->strides[0] == size &&
      row.rank == 1 && row.strides[0] == size) {
    char *const base = self->to->base + self->first_column * size;
    const char *const first = values->data + (start * width + self->first_column) * size;
    const int64_t prefetched = od_lesser(columns * size, PREFETCHED_BYTES);
    for (int64_t turn = 0; turn < count; turn++) {
      const int32_t item = chosen[turn], later = chosen[od_lesser(turn + AHEAD, count - 1)];
      for (int64_t byte = 0; byte < prefetched; byte += LINE) {
        __builtin_prefetch(base + slots[later] * size + byte, 1);
        __builtin_prefetch(first + later * width * size + byte, 0, SECOND_LEVEL);
      }
      self->fold->row(self->reduce, base + slots[item] * size, first + item * width * size,
                      columns);
    }
    return;
  }
  int64_t block[BLOCK];
  for (int64_t turn = 0; turn < count; turn++) {
    row.data = self->to->base + slots[chosen[turn]] * self->to->unit;
    for (int64_t column = self->first_column; column < self->end_column; column += BLOCK) {
      const int64_t length = od_lesser(BLOCK, self->end_column - column);
      const int64_t position = (start + chosen[turn]) * width + column;
      const void *piece = od_read(updates->call, values, position, length, block);
      fold_strided(updates->call, self->fold, self->reduce, &row, column, piece, length);
    }
  }
}

/* Stops at a bad index that is not to be skipped, and returns its position; else the count. */
static int64_t run_sweep(const sweep *self) {
  const batch *updates = self->updates;
  const destination *to = self->to;
  const bool owns_all = self->end_slot - self->first_slot == to->extent;
  int64_t resolved[BLOCK], block[BLOCK];
  int32_t chosen[BLOCK];

  for (int64_t start = self->start; start < self->end;) {
    const int64_t count = od_lesser(BLOCK, self->end - start);
    const int64_t *slots = to->indices_are_slots ? widen(updates, 0, start, count, resolved) : NULL;
    const void *values = updates->width == 1 && to->plain
                             ? od_read(updates->call, &updates->updates, start, count, block)
                             : NULL;
    if (slots && values && owns_all) {
      /* The usual case checks each index as it goes, and comes to the rest only at an odd one. */
      const int64_t done = self->fold->elements(self->reduce, to->base, (uint64_t)to->extent, slots,
                                                values, NULL, count);
      start += done;
      if (done) continue;
    }
    if (!slots || !all_below(slots, count, to->extent)) {
      const int64_t bad = resolve(updates, to, start, count, resolved);
      if (bad < count && !updates->skip) return start + bad;
      slots = resolved;
    }
    const int64_t own = choose(self, slots, count, chosen);
    if (values)
      self->fold->elements(self->reduce, to->base, (uint64_t)to->extent, slots, values, chosen,
                           own);
    else
      fold_rows(self, start, slots, chosen, own);
    start += count;
  }
  return updates->count;
}

/* A sweep of every update over the whole destination, for a strategy to narrow. */
static sweep whole_sweep(const batch *updates, const destination *to, const folds *fold) {
  const int reduce = (int)OD_PARAMS(updates->call)->reduce.i64;
  return (sweep){updates, to, fold, reduce, 0, updates->count, 0, to->extent, 0, updates->width};
}
