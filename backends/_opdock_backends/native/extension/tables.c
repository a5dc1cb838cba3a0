#include "tables.h"

#include <stdlib.h>
#include <string.h>

#include "processor.h"

#define OD_INLINE static inline __attribute__((always_inline))
#include "opdock/formats.h"
#include "opdock/loop/table.h"

#define EACH_INDEX_FORMAT(form)                                                            \
  form(OD_FORMAT_SIGNED + 1) form(OD_FORMAT_SIGNED + 2) form(OD_FORMAT_SIGNED + 4)         \
      form(OD_FORMAT_SIGNED + 8) form(OD_FORMAT_UNSIGNED + 1) form(OD_FORMAT_UNSIGNED + 2) \
          form(OD_FORMAT_UNSIGNED + 4) form(OD_FORMAT_UNSIGNED + 8)

static void look_up(const od_row *row) {
  const od_table *table;
  memcpy(&table, row->inputs[0], sizeof table);
  const int format = (int)row->params[0].i64, index_format = (int)row->params[1].i64;
  const bool skips = row->params[2].i64;
  /* An index that does not advance is repeated at least this often. */
  const int64_t block = row->advances[1] ? OD_GROUP_LANES : OD_MAX_VECTOR_BYTES / 8;
  for (int64_t done = 0; done < row->count; done += block) {
    const char *indices = row->inputs[1] + row->advances[1] * done * OD_SIZE_OF(index_format);
#define LOOK_UP(known)                                                       \
  if (index_format == known)                                                 \
    od_look_up(row->out + done * OD_SIZE_OF(format), format, indices, known, \
               lesser(block, row->count - done), table, skips);
    EACH_INDEX_FORMAT(LOOK_UP)
  }
}

const od_entry lookup_entry = {.row = look_up};

/* Neighbours are often equal, and would then wait for one another in a single table. */
enum { COPIES = 4, BLOCK = 2048, BYTE_VALUES = 256 };

typedef struct {
  const chain *chain;
  const count_end *end;
  int places[LAYOUT_MAX_OPERANDS]; /* of the chain's arrays among the job's, or -1 */
  int64_t pitch;                   /* between copies. Each has a slot more, for bad indices. */
  uint64_t *totals;
} counting;

OD_INLINE void tally(uint64_t *counters, int64_t pitch, const char *indices, int64_t count,
                     int format, uint32_t size, bool skips) {
  /* Each byte has a counter, so none is checked until the end. */
#define SLOT(place)                                           \
  (format == OD_FORMAT_UNSIGNED + 1 ? (uint8_t)indices[place] \
                                    : od_slot_of(indices, place, format, size, skips))
  int64_t done = 0;
  for (; done + COPIES <= count; done += COPIES)
#pragma GCC unroll 4
    for (int copy = 0; copy < COPIES; copy++) counters[copy * pitch + SLOT(done + copy)]++;
  for (; done < count; done++) counters[SLOT(done)]++;
}

/* A part's scratch has its counters, a block of indices, and then the chain's own. */
static void count_row(const void *context, const window_row *row, char *scratch) {
  const counting *self = context;
  const chain *chain = self->chain;
  const count_end end = *self->end;
  char *const block = scratch + COPIES * self->pitch * 8;
  window_row piece = {.stream = false};
  for (int64_t done = 0; done < row->count; done += BLOCK) {
    piece.count = lesser(BLOCK, row->count - done);
    for (int array = 0; array < chain->arrays; array++) {
      const int place = self->places[array];
      piece.advances[array] = place < 0 || row->advances[place];
      piece.distant[array] = place >= 0 && row->distant[place];
      piece.data[array] =
          place < 0 ? block : row->data[place] + row->advances[place] * done * chain->sizes[array];
    }
    if (chain->step_count) chain_run(chain, &piece, block + BLOCK * 8);
    const char *indices = piece.data[end.array];
    if (!piece.advances[end.array])
      layout_repeat(block, BLOCK * OD_SIZE_OF(end.format), indices, OD_SIZE_OF(end.format), false),
          indices = block;
#define TALLY(known)                                                                      \
  if (end.format == known && end.skips)                                                   \
    tally((uint64_t *)scratch, self->pitch, indices, piece.count, known, end.size, true); \
  if (end.format == known && !end.skips)                                                  \
    tally((uint64_t *)scratch, self->pitch, indices, piece.count, known, end.size, false);
    EACH_INDEX_FORMAT(TALLY)
  }
}

static void clear_counters(const void *context, char *scratch) {
  memset(scratch, 0, (size_t)(COPIES * ((const counting *)context)->pitch * 8));
}

static void add_counters(const void *context, char *scratch) {
  const counting *self = context;
  for (int64_t slot = 0; slot < self->pitch; slot++) {
    uint64_t sum = 0;
    for (int copy = 0; copy < COPIES; copy++)
      sum += ((uint64_t *)scratch)[copy * self->pitch + slot];
    if (sum)
      __atomic_fetch_add(&self->totals[lesser(slot, self->end->size)], sum, __ATOMIC_RELAXED);
  }
}

od_status count_loop(const window_job *given, const count_end *end, const od_tensor *out, int rank,
                     const int64_t *shape, bool *has_failed) {
  enum { PER_LINE = CACHE_LINE / 8 };
  counting self = {.chain = given->context, .end = end};
  self.pitch = divide_up(greater(end->size, BYTE_VALUES) + 1, PER_LINE) * PER_LINE;
  if (!(self.totals = calloc(end->size + 1, 8))) return OD_OUT_OF_MEMORY;
  window_job job = *given;
  job.run = count_row, job.run_tile = NULL, job.open = clear_counters, job.close = add_counters,
  job.context = &self;
  job.scratch_bytes += COPIES * self.pitch * 8 + BLOCK * 8;
  job.min_workload = greater(job.min_workload, 16 * self.pitch);
  job.count = job.outputs = 0;
  /* The first operand gives the shape, so one stands in if nothing is stored. */
  char unused = 0;
  od_tensor leader = {.data = &unused, .size = 1, .item_size = 1, .rank = rank};
  for (int axis = 0; axis < rank; axis++) leader.size *= leader.shape[axis] = shape[axis];
  if (!given->outputs || !given->operands[0]->data) job.operands[job.count++] = &leader;
  for (int array = 0; array < given->count; array++) {
    self.places[array] = given->operands[array]->data ? job.count : -1;
    if (self.places[array] < 0) continue;
    job.operands[job.count++] = given->operands[array];
    job.outputs += array < given->outputs;
  }
  const od_status status = window_loop_run(&job);
  *has_failed |= self.totals[end->size] && !end->skips;
  /* Integers wrap, so the low bytes of a 64-bit product serve every width. */
  for (int64_t slot = 0; slot < end->size; slot++) {
    const uint64_t amount = self.totals[slot] * self.chain->numbers[end->number];
    memcpy((char *)self.totals + slot * out->item_size, &amount, (size_t)out->item_size);
  }
  layout_write(out, 0, end->size, self.totals);
  free(self.totals);
  return status;
}
