/* The result is a box of layers, points and columns, and each thread fills a slab of it. */
#include "pieces.h"

#ifndef GATHER_C
#define GATHER_C

enum { LAYERS, POINTS, COLUMNS, SIDES };

typedef struct {
  batch points;
  od_tensor layers, row; /* those axes of src, squashed */
  char *to;
  int64_t sides[SIDES], to_strides[SIDES];
  int shared; /* the side that the threads share */
  int parts;
  int64_t *faults; /* for each part, a point at or before its first bad one; or their count */
} gather_job;

/* The axes from `first` up to `end`, squashed, with their bytes as they are stored. */
static od_tensor axes_of(const od_call *call, const od_tensor *tensor, int first, int end) {
  od_tensor part = *tensor;
  part.rank = end - first;
  part.size = 1;
  part.swapped = false;
  for (int axis = first; axis < end; axis++) {
    part.size *= part.shape[axis - first] = tensor->shape[axis];
    part.strides[axis - first] = tensor->strides[axis];
  }
  return od_squash(call, &part, false);
}

static bool is_contiguous(const od_tensor *squashed) {
  return squashed->rank == 1 && squashed->strides[0] == squashed->item_size;
}

static const char *address_of(const od_tensor *tensor, int64_t position) {
  const char *address = tensor->data;
  for (int axis = tensor->rank - 1; axis >= 0; position /= tensor->shape[axis--])
    address += position % tensor->shape[axis] * tensor->strides[axis];
  return address;
}

/* As copy_pieces, for rows of src that are not contiguous. */
static void read_pieces(const gather_job *job, const pieces *run, int64_t first_column) {
  od_tensor row = job->row;
  for (int64_t layer = 0; layer < run->layers; layer++)
    for (int64_t item = 0; item < run->count; item++) {
      char *const to = run->to + layer * run->to_layer_stride + item * run->to_stride;
      const int64_t slot = run->slots[item];
      if ((uint64_t)slot >= run->extent) {
        memset(to, 0, (size_t)run->bytes);
        continue;
      }
      row.data = (char *)run->from + layer * run->from_layer_stride + slot * run->unit;
      const void *piece =
          od_read(job->points.call, &row, first_column, run->bytes / row.item_size, to);
      if (piece != to) memcpy(to, piece, (size_t)run->bytes);
    }
}

/* Any byte but zero is true in src, and only 1 is in the result. */
static void normalize_bools(pieces run) {
  if (run.to_stride == run.bytes) run.bytes *= run.count, run.count = 1;
  if (run.count == 1 && run.to_layer_stride == run.bytes) run.bytes *= run.layers, run.layers = 1;
  for (int64_t layer = 0; layer < run.layers; layer++)
    for (int64_t item = 0; item < run.count; item++) {
      char *const piece = run.to + layer * run.to_layer_stride + item * run.to_stride;
      for (int64_t byte = 0; byte < run.bytes; byte++) piece[byte] = piece[byte] != 0;
    }
}

static void fill_slab(void *context, int part) {
  const gather_job *job = context;
  int64_t low[SIDES] = {0}, high[SIDES], slots[BLOCK];
  memcpy(high, job->sides, sizeof high);
  low[job->shared] = od_share(job->sides[job->shared], part, job->parts);
  high[job->shared] = od_share(job->sides[job->shared], part + 1, job->parts);
  const int inner = job->layers.rank - 1;
  const int64_t skipped_bytes = low[COLUMNS] * job->row.item_size;
  pieces run = {.bytes = (high[COLUMNS] - low[COLUMNS]) * job->row.item_size,
                .unit = job->points.unit,
                .from_layer_stride = job->sides[LAYERS] > 1 ? job->layers.strides[inner] : 0,
                .extent = job->points.extent,
                .to_stride = job->to_strides[POINTS],
                .to_layer_stride = job->to_strides[LAYERS]};
  /* One block of slots serves many layers. With more, a layer is finished while it is cached. */
  const bool one_block = high[POINTS] - low[POINTS] <= BLOCK;

  for (int64_t layer = low[LAYERS]; layer < high[LAYERS]; layer += run.layers) {
    const int64_t in_line = job->layers.shape[inner] - layer % job->layers.shape[inner];
    run.layers = one_block ? od_lesser(in_line, high[LAYERS] - layer) : 1;
    run.from = address_of(&job->layers, layer) + job->points.origin;
    if (is_contiguous(&job->row)) run.from += skipped_bytes;
    for (int64_t start = low[POINTS]; start < high[POINTS]; start += BLOCK) {
      run.count = od_lesser(BLOCK, high[POINTS] - start);
      if (!one_block || !run.slots) run.slots = locate(&job->points, start, run.count, slots);
      if (!run.slots) {
        job->faults[part] = start;
        return;
      }
      run.to = job->to + layer * run.to_layer_stride + start * run.to_stride + skipped_bytes;
      if (is_contiguous(&job->row))
        copy_pieces(&run);
      else
        read_pieces(job, &run, low[COLUMNS]);
      if (job->row.kind == OD_BOOL) normalize_bools(run);
    }
  }
}

