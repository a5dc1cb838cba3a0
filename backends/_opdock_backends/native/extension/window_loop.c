/* The two inner axes are cut into tiles, and threads take runs of tiles. An operand whose rows are
 * not plain memory is staged, tile by tile, through a small block that stays in the cache. */
#include "window_loop.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "layout.h"
#include "pool.h"
#include "processor.h"

enum {
  TILE_BYTES = 16 << 10,
  /* A tile of whole rows that needs no block may be so many times as high. */
  UNSTAGED_GROWTH = 4,
  /* Below this a call per row costs more than staging, so a tile runs as one long row. */
  SHORT_ROW_BYTES = 192,
  /* Small, so that a staged pattern stays in the first-level cache while the rest passes by. */
  JOINED_TILE_BYTES = 6 << 10,
  /* How much of each line of a transposed operand one tile takes. */
  TRANSPOSED_RUN_BYTES = 256,
  TRANSPOSED_TILE_BYTES = 128 << 10,
  /* Streaming pays only for whole cache lines, and a row's ends are not. */
  MIN_STREAMED_ROW_BYTES = 2048,
  MAX_STACK_SCRATCH = 16 << 10,
  OUT = 0,
};

typedef enum { DIRECT, REPEATED, STAGED } access_kind;

typedef struct {
  joint_layout layout; /* of rank 2 or more; operand 0 is an output */
  access_kind accesses[LAYOUT_MAX_OPERANDS];
  bool swapped[LAYOUT_MAX_OPERANDS];
  int sizes[LAYOUT_MAX_OPERANDS];
  int widest, narrowest; /* of the sizes */
  bool joined_rows;
  bool any_staged;
  bool stream, distant;
  int64_t tile_rows, tile_columns;
  int64_t tiles_down, tiles_across, tiles;
  int64_t padding;     /* after each row of a block */
  int64_t block_bytes; /* of one operand in one part */
  int64_t part_bytes;  /* its blocks, and then the job's scratch */
  char *memory;
  int parts;
  const window_job *job;
} loop;

static int64_t cache_bytes;

void window_loop_init(void) { cache_bytes = processor_cache_bytes(); }

/* The last level is shared, so it lets go of data long before a call could fill it. */
bool window_loop_is_distant(data_place place, int64_t bytes) {
  return place == BY_SIZE ? bytes >= cache_bytes / 3 : place != CACHED;
}

static void run_rows(const loop *self, const tile *tiles, int64_t rows, int64_t columns,
                     char *scratch) {
  const int count = self->layout.count, shift = __builtin_ctz((unsigned)self->narrowest);
  _Alignas(CACHE_LINE) char repeated[count][8 * OD_MAX_VECTOR_BYTES];
  window_row row;
  row.count = columns;
  row.stream = self->stream;
  int64_t strides[LAYOUT_MAX_OPERANDS];
  bool is_offered = rows > 1 && self->job->run_tile;
  for (int operand = 0; operand < count; operand++) {
    row.data[operand] = tiles[operand].data, strides[operand] = tiles[operand].row_stride;
    row.advances[operand] = self->accesses[operand] != REPEATED;
    is_offered &= row.advances[operand] || !self->swapped[operand];
    row.distant[operand] = self->distant && self->accesses[operand] == DIRECT;
  }
  if (is_offered && self->job->run_tile(self->job->context, &row, strides, rows)) return;
  for (int64_t index = 0; index < rows; index++) {
    for (int operand = 0; operand < count; operand++) {
      char *data = tiles[operand].data + index * tiles[operand].row_stride;
      const bool advances = row.advances[operand];
      const int size = self->sizes[operand];
      if (!advances && (index == 0 || tiles[operand].row_stride))
        layout_repeat(repeated[operand], size * OD_MAX_VECTOR_BYTES >> shift, data, size,
                      self->swapped[operand]);
      row.data[operand] = advances ? data : repeated[operand];
    }
    self->job->run(self->job->context, &row, scratch);
  }
}

