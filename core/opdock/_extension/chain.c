#include "chain.h"

#include <string.h>

#include "processor.h"

/* The hardware prefetches only while a step reads an array. So between the steps, each fetches its
 * share of the inputs' next block. */
static void prefetch_share(const chain *self, const window_row *row, char *const *bases, int step) {
  for (int input = self->outputs; input < self->arrays; input++) {
    if (!row->advances[input]) continue;
    const int bytes = (int)self->block * self->sizes[input], lines = bytes / CACHE_LINE;
    const int end = lines * (step + 1) / self->step_count;
    for (int line = lines * step / self->step_count; line < end; line++)
      __builtin_prefetch(
          (const void *)((uintptr_t)bases[input] + (uintptr_t)(bytes + line * CACHE_LINE)));
  }
}

void chain_run(const void *context, const window_row *row, char *scratch) {
  enum { LONG_ROW_BLOCKS = 8 };
  const chain *self = context;
  char *bases[CHAIN_BASES];
  bool advances[CHAIN_BASES];
  memcpy(bases, row->data, (size_t)self->arrays * sizeof *bases);
  memcpy(advances, row->advances, sizeof row->advances);
  bases[CHAIN_SCALARS] = self->scalars, advances[CHAIN_SCALARS] = false;
  bases[CHAIN_SCRATCH] = scratch, advances[CHAIN_SCRATCH] = true;

  /* A short first block lets all others start at a cache line of the first output. */
  const int64_t head = (int64_t)(-(uintptr_t)bases[0] % CACHE_LINE) / self->sizes[0];
  int64_t count = head && row->count >= LONG_ROW_BLOCKS * self->block ? head : self->block;
  for (int64_t left = row->count; left; left -= count, count = self->block) {
    od_row piece;
    piece.count = count = lesser(count, left);
    for (int index = 0; index < self->step_count; index++) {
      const chain_step *step = &self->steps[index];
      for (int input = 0; input < step->input_count; input++) {
        piece.inputs[input] = bases[step->inputs[input].base] + step->inputs[input].offset;
        piece.advances[input] = advances[step->inputs[input].base];
      }
      piece.out = bases[step->out.base] + step->out.offset;
      piece.stream = row->stream && step->may_stream && (uintptr_t)piece.out % CACHE_LINE == 0;
      piece.params = step->params;
      if (row->uncached) prefetch_share(self, row, bases, index);
      step->function(&piece);
    }
    for (int array = 0; array < self->arrays; array++)
      if (advances[array]) bases[array] += count * self->sizes[array];
  }
}