static void check_share(void *context, int part) {
  const gather_job *job = context;
  const int64_t count = job->points.count;
  job->faults[part] = find_fault(&job->points, od_share(count, part, job->parts),
                                 od_share(count, part + 1, job->parts));
}

/* Runs a task on `parts` threads, and reports the first bad index that they meet. */
static od_status run_parts(od_call *call, gather_job *job, od_task *task, int parts) {
  int64_t faults[parts], first = job->points.count;
  for (int part = 0; part < parts; part++) faults[part] = first;
  job->parts = parts;
  job->faults = faults;
  od_parallel(call, parts, task, job);
  for (int part = 0; part < parts; part++) first = od_lesser(first, faults[part]);
  return first < job->points.count ? report(call, &job->points, first) : OD_OK;
}

/* Makes `target` the job's, and returns whether it can be: each side needs a single stride. */
static bool aim_at(gather_job *job, const od_tensor *target) {
  const od_call *call = job->points.call;
  const int first = job->points.first;
  const int edges[] = {0, first, first + job->points.batch_rank, target->rank};
  bool fits = target->aligned && target->swapped == call->inputs[0].swapped;
  job->to = target->data;
  for (int side = 0; side < SIDES; side++) {
    const od_tensor axes = axes_of(call, target, edges[side], edges[side + 1]);
    fits &= side == COLUMNS ? is_contiguous(&axes) : axes.rank == 1;
    job->sides[side] = axes.size;
    job->to_strides[side] = axes.strides[0];
  }
  return fits;
}

/* A dense tensor for the result in src's byte order; it has no data if memory is short. */
static od_tensor make_stage(od_call *call) {
  od_tensor stage = *call->out;
  stage.data = od_scratch(call, stage.size * stage.item_size);
  stage.aligned = true;
  stage.swapped = call->inputs[0].swapped;
  for (int64_t axis = stage.rank - 1, stride = stage.item_size; axis >= 0; axis--) {
    stage.strides[axis] = stride;
    stride *= stage.shape[axis];
  }
  return stage;
}

static od_status gather(od_call *call) {
  enum { EVEN_SHARE = 8 }; /* shares of this many differ by an eighth at most */
  const od_tensor *src = &call->inputs[0], *out = call->out;
  gather_job job;
  if (!read_batch(call, &job.points)) return OD_OUT_OF_MEMORY;
  const bool staged = out->size && !aim_at(&job, out);

  /* A bad index must leave a caller's `out` as it was, which alone calls for a pass of its own. */
  if (!job.points.skip && (!out->size || !(staged || call->out_is_new))) {
    const od_status status = run_parts(call, &job, check_share, od_parts(call, job.points.count));
    if (status != OD_OK) return status;
  }
  if (!out->size) return OD_OK;
  const od_tensor target = staged ? make_stage(call) : *out;
  if (!target.data) return OD_OUT_OF_MEMORY;
  if (staged) aim_at(&job, &target);

  job.layers = axes_of(call, src, 0, job.points.first);
  job.row = axes_of(call, src, job.points.first + job.points.depth, src->rank);
  const int parts = od_parts(call, out->size);
  job.shared = LAYERS;
  for (int side = POINTS; side < SIDES; side++)
    if (job.sides[job.shared] < od_lesser(job.sides[side], EVEN_SHARE * parts)) job.shared = side;
  const od_status status =
      run_parts(call, &job, fill_slab, (int)od_lesser(parts, job.sides[job.shared]));
  return status == OD_OK && staged ? od_copy(call, &target, out) : status;
}

#endif

OD_KERNEL(call) { return gather(call); }
