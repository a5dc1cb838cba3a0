/* Every thread walks all the updates in order and applies those in its own share of the
 * destination, so each element sees its updates one by one. Where the shares are whole layers, it
 * walks only their updates. */
#define KEEPS_ORDER 1
#include "folds.h"

#ifndef ORDERED_C
#define ORDERED_C

enum {
  /* A destination that fits one core's cache is updated faster than its updates can be shared. */
  MIN_SHARE_BYTES = CORE_CACHE_BYTES,
  /* Each thread reads every index, which a few make up for only if they would wait for memory. */
  MIN_SHARERS = 4,
  UNCACHED_BYTES = 32 << 20,
  /* Unless the rows are at least this wide, which makes choosing them cheap by comparison. */
  WIDE_ROW_BYTES = 128,
  /* With this much of a row for each thread, they share columns: then none reads another's rows. */
  COLUMN_SHARE_BYTES = 2048,
};

typedef struct {
  sweep whole;
  int parts;
  enum { BY_SLOTS, BY_COLUMNS, BY_LAYERS } sharing;
  int64_t *faults;
} ordered_job;

static void sweep_share(void *context, int part) {
  const ordered_job *job = context;
  sweep own = job->whole;
  if (job->sharing == BY_LAYERS) {
    own.start = od_share(own.to->layers.size, part, job->parts) * own.updates->per_layer;
    own.end = od_share(own.to->layers.size, part + 1, job->parts) * own.updates->per_layer;
  } else if (job->sharing == BY_COLUMNS) {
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
  const int by_layers = (int)od_lesser(parts, to.layers.size);
  if (row_bytes < WIDE_ROW_BYTES) {
    const int64_t bytes = tensor->size * tensor->item_size;
    parts = (int)od_lesser(parts, bytes / MIN_SHARE_BYTES);
    if (parts < MIN_SHARERS && bytes < UNCACHED_BYTES) parts = 1;
  }
  const int sharing = by_layers >= parts                        ? BY_LAYERS
                      : row_bytes >= parts * COLUMN_SHARE_BYTES ? BY_COLUMNS
                                                                : BY_SLOTS;
  if (sharing == BY_LAYERS) parts = by_layers;
  int64_t faults[parts];
  ordered_job job = {whole_sweep(updates, &to, fold), parts, sharing, faults};
  od_parallel(call, parts, sweep_share, &job);
  return report_first(call, updates, faults, parts);
}

/* A destination that fits this core's cache must not be drawn into the others'. */
static od_status save(od_call *call, const od_tensor *out, const od_tensor *copy) {
  const int64_t bytes = out->size * out->item_size;
  if (bytes > CORE_CACHE_BYTES) return od_copy(call, out, copy);
  const od_tensor squashed = od_squash(call, out, false);
  const void *elements = od_read(call, &squashed, 0, out->size, copy->data);
  if (elements != copy->data) memcpy(copy->data, elements, (size_t)bytes);
  return OD_OK;
}

/* A bad index must leave a caller's `out` as it was. Checking the indices first costs a third of
 * the speed, so a destination that is small beside them is saved instead, and restored if need be.
 * One that is unaligned or byte-swapped is slow to update, so if it is small a copy is updated. */
static od_status scatter_in_order(od_call *call, const folds *fold) {
  batch updates;
  if (!read_batch(call, &updates)) return OD_OUT_OF_MEMORY;
  const od_tensor *out = call->out;
  if (!out->size) return check_indices(call, &updates);
  const int64_t bytes = out->size * out->item_size;
  const bool in_copy = !is_plain(out) && out->size <= updates.updates.size;
  const bool guarded = !updates.skip && !call->out_is_new && !in_copy;
  const bool saved = guarded && bytes <= 2 * updates.per_layer;
  const od_tensor copy = in_copy || saved ? like_out(call, od_scratch(call, bytes)) : *out;
  if (!copy.data) return OD_OUT_OF_MEMORY;
  const od_tensor *target = in_copy ? &copy : out;

  od_status status = saved     ? save(call, out, &copy)
                     : guarded ? check_indices(call, &updates)
                               : OD_OK;
  if (status == OD_OK) status = copy_source(call, target);
  if (status != OD_OK) return status;
  status = apply_in_order(call, &updates, target, fold);
  const bool copies_back = status == OD_OK ? in_copy : saved;
  return copies_back && od_copy(call, &copy, out) != OD_OK ? OD_OUT_OF_MEMORY : status;
}

#endif

OD_KERNEL(call) { return scatter_in_order(call, &typed_folds); }