/* Where each operand has the tile that starts at (row, column) of matrix number `matrix`. */
static void locate_tile(const joint_layout *layout, int64_t matrix, int64_t row, int64_t column,
                        tile *tiles) {
  const joint_axis *down = &layout->axes[layout->rank - 2], *across = down + 1;
  for (int operand = 0; operand < layout->count; operand++) {
    const int64_t offset = row * down->strides[operand] + column * across->strides[operand];
    tiles[operand] =
        (tile){layout->data[operand] + offset, down->strides[operand], across->strides[operand]};
  }
  for (int axis = layout->rank - 3; axis >= 0; axis--) {
    const int64_t index = matrix % layout->axes[axis].extent;
    matrix /= layout->axes[axis].extent;
    for (int operand = 0; operand < layout->count; operand++)
      tiles[operand].data += index * layout->axes[axis].strides[operand];
  }
}

static void run_part(void *context, int part) {
  const loop *self = context;
  const joint_layout *layout = &self->layout;
  const int64_t height = layout->axes[layout->rank - 2].extent;
  const int64_t width = layout->axes[layout->rank - 1].extent;
  /* What each block holds. A broadcast operand, such as three channel means, is staged once. */
  struct {
    const char *source;
    int64_t rows, columns;
  } held[LAYOUT_MAX_OPERANDS] = {{0}};

  char *const blocks = self->memory ? self->memory + part * self->part_bytes : NULL;
  char *const scratch = blocks ? blocks + self->part_bytes - self->job->scratch_bytes : NULL;
  const int outputs = self->job->outputs;

  if (self->job->open) self->job->open(self->job->context, scratch);
  const int64_t end = self->tiles * (part + 1) / self->parts;
  for (int64_t index = self->tiles * part / self->parts; index < end;) {
    const int64_t band = index / self->tiles_across, across = index % self->tiles_across;
    const int64_t row = band % self->tiles_down * self->tile_rows;
    const int64_t column = across * self->tile_columns;
    const int64_t run = self->any_staged ? 1 : lesser(end - index, self->tiles_across - across);
    const int64_t rows = lesser(self->tile_rows, height - row);
    const int64_t columns = lesser(run * self->tile_columns, width - column);
    index += run;

    tile tiles[LAYOUT_MAX_OPERANDS], outs[LAYOUT_MAX_OPERANDS];
    locate_tile(layout, band / self->tiles_down, row, column, tiles);
    memcpy(outs, tiles, (size_t)outputs * sizeof *tiles);
    for (int operand = 0; operand < layout->count; operand++) {
      if (self->accesses[operand] != STAGED) continue;
      const int size = self->sizes[operand];
      const tile block = {blocks + operand * self->block_bytes,
                          self->tile_columns * size + self->padding, size};
      if (operand >= outputs && (held[operand].source != tiles[operand].data ||
                                 held[operand].rows < rows || held[operand].columns < columns)) {
        layout_copy_tile(block, tiles[operand], rows, columns, size, self->swapped[operand]);
        held[operand].source = tiles[operand].data;
        held[operand].rows = rows;
        held[operand].columns = columns;
      }
      tiles[operand] = block;
    }
    run_rows(self, tiles, self->joined_rows ? 1 : rows,
             self->joined_rows ? rows * columns : columns, scratch);
    for (int out = 0; out < outputs; out++)
      if (self->accesses[out] == STAGED)
        layout_copy_tile(outs[out], tiles[out], rows, columns, self->sizes[out],
                         self->swapped[out]);
  }
  if (self->job->close) self->job->close(self->job->context, scratch);
  if (self->stream) processor_finish_streaming();
}

static void pad_to_matrix(loop *self) {
  joint_layout *layout = &self->layout;
  while (layout->rank < 2) {
    if (layout->rank) layout->axes[1] = layout->axes[0];
    layout->axes[0].extent = 1;
    for (int operand = 0; operand < layout->count; operand++)
      layout->axes[0].strides[operand] =
          !layout->rank && operand < self->job->outputs ? self->sizes[operand] : 0;
    layout->rank++;
  }
}

/* If an input runs through memory along an outer axis, makes that the axis of the rows. */
static bool face_transposed_input(joint_layout *layout) {
  const int last = layout->rank - 1;
  for (int operand = 1; operand < layout->count; operand++)
    for (int axis = last - 1; axis >= 0; axis--) {
      const joint_axis candidate = layout->axes[axis];
      const int64_t stride = magnitude(candidate.strides[operand]);
      if (stride && stride < CACHE_LINE &&
          stride < magnitude(layout->axes[last].strides[operand])) {
        layout->axes[axis] = layout->axes[last - 1];
        layout->axes[last - 1] = candidate;
        return true;
      }
    }
  return false;
}

