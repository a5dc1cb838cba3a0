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
  self->scratch_bytes = job->chain ? job->chain->scratch_bytes : 0;
  for (int operand = 0; operand < job->count; operand++) {
    const od_tensor *given = job->operands[operand];
    rearrange(&self->operands[operand], given, job->axes, order, count, false);
    if (!is_plain(&self->operands[operand])) self->scratch_bytes += SOURCE_BLOCK * given->item_size;
    self->bytes += given->data ? given->size * given->item_size : 0;
  }
  for (int tail = 0; tail < job->tail_count; tail++)
    rearrange(&self->outs[tail], job->tails[tail].out, job->axes, order, count, true);
  self->computes = job->chain && job->chain->step_count;
  self->distant = window_loop_is_distant(job->place, self->bytes);
}

/* Whether rows that are `pitch` positions apart, and no longer than that, can stay where they lie.
 */
static bool has_rows(const od_tensor *tensor, int64_t pitch, bool may_repeat) {
  const int64_t step = tensor->strides[tensor->rank - 1];
  return tensor->data && tensor->aligned && !tensor->swapped &&
         (tensor->rank == 1 || (tensor->rank == 2 && tensor->shape[1] == pitch)) &&
         (step == tensor->item_size || (may_repeat && !step));
}

/* In a SHORT or TALL reduction a row may start anywhere, so only plain memory has it. */
static bool stays(const reduce_source *self, int operand, int64_t pitch, bool along) {
  const od_tensor *tensor = &self->operands[operand];
  const bool is_aligned = pitch == (self->inner == 1 ? self->reduced : self->inner);
  return is_plain(tensor) || (is_aligned && has_rows(tensor, pitch, along));
}

bool source_is_direct(const reduce_source *self, int64_t pitch, bool along) {
  for (int operand = 0; operand < self->job->count; operand++)
    if (self->operands[operand].data && !stays(self, operand, pitch, along)) return false;
  return true;
}

/* What one read covers. Rows that follow one another are moved as one run. */
typedef struct {
  int64_t start, rows, pitch, columns;
  tile *tiles;
  uint32_t staged; /* a bit for each operand */
} reading;

static void move_staged(const reduce_source *self, const reading *area, int operand) {
  const od_tensor *tensor = &self->operands[operand];
  const int64_t runs = area->pitch == area->columns ? 1 : area->rows;
  const int64_t length = area->rows / runs * area->columns;
  tile *const block = &area->tiles[operand];
  for (int64_t run = 0; tensor->data && area->staged >> operand & 1 && run < runs; run++) {
    char *const own = block->data + run * block->row_stride;
    const int64_t start = area->start + run * area->pitch;
    const char *found =
        operand < self->job->outputs ? own : layout_read(tensor, start, length, own);
    if (operand < self->job->outputs)
      layout_write(tensor, start, length, own);
    else if (runs == 1)
      block->data = (char *)found;
    else if (found != own)
      memcpy(own, found, (size_t)block->row_stride);
  }
}

/* Finds or stages the inputs, and finds room for the outputs. Returns the scratch that is left. */
static char *open_tiles(const reduce_source *self, reading *area, bool along, bool as_one_run,
                        char *scratch) {
  for (int operand = 0; operand < self->job->count; operand++) {
    const od_tensor *tensor = &self->operands[operand];
    const int size = tensor->item_size;
    if (as_one_run ? is_plain(tensor) : stays(self, operand, area->pitch, along)) {
      const int64_t step = tensor->strides[tensor->rank - 1];
      area->tiles[operand] =
          (tile){layout_address(tensor, area->start),
                 tensor->rank == 1 ? area->pitch * step : tensor->strides[0], step};
      continue;
    }
    area->staged |= 1u << operand;
    area->tiles[operand] = (tile){scratch, area->columns * size, size};
    if (operand >= self->job->outputs) move_staged(self, area, operand);
    scratch += SOURCE_BLOCK * size;
  }
  return scratch;
}

void source_read(const reduce_source *self, int64_t start, int64_t rows, int64_t pitch,
                 int64_t columns, char *scratch, tile *tiles) {
  const reduce_job *job = self->job;
  const int64_t runs = pitch == columns ? 1 : rows;
  reading area = {start, rows, pitch, columns, tiles, 0};
  scratch = open_tiles(self, &area, false, self->computes && runs < rows, scratch);
  for (int64_t run = 0; self->computes && run < runs; run++) {
    window_row row;
    row.count = rows / runs * columns;
    row.stream = false;
    for (int operand = 0; operand < job->count; operand++) {
      row.data[operand] = tiles[operand].data + run * tiles[operand].row_stride;
      row.advances[operand] = true;
      row.distant[operand] = self->distant && runs == 1 && is_plain(&self->operands[operand]);
    }
    chain_run(job->chain, &row, scratch);
  }
  for (int out = 0; out < job->outputs; out++) move_staged(self, &area, out);
}

void source_fold(const reduce_source *self, int64_t start, int64_t pitch, const od_rows *rows,
                 bool along, char *scratch, void *const *groups) {
  const reduce_job *job = self->job;
  tile tiles[LAYOUT_MAX_OPERANDS];
  char *data[LAYOUT_MAX_OPERANDS];
  int64_t strides[LAYOUT_MAX_OPERANDS];
  bool advances[LAYOUT_MAX_OPERANDS];
  reading area = {start, rows->rows, pitch, rows->lanes, tiles, 0};
  open_tiles(self, &area, along, false, scratch);
  for (int operand = 0; operand < job->count; operand++) {
    data[operand] = tiles[operand].data, strides[operand] = tiles[operand].row_stride;
    advances[operand] = tiles[operand].column_stride;
  }
  const od_loop_operands operands = compiled_operands(job->chain, data, self->distant);
  if (along)
    job->chain->loop->along(&operands, strides, advances, rows, groups);
  else
    job->chain->loop->fold(&operands, strides, rows, groups);
  for (int out = 0; out < job->outputs; out++) move_staged(self, &area, out);
}
