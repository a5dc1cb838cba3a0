#include "reduce_source.h"

#include <string.h>

static bool is_reduced(const reduce_axes *axes, int axis) { return axes->reduced >> axis & 1; }

static int64_t stride_along(const od_tensor *tensor, const reduce_axes *axes, int axis) {
  const int own = axis - (axes->rank - tensor->rank);
  return own >= 0 && tensor->shape[own] != 1 ? tensor->strides[own] : 0;
}

static const od_tensor *largest_input(const reduce_job *job) {
  const od_tensor *largest = job->operands[job->count - 1];
  for (int input = job->outputs; input < job->count; input++)
    if (job->operands[input]->size > largest->size) largest = job->operands[input];
  return largest;
}

/* The axes that have more or less than one element, as the largest input has them in memory. */
static int order_by_memory(const reduce_job *job, int *order) {
  const od_tensor *leader = largest_input(job);
  uint64_t steps[OD_MAX_AXES];
  int count = 0;
  for (int axis = 0; axis < job->axes->rank; axis++) {
    if (job->axes->shape[axis] == 1) continue;
    /* A broadcast axis goes outermost. */
    steps[axis] = (uint64_t)magnitude(stride_along(leader, job->axes, axis)) - 1;
    int place = count++;
    for (; place > 0 && steps[order[place - 1]] < steps[axis]; place--)
      order[place] = order[place - 1];
    order[place] = axis;
  }
  return count;
}

/* Kept axes that lie within all reduced ones are the inner ones. Returns the number of axes. */
static int order_axes(reduce_source *self, int *order) {
  const reduce_axes *axes = self->job->axes;
  int by_memory[OD_MAX_AXES], count = order_by_memory(self->job, by_memory), inner = count,
                              done = 0;
  while (inner > 0 && !is_reduced(axes, by_memory[inner - 1])) inner--;
  self->outer = self->reduced = self->inner = 1;
#define TAKE(extent, axis) (self->extent *= axes->shape[axis], order[done++] = axis)
  for (int place = 0; place < inner; place++)
    if (!is_reduced(axes, by_memory[place])) TAKE(outer, by_memory[place]);
  for (int place = 0; place < (axes->positions ? axes->rank : inner); place++) {
    const int axis = axes->positions ? place : by_memory[place];
    if (is_reduced(axes, axis) && axes->shape[axis] != 1) TAKE(reduced, axis);
  }
  for (int place = inner; place < count; place++) TAKE(inner, by_memory[place]);
  return count;
}

/* An output may lack the reduced axes. */
static int64_t out_stride_along(const od_tensor *out, const reduce_axes *axes, int axis) {
  const int dropped = __builtin_popcount(axes->reduced & ((1u << axis) - 1));
  return out->strides[out->rank == axes->rank ? axis : axis - dropped];
}

static void rearrange(od_tensor *to, const od_tensor *from, const reduce_axes *axes,
                      const int *order, int count, bool is_out) {
  memcpy(to, from, offsetof(od_tensor, shape));
  to->rank = 0;
  to->size = 1;
  for (const int *axis = order; axis < order + count; axis++) {
    if (is_out && is_reduced(axes, *axis)) continue;
    to->strides[to->rank] =
        is_out ? out_stride_along(from, axes, *axis) : stride_along(from, axes, *axis);
    to->size *= to->shape[to->rank++] = axes->shape[*axis];
  }
  layout_squash(to, false);
}

static bool has_steps(const reduce_job *job) { return job->chain && job->chain->step_count; }

static bool is_plain(const od_tensor *tensor) {
  return tensor->data && tensor->rank == 1 && tensor->strides[0] == tensor->item_size &&
         tensor->aligned && !tensor->swapped;
}

void source_open(reduce_source *self, const reduce_job *job, od_tensor *room) {
  int order[OD_MAX_AXES];
  self->job = job;
  self->operands = room;
  self->outs = room + job->count;
  const int count = order_axes(self, order);
  self->bytes = 0;
  self->direct = true;
  self->scratch_bytes = job->chain ? job->chain->scratch_bytes : 0;
  for (int operand = 0; operand < job->count; operand++) {
    const od_tensor *given = job->operands[operand];
    rearrange(&self->operands[operand], given, job->axes, order, count, false);
    if (!is_plain(&self->operands[operand])) self->scratch_bytes += SOURCE_BLOCK * given->item_size;
    self->direct &= !given->data || is_plain(&self->operands[operand]);
    self->bytes += given->data ? given->size * given->item_size : 0;
  }
  for (int tail = 0; tail < job->tail_count; tail++)
    rearrange(&self->outs[tail], job->tails[tail].out, job->axes, order, count, true);
  self->plain = !has_steps(job) && !self->scratch_bytes;
  self->distant = window_loop_is_distant(self->bytes);
}