static void choose_accesses(loop *self, const od_tensor *const *operands) {
  const joint_axis *down = &self->layout.axes[self->layout.rank - 2], *across = down + 1;
  self->any_staged = false;
  for (int operand = 0; operand < self->layout.count; operand++) {
    const int64_t step = across->strides[operand];
    const bool unbroken = !self->joined_rows || down->strides[operand] == step * across->extent;
    const bool clean = operands[operand]->aligned && !operands[operand]->swapped;
    self->swapped[operand] = operands[operand]->swapped;
    self->accesses[operand] = unbroken && step == 0                               ? REPEATED
                              : unbroken && clean && step == self->sizes[operand] ? DIRECT
                                                                                  : STAGED;
    self->any_staged |= self->accesses[operand] == STAGED;
  }
}

static void choose_tiles(loop *self, bool transposed, int64_t elements) {
  const joint_axis *down = &self->layout.axes[self->layout.rank - 2], *across = down + 1;
  const int size = self->widest;
  if (transposed) {
    self->tile_rows = lesser(down->extent, TRANSPOSED_RUN_BYTES / size);
    self->tile_columns = lesser(across->extent, TRANSPOSED_TILE_BYTES / size / self->tile_rows);
  } else if (self->joined_rows) {
    /* Where it can be, a tile is whole cache lines, also with three channels. */
    const int64_t rows = JOINED_TILE_BYTES / size / across->extent;
    self->tile_columns = across->extent;
    self->tile_rows = lesser(down->extent, rows < CACHE_LINE ? rows : rows - rows % CACHE_LINE);
  } else {
    self->tile_columns = lesser(across->extent, TILE_BYTES / size);
    self->tile_rows = lesser(down->extent, (self->any_staged ? 1 : UNSTAGED_GROWTH) * TILE_BYTES /
                                               size / self->tile_columns);
  }
  self->tiles_down = divide_up(down->extent, self->tile_rows);
  self->tiles_across = divide_up(across->extent, self->tile_columns);
  self->tiles = elements / (down->extent * across->extent) * self->tiles_down * self->tiles_across;
  /* The extra line keeps the rows of a block out of one another's cache sets. */
  self->padding = transposed ? CACHE_LINE : 0;
  const int64_t pitch = self->tile_columns * size + self->padding;
  self->block_bytes = divide_up(pitch * self->tile_rows, CACHE_LINE) * CACHE_LINE;
}

/* Whether the system has yet to give it memory, judged by a page in the middle. */
static bool is_untouched(const char *data, int64_t bytes) {
  const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
  unsigned char is_there = 1;
  mincore((void *)(((uintptr_t)data + (uintptr_t)bytes / 2) & -page), 1, (void *)&is_there);
  return !(is_there & 1);
}

/* Fresh pages are zeroed as they are touched, so they are in the cache already. */
bool window_loop_may_stream(const od_tensor *out, int64_t bytes) {
  return bytes >= cache_bytes && !is_untouched(out->data, out->size * out->item_size);
}

/* An output that is also an input was just read. */
static bool should_stream(const loop *self, int64_t bytes) {
  const window_job *job = self->job;
  if (job->place != BY_SIZE && job->place != STREAMED) return false;
  const int64_t width = self->layout.axes[self->layout.rank - 1].extent;
  for (int out = 0; out < job->outputs; out++) {
    const int size = self->sizes[out];
    if ((job->place == BY_SIZE && !window_loop_may_stream(job->operands[out], bytes)) ||
        self->accesses[out] != DIRECT ||
        (!self->joined_rows && width * size < MIN_STREAMED_ROW_BYTES))
      return false;
    for (int input = job->outputs; input < job->count; input++)
      if (job->operands[input]->data == job->operands[out]->data) return false;
  }
  return true;
}

static int choose_parts(const loop *self, int64_t elements, int64_t min_workload) {
  if (elements / 2 < min_workload) return 1;
  const int threads = pool_threads();
  const int64_t deserved = lesser(elements / min_workload, self->tiles);
  if (deserved <= threads || threads == 1) return (int)lesser(deserved, threads);
  return (int)lesser(pool_pieces(threads, elements * self->widest), deserved - deserved % threads);
}

