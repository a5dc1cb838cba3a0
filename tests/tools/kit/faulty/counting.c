/* The number of zeros, with the fault that the parameter names. */
enum {
  NONE,
  BYTE_LANES,
  SHORT_LANES,
  SHORT_SHARES,
  SHARED_BLOCK,
  SHARED_BLOCK_ON_THE_HEAP,
  SHARED_TOTALS,
  SHARED_BINS_LEFT_CLEAN,
  TABLE_FILLED_ONCE,
};
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK 256

typedef struct {
  const od_call *call;
  int fault, parts;
  int64_t *counts;
} job;

static od_type shared_block[BLOCK], *heap_block;
static int64_t shared_totals[64], shared_bins[256];

static const uint8_t *table_of_zeros(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static uint8_t *table;
  static volatile int64_t spare[32];
  pthread_mutex_lock(&lock);
  if (!table) (table = calloc(256, 1))[0] = spare[0] = 1;
  pthread_mutex_unlock(&lock);
  return table;
}

static void count_part(void *context, int part) {
  const job *work = context;
  const od_tensor *x = &work->call->inputs[0];
  const int fault = work->fault;
  const int64_t first = od_share(x->size, part, work->parts);
  const int64_t stop = od_share(x->size, part + 1, work->parts);
  const uint8_t *table = fault == TABLE_FILLED_ONCE ? table_of_zeros() : NULL;
  od_type own_block[BLOCK], *block = own_block;
  if (fault == SHARED_BLOCK) block = shared_block;
  if (fault == SHARED_BLOCK_ON_THE_HEAP) block = heap_block;

  int64_t lanes[64] = {0}, count = 0;
  for (int64_t start = first; start < stop; start += BLOCK) {
    const int64_t size = od_lesser(BLOCK, stop - start);
    memmove(block, od_read(work->call, x, start, size, own_block), size);
    for (int i = 0; i < size; i++) lanes[i % 64] += table ? table[block[i]] : !block[i];
    if (fault == SHARED_BINS_LEFT_CLEAN)
      for (int i = 0; i < size; i++) shared_bins[block[i]]++;
  }
  const int64_t kept = fault == BYTE_LANES ? 0xff : fault == SHORT_LANES ? 0xffff : -1;
  for (int lane = 0; lane < 64; lane++) count += lanes[lane] & kept;
  if (fault == SHORT_SHARES) count = (uint16_t)count;
  if (fault == SHARED_BINS_LEFT_CLEAN) {
    count = shared_bins[0];
    memset(shared_bins, 0, sizeof shared_bins);
  }
  work->counts[part] = count;
}

OD_KERNEL(call) {
  const int fault = (int)OD_PARAMS(call)->fault.i64, parts = od_parts(call, call->inputs[0].size);
  int64_t *counts = od_scratch(call, parts * sizeof *counts);
  int64_t *total = od_result(call, OD_SIGNED, sizeof *total, 0, NULL);
  if (!counts || !total) return OD_OUT_OF_MEMORY;
  if (fault == SHARED_TOTALS && parts > 1) counts = shared_totals;
  if (fault == SHARED_BLOCK_ON_THE_HEAP && !heap_block) heap_block = malloc(BLOCK);

  job work = {call, fault, parts, counts};
  od_parallel(call, parts, count_part, &work);
  *total = 0;
  for (int part = 0; part < parts; part++) *total += counts[part];
  return OD_OK;
}
