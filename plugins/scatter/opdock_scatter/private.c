/* For reductions in which order cannot matter: every thread folds a run of the updates into a
 * private copy of the destination, and the copies are then folded into `out`. */
#define KEEPS_ORDER 0
#include "counting.h"
#include "folds.h"

#ifndef PRIVATE_C
#define PRIVATE_C

typedef struct {
  const batch *updates;
  const folds *fold;
  const void *neutral; /* the element that the reduction leaves any other unchanged by */
  char *copies;
  int64_t pitch;
  int parts;
  int64_t *faults;
} private_job;

static void sweep_run(void *context, int part) {
  const private_job *job = context;
  const od_tensor copy = like_out(job->updates->call, job->copies + part * job->pitch);
  const int64_t bytes = copy.size * copy.item_size;
  memcpy(copy.data, job->neutral, (size_t)copy.item_size);
  for (int64_t filled = copy.item_size; filled < bytes; filled *= 2)
    memcpy(copy.data + filled, copy.data, (size_t)od_lesser(filled, bytes - filled));

  const destination to = describe_destination(job->updates, &copy);
  sweep own = whole_sweep(job->updates, &to, job->fold);
  own.start = od_share(job->updates->count, part, job->parts);
  own.end = od_share(job->updates->count, part + 1, job->parts);
  job->faults[part] = count_bytes(&own, &copy) ? job->updates->count : run_sweep(&own);
}

static void merge_copies(void *context, int part) {
  const private_job *job = context;
  const od_call *call = job->updates->call;
  const od_tensor out = od_squash(call, call->out, false);
  /* A copy holds minus the sum of its updates. */
  const int reduce = OD_PARAMS(call)->reduce.i64 == SUB ? ADD : (int)OD_PARAMS(call)->reduce.i64;
  const int64_t blocks = (out.size + BLOCK - 1) / BLOCK;
  const int64_t end = od_lesser(out.size, BLOCK * od_share(blocks, part + 1, job->parts));
  for (int64_t start = BLOCK * od_share(blocks, part, job->parts); start < end; start += BLOCK)
    for (int copy = 0; copy < job->parts; copy++) {
      const char *values = job->copies + copy * job->pitch + start * out.item_size;
      fold_strided(call, job->fold, reduce, &out, start, values, od_lesser(BLOCK, end - start));
    }
}

static od_status scatter_privately(od_call *call, const folds *fold, const void *neutral) {
  /* Copies lie a few lines apart, since neighbouring lines are prefetched in pairs. */
  enum { GAP = 256, MIN_UPDATES_PER_COPIED_ELEMENT = 4 };
  batch updates;
  if (!read_batch(call, &updates)) return OD_OUT_OF_MEMORY;
  const od_tensor *out = call->out;
  if (!out->size) return check_indices(call, &updates);

  const int64_t affordable = updates.updates.size / out->size / MIN_UPDATES_PER_COPIED_ELEMENT;
  const int parts = (int)od_greater(1, od_lesser(od_parts(call, updates.updates.size), affordable));
  const int64_t pitch = (out->size * out->item_size / GAP + 2) * GAP;
  int64_t faults[parts];
  private_job job = {&updates, fold,  neutral, od_scratch(call, parts * pitch),
                     pitch,    parts, faults};
  if (!job.copies) return OD_OUT_OF_MEMORY;
  od_parallel(call, parts, sweep_run, &job);

  od_status status = report_first(call, &updates, faults, parts);
  if (status == OD_OK) status = copy_source(call, out);
  if (status == OD_OK) od_parallel(call, parts, merge_copies, &job);
  return status;
}

#endif

OD_KERNEL(call) {
#if OD_IS_FLOAT
  const od_value highest = __builtin_inff(), lowest = -highest;
#else
  const od_value highest = (od_value)(UINT64_MAX >> (64 - OD_BITS + OD_IS_SIGNED)),
                 lowest = (od_value)~highest;
#endif
  const int64_t reduce = OD_PARAMS(call)->reduce.i64;
  od_type neutral;
  od_put(&neutral, reduce == MAX ? lowest : reduce == MIN ? highest : (od_value)(reduce == MUL));
  return scatter_privately(call, &typed_folds, &neutral);
}
