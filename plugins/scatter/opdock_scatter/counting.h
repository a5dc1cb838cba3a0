/* The histogram of bytes. Every byte has a counter, so no index is checked until the end. */
#pragma once

#include "reductions.h"
#include "sweep.h"

/* Neighbours are often equal, and would then wait for one another in a single table. */
enum { BYTE_VALUES = 256, TABLES = 8, COUNTED_BLOCK = 8192, AHEAD = 1024 };

static void tally(const sweep *self, uint64_t *counts) {
  /* The extra line keeps equal bytes' counters apart modulo 4 KiB. */
  uint32_t tables[TABLES][BYTE_VALUES + 16] = {{0}};
  uint8_t block[COUNTED_BLOCK];
  for (int64_t start = self->start; start < self->end; start += COUNTED_BLOCK) {
    const int64_t count = od_lesser(COUNTED_BLOCK, self->end - start);
    const uint8_t *bytes =
        od_read(self->updates->call, self->updates->indices, start, count, block);
    int64_t item = 0;
    for (; item + TABLES <= count; item += TABLES) {
      uint64_t word;
      memcpy(&word, bytes + item, sizeof word);
      __builtin_prefetch(bytes + item + AHEAD);
#pragma GCC unroll 8
      for (int table = 0; table < TABLES; table++) tables[table][(uint8_t)(word >> 8 * table)]++;
    }
    for (; item < count; item++) tables[0][bytes[item]]++;
  }
  for (int table = 0; table < TABLES; table++)
    for (int byte = 0; byte < BYTE_VALUES; byte++) counts[byte] += tables[table][byte];
}

/* Does a sweep that adds one integer at indices of one byte, onto a dense `copy` of zeros. Returns
 * false, with nothing done, for any other sweep and at a bad index. */
static bool count_bytes(const sweep *self, const od_tensor *copy) {
  const batch *updates = self->updates;
  const od_tensor *number = &updates->updates;
  const int64_t length = self->end - self->start, size = copy->size;
  if ((self->reduce != ADD && self->reduce != SUB) || copy->rank != 1 ||
      updates->indices->item_size != 1 || number->rank != 1 || number->strides[0] ||
      length < TABLES * BYTE_VALUES || length > UINT32_MAX)
    return false;
  uint64_t counts[BYTE_VALUES] = {0}, step = 0, block;
  int64_t slots[BYTE_VALUES];
  tally(self, counts);
  for (int byte = 0; byte < BYTE_VALUES; byte++) {
    const int64_t index = updates->indices->kind == OD_SIGNED ? (int8_t)byte : byte;
    slots[byte] = index + (index < 0 ? wrap_of(updates, 0) : 0);
    if (slots[byte] >= 0 && slots[byte] < size) continue;
    if (counts[byte] && !updates->skip) return false;
    counts[byte] = 0;
  }
  /* Integers wrap, so the low bytes of a 64-bit product serve every width. */
  memcpy(&step, od_read(updates->call, number, 0, 1, &block), (size_t)copy->item_size);
  for (int byte = 0; byte < BYTE_VALUES; byte++) {
    const uint64_t amount = counts[byte] * step;
    if (amount)
      self->fold->row(self->reduce, copy->data + slots[byte] * copy->item_size, &amount, 1);
  }
  return true;
}