static tile stage(const od_tensor *input, int64_t start, int64_t rows, int64_t pitch, tile block) {
  const int64_t columns = block.row_stride / block.column_stride;
  for (int64_t row = 0; row < rows; row++) {
    char *to = block.data + row * block.row_stride;
    const char *found = layout_read(input, start + row * pitch, columns, to);
    if (rows == 1)
      block.data = (char *)found;
    else if (found != to)
      memcpy(to, found, (size_t)block.row_stride);
  }
  return block;
}

/* Where each operand's elements are, or for an output are to go. Returns the scratch that is left.
 */
static char *open_tiles(const reduce_source *self, int64_t start, int64_t rows, int64_t pitch,
                        int64_t columns, char *scratch, tile *tiles) {
  const int64_t runs = pitch == columns ? 1 : rows,
                length = (pitch == columns ? rows : 1) * columns;
  for (int operand = 0; operand < self->job->count; operand++) {
    const od_tensor *tensor = &self->operands[operand];
    const int size = tensor->item_size;
    if (is_plain(tensor)) {
      tiles[operand] = (tile){tensor->data + start * size, pitch * size, size};
      continue;
    }
    const tile block = {scratch, length * size, size};
    tiles[operand] =
        operand < self->job->outputs ? block : stage(tensor, start, runs, pitch, block);
    tiles[operand].row_stride = columns * size;
    scratch += SOURCE_BLOCK * size;
  }
  return scratch;
}

static void store_tiles(const reduce_source *self, int64_t start, int64_t rows, int64_t pitch,
                        int64_t columns, const tile *tiles) {
  const int64_t runs = pitch == columns ? 1 : rows,
                length = (pitch == columns ? rows : 1) * columns;
  for (int out = 0; out < self->job->outputs; out++)
    if (self->operands[out].data && !is_plain(&self->operands[out]))
      for (int64_t run = 0; run < runs; run++)
        layout_write(&self->operands[out], start + run * pitch, length,
                     tiles[out].data + run * tiles[out].row_stride);
}

void source_read(const reduce_source *self, int64_t start, int64_t rows, int64_t pitch,
                 int64_t columns, char *scratch, tile *tiles) {
  const reduce_job *job = self->job;
  const int64_t runs = pitch == columns ? 1 : rows;
  scratch = open_tiles(self, start, rows, pitch, columns, scratch, tiles);
  for (int64_t run = 0; has_steps(job) && run < runs; run++) {
    window_row row;
    row.count = (pitch == columns ? rows : 1) * columns;
    row.stream = false;
    for (int operand = 0; operand < job->count; operand++) {
      row.data[operand] = tiles[operand].data + run * tiles[operand].row_stride;
      row.advances[operand] = true;
      row.distant[operand] = self->distant && runs == 1 && is_plain(&self->operands[operand]);
    }
    chain_run(job->chain, &row, scratch);
  }
  store_tiles(self, start, rows, pitch, columns, tiles);
}

void source_fold(const reduce_source *self, int64_t start, int64_t pitch, const od_rows *rows,
                 char *scratch, void *const *groups) {
  tile tiles[LAYOUT_MAX_OPERANDS];
  char *data[LAYOUT_MAX_OPERANDS];
  int64_t strides[LAYOUT_MAX_OPERANDS];
  open_tiles(self, start, rows->rows, pitch, rows->lanes, scratch, tiles);
  for (int operand = 0; operand < self->job->count; operand++)
    data[operand] = tiles[operand].data, strides[operand] = tiles[operand].row_stride;
  const bool is_run = pitch == rows->lanes && pitch == self->job->chain->loop->lanes;
  const od_loop_operands operands = compiled_operands(self->job->chain, data, self->distant);
  self->job->chain->loop->fold(&operands, is_run ? NULL : strides, rows, groups);
  store_tiles(self, start, rows->rows, pitch, rows->lanes, tiles);
}
