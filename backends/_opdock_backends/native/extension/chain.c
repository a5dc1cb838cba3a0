#include "chain.h"

#include <string.h>

#include "processor.h"

/* The hardware prefetches only while a step reads an array. So before each step, its share of a
 * later block of the inputs is fetched. */
typedef struct {
  int count;
  struct {
    int array;
    int64_t block_bytes, share_bytes;
  } inputs[LAYOUT_MAX_OPERANDS];
} fetching;

static void plan_fetching(fetching *plan, const chain *self, const window_row *row) {
  plan->count = 0;
  for (int array = self->outputs; array < self->arrays; array++) {
    if (!row->distant[array]) continue;
    const int64_t bytes = self->block * self->sizes[array];
    plan->inputs[plan->count].array = array;
    plan->inputs[plan->count].block_bytes = bytes;
    plan->inputs[plan->count++].share_bytes =
        divide_up(bytes / CACHE_LINE, self->step_count) * CACHE_LINE;
  }
}

/* GCC drops the call of a function that only prefetches, unless it must inline it. */
static inline __attribute__((always_inline)) void fetch_share(const fetching *plan,
                                                              char *const *bases, int step) {
  enum { BLOCKS_AHEAD = 2, SECOND_LEVEL = 2 };
  for (int input = 0; input < plan->count; input++) {
    const int64_t bytes = plan->inputs[input].block_bytes, share = plan->inputs[input].share_bytes;
    const uintptr_t later = (uintptr_t)bases[plan->inputs[input].array] + BLOCKS_AHEAD * bytes;
    const int64_t end = lesser(share * (step + 1), bytes);
    for (int64_t byte = share * step; byte < end; byte += CACHE_LINE)
      __builtin_prefetch((const void *)(later + byte), 0, SECOND_LEVEL);
  }
}

void chain_run(const void *context, const window_row *row, char *scratch) {
  enum { LONG_ROW_BLOCKS = 8 };
  const chain *self = context;
  if (self->loop) {
    compiled_run(self, row);
    return;
  }
  char *bases[CHAIN_BASES];
  bool advances[CHAIN_BASES];
  memcpy(bases, row->data, (size_t)self->arrays * sizeof *bases);
  memcpy(advances, row->advances, sizeof row->advances);
  bases[CHAIN_SCALARS] = self->scalars, advances[CHAIN_SCALARS] = false;
  bases[CHAIN_SCRATCH] = scratch, advances[CHAIN_SCRATCH] = true;
  fetching fetches;
  plan_fetching(&fetches, self, row);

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
      fetch_share(&fetches, bases, index);
      step->function(&piece);
    }
    for (int array = 0; array < self->arrays; array++)
      if (advances[array]) bases[array] += count * self->sizes[array];
  }
}
