/* Every thread walks all the updates in order and applies those in its own share of the
 * destination, so each element sees its updates one by one. */
#include "folds.h"

#ifndef ORDERED_C
#define ORDERED_C

enum {
  /* A destination that fits one core's cache is updated faster than its updates can be shared. */
  MIN_SHARE_BYTES = 512 << 10,
  /* Unless the rows are at least this wide, which makes choosing them cheap by comparison. */
  WIDE_ROW_BYTES = 128,
  /* With this much of a row for each thread, they share columns: then none reads another's rows. */
  COLUMN_SHARE_BYTES = 2048,
};

typedef struct {
  sweep whole;
  int parts;
  bool by_columns;
  int64_t *faults;
} ordered_job;

static void sweep_share(void *context, int part) {
  const ordered_job *job = context;
  sweep own = job->whole;
  if (job->by_columns) {
    own.first_column = od_share(own.updates->width, part, job->parts);
    own.end_column = od_share(own.updates->width, part + 1, job->parts);
  } else {
    own.first_slot = od_share(own.to->extent, part, job->parts);
    own.end_slot = od_share(own.to->extent, part + 1, job->parts);
  }
  job->faults[part] = run_sweep(&own);
}

static od_status apply_in_order(od_call *call, const batch *updates, const od_tensor *tensor,
                                const folds *fold) {
  const destination to = describe_destination(updates, tensor);
  const int64_t row_bytes = updates->width * tensor->item_size;
  int parts = od_parts(call, updates->updates.size);
  if (row_bytes < WIDE_ROW_BYTES)
    parts =
        (int)od_greater(1, od_lesser(parts, tensor->size * tensor->item_size / MIN_SHARE_BYTES));
  int64_t faults[parts];
  ordered_job job = {whole_sweep(updates, &to, fold), parts,
                     row_bytes >= parts * COLUMN_SHARE_BYTES, faults};
  od_parallel(call, parts, sweep_share, &job);
  return report_first(call, updates, faults, parts);
}

/* A bad index must leave a caller's `out` as it was. Checking the indices first costs a third of
 * the speed, so a destination that is small beside them is updated in a copy instead. So is one
 * that is unaligned or byte-swapped, since in place each of its updates is a read and a write. */
static od_status scatter_in_order(od_call *call, const folds *fold) {
  batch updates;
  if (!read_batch(call, &updates)) return OD_OUT_OF_MEMORY;
  const od_tensor *out = call->out;
  const int64_t bytes = out->size * out->item_size;
  const bool guarded = !updates.skip && !call->out_is_new;
  const bool in_copy = out->size && (is_plain(out) ? guarded && bytes <= updates.count
                                                   : out->size <= updates.updates.size);
  const od_tensor target = in_copy ? like_out(call, od_scratch(call, bytes)) : *out;
  if (in_copy && !target.data) return OD_OUT_OF_MEMORY;

  od_status status = (guarded && !in_copy) || !out->size ? check_indices(call, &updates) : OD_OK;
  if (status == OD_OK) status = copy_source(call, &target);
  if (status == OD_OK && out->size) status = apply_in_order(call, &updates, &target, fold);
  return status == OD_OK ? od_copy(call, &target, out) : status;
}

#endif

OD_KERNEL(call) { return scatter_in_order(call, &typed_folds); }