od_status window_loop_run(const window_job *job) {
  const int64_t elements = job->operands[OUT]->size;
  if (!elements) return OD_OK;

  loop self;
  int64_t bytes = 0;
  self.job = job;
  self.widest = self.narrowest = job->operands[OUT]->item_size;
  for (int operand = 0; operand < job->count; operand++) {
    const int size = self.sizes[operand] = job->operands[operand]->item_size;
    self.widest = (int)greater(self.widest, size);
    self.narrowest = (int)lesser(self.narrowest, size);
    bytes += job->operands[operand]->size * size;
  }
  layout_join(&self.layout, job->operands, job->count, true);
  pad_to_matrix(&self);
  const joint_axis *down = &self.layout.axes[self.layout.rank - 2], *across = down + 1;
  self.joined_rows = down->extent > 1 && across->extent * self.narrowest < SHORT_ROW_BYTES;
  if (job->narrowest) self.narrowest = job->narrowest;
  const bool transposed = !self.joined_rows && face_transposed_input(&self.layout);
  choose_accesses(&self, job->operands);
  self.distant = !transposed && window_loop_is_distant(job->place, bytes);
  self.stream = !transposed && job->outputs && should_stream(&self, bytes);

  if (!self.any_staged && !self.stream && !job->open && elements == across->extent &&
      elements / 2 < job->min_workload && job->scratch_bytes <= MAX_STACK_SCRATCH) {
    /* One plain row on one thread: for a small call, cutting tiles would be most of the time. */
    _Alignas(CACHE_LINE) char scratch[job->scratch_bytes + 1];
    tile tiles[LAYOUT_MAX_OPERANDS];
    locate_tile(&self.layout, 0, 0, 0, tiles);
    run_rows(&self, tiles, 1, elements, scratch);
    return OD_OK;
  }

  choose_tiles(&self, transposed, elements);
  self.parts = choose_parts(&self, elements, job->min_workload);
  self.part_bytes = self.any_staged * self.block_bytes * job->count + job->scratch_bytes;
  self.memory = NULL;
  if (self.part_bytes &&
      !(self.memory = aligned_alloc(CACHE_LINE, (size_t)(self.part_bytes * self.parts))))
    return OD_OUT_OF_MEMORY;
  pool_run(self.parts, run_part, &self);
  free(self.memory);
  return OD_OK;
}

typedef struct {
  const od_call *call;
  od_row_function *function;
} single_step;

static void run_single_step(const void *context, const window_row *operands, char *scratch) {
  const single_step *step = context;
  od_row row = {.count = operands->count,
                .out = operands->data[OUT],
                .stream = operands->stream,
                .params = step->call->params};
  (void)scratch;
  /* All that there could be, since a copy of a variable length would be a call. */
  memcpy(row.inputs, operands->data + 1, sizeof row.inputs);
  memcpy(row.advances, operands->advances + 1, sizeof row.advances);
  step->function(&row);
}

od_status window_loop(const od_call *call, od_row_function *function, int64_t min_workload) {
  window_job job = {
      .operands = {call->out},
      .count = call->input_count + 1,
      .outputs = 1,
      .min_workload = min_workload,
      .run = run_single_step,
      .context = &(single_step){call, function},
  };
  for (int input = 0; input < call->input_count; input++)
    job.operands[input + 1] = &call->inputs[input];
  return window_loop_run(&job);
}

static void copy_row(const od_row *row) {
  const int64_t bytes = row->count * row->params->i64;
  if (row->advances[0]) {
    memcpy(row->out, row->inputs[0], (size_t)bytes);
    return;
  }
  const int64_t whole = bytes - bytes % OD_MAX_VECTOR_BYTES;
  for (int64_t done = 0; done < whole; done += OD_MAX_VECTOR_BYTES)
    memcpy(row->out + done, row->inputs[0], OD_MAX_VECTOR_BYTES);
  memcpy(row->out + whole, row->inputs[0], (size_t)(bytes - whole));
}

od_status window_loop_copy(const od_tensor *from, const od_tensor *to) {
  enum { MIN_BYTES_PER_THREAD = 128 << 10 };
  if (layout_same_view(from, to)) return OD_OK;
  const od_param item_size = {.i64 = to->item_size};
  const od_call copy = {.inputs = from, .input_count = 1, .out = to, .params = &item_size};
  return window_loop(&copy, copy_row, MIN_BYTES_PER_THREAD / to->item_size);
}
