/* The two inner axes are cut into tiles, and threads take runs of tiles. An operand whose rows are
 * not plain memory is staged, tile by tile, through a small block that stays in the cache. */
#include "window_loop.h"

#include <stdlib.h>
#include <string.h>

#include "layout.h"
#include "pool.h"
#include "processor.h"

enum {
  TILE_BYTES = 16 << 10,
  /* Below this a call per row costs more than staging, so a tile runs as one long row. */
  SHORT_ROW_BYTES = 192,
  /* Small, so that a staged pattern stays in the first-level cache while the rest passes by. */
  JOINED_TILE_BYTES = 6 << 10,
  /* How much of each line of a transposed operand one tile takes. */
  TRANSPOSED_RUN_BYTES = 256,
  TRANSPOSED_TILE_BYTES = 128 << 10,
  /* Streaming pays only for whole cache lines, and a row's ends are not. */
  MIN_STREAMED_ROW_BYTES = 2048,
  /* Long calls are cut finer than one part a thread, so that a slow core holds up less. */
  BALANCED_PART_BYTES = 1 << 20,
  MAX_PARTS_PER_THREAD = 8,
  /* glibc maps a block this large anew each time, and recycles smaller ones. */
  FRESH_PAGES_BYTES = 31 << 20,
  OUT = 0,
};

typedef enum { DIRECT, REPEATED, STAGED } access;

typedef struct {
  joint_layout layout; /* of rank 2 or more; operand 0 is the output */
  access accesses[LAYOUT_MAX_OPERANDS];
  bool swapped[LAYOUT_MAX_OPERANDS];
  int sizes[LAYOUT_MAX_OPERANDS];
  int widest, narrowest; /* of the sizes */
  bool joined_rows;
  bool any_staged;
  bool stream;
  int64_t tile_rows, tile_columns;
  int64_t tiles_down, tiles_across, tiles;
  int64_t padding;     /* after each row of a block */
  int64_t block_bytes; /* of one operand in one part */
  char *blocks;
  int parts;
  od_row_function *function;
  const od_param *params;
} loop;

static int64_t cache_bytes;

void window_loop_init(void) { cache_bytes = processor_cache_bytes(); }

static int64_t divide_up(int64_t a, int64_t b) { return a <= b ? 1 : (a + b - 1) / b; }

/* Fills `bytes` with one element. A broadcast column needs this for every row. */
static void repeat_element(char *to, int bytes, const char *element, int size, bool swapped) {
  uint64_t word = 0;
  switch (size) {
    case 1:
      word = (uint8_t)*element * UINT64_C(0x0101010101010101);
      break;
    case 2:
      memcpy(&word, element, 2);
      word *= UINT64_C(0x0001000100010001);
      break;
    case 4:
      memcpy(&word, element, 4);
      word |= word << 32;
      break;
    default:
      memcpy(&word, element, 8);
  }
  if (swapped) word = __builtin_bswap64(word);
  for (char *line = to; line < to + bytes; line += OD_MAX_VECTOR_BYTES)
    for (int byte = 0; byte < OD_MAX_VECTOR_BYTES; byte += 8) memcpy(line + byte, &word, 8);
}

static void run_rows(const loop *self, const tile *tiles, int64_t rows, int64_t columns) {
  _Alignas(CACHE_LINE) char repeated[LAYOUT_MAX_OPERANDS][8 * OD_MAX_VECTOR_BYTES];
  od_row row = {.count = columns, .stream = self->stream, .params = self->params};
  for (int64_t index = 0; index < rows; index++) {
    for (int operand = 1; operand < self->layout.count; operand++) {
      char *data = tiles[operand].data + index * tiles[operand].row_stride;
      const bool advances = self->accesses[operand] != REPEATED;
      if (!advances && (index == 0 || tiles[operand].row_stride))
        repeat_element(
            repeated[operand],
            self->sizes[operand] * OD_MAX_VECTOR_BYTES >> __builtin_ctz((unsigned)self->narrowest),
            data, self->sizes[operand], self->swapped[operand]);
      row.inputs[operand - 1] = advances ? data : repeated[operand];
      row.advances[operand - 1] = advances;
    }
    row.out = tiles[OUT].data + index * tiles[OUT].row_stride;
    self->function(&row);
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

  const int64_t end = self->tiles * (part + 1) / self->parts;
  for (int64_t index = self->tiles * part / self->parts; index < end;) {
    const int64_t band = index / self->tiles_across, across = index % self->tiles_across;
    const int64_t row = band % self->tiles_down * self->tile_rows;
    const int64_t column = across * self->tile_columns;
    const int64_t run = self->any_staged ? 1 : lesser(end - index, self->tiles_across - across);
    const int64_t rows = lesser(self->tile_rows, height - row);
    const int64_t columns = lesser(run * self->tile_columns, width - column);
    index += run;

    tile tiles[LAYOUT_MAX_OPERANDS];
    locate_tile(layout, band / self->tiles_down, row, column, tiles);
    const tile out = tiles[OUT];
    for (int operand = 0; operand < layout->count; operand++) {
      if (self->accesses[operand] != STAGED) continue;
      const int size = self->sizes[operand];
      const tile block = {self->blocks + (part * layout->count + operand) * self->block_bytes,
                          self->tile_columns * size + self->padding, size};
      if (operand != OUT && (held[operand].source != tiles[operand].data ||
                             held[operand].rows < rows || held[operand].columns < columns)) {
        layout_copy_tile(block, tiles[operand], rows, columns, size, self->swapped[operand]);
        held[operand].source = tiles[operand].data;
        held[operand].rows = rows;
        held[operand].columns = columns;
      }
      tiles[operand] = block;
    }
    run_rows(self, tiles, self->joined_rows ? 1 : rows,
             self->joined_rows ? rows * columns : columns);
    if (self->accesses[OUT] == STAGED)
      layout_copy_tile(out, tiles[OUT], rows, columns, self->sizes[OUT], self->swapped[OUT]);
  }
  if (self->stream) processor_finish_streaming();
}

static void pad_to_matrix(joint_layout *layout, int item_size) {
  if (layout->rank == 0) layout->axes[layout->rank++] = (joint_axis){1, {item_size}};
  if (layout->rank == 1) {
    layout->axes[layout->rank++] = layout->axes[0];
    layout->axes[0] = (joint_axis){.extent = 1};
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
    self->tile_rows = lesser(down->extent, TILE_BYTES / size / self->tile_columns);
  }
  self->tiles_down = divide_up(down->extent, self->tile_rows);
  self->tiles_across = divide_up(across->extent, self->tile_columns);
  self->tiles = elements / (down->extent * across->extent) * self->tiles_down * self->tiles_across;
  /* The extra line keeps the rows of a block out of one another's cache sets. */
  self->padding = transposed ? CACHE_LINE : 0;
  const int64_t pitch = self->tile_columns * size + self->padding;
  self->block_bytes = divide_up(pitch * self->tile_rows, CACHE_LINE) * CACHE_LINE;
}

/* A large new output's pages were just zeroed, and one that is also an input was just read: both
 * are in the cache already. */
static bool should_stream(const loop *self, const od_call *call) {
  const int64_t width = self->layout.axes[self->layout.rank - 1].extent;
  const bool fresh = call->out_is_new && call->out->size * self->sizes[OUT] >= FRESH_PAGES_BYTES;
  if (fresh || self->accesses[OUT] != DIRECT ||
      (!self->joined_rows && width * self->sizes[OUT] < MIN_STREAMED_ROW_BYTES))
    return false;
  int64_t bytes = call->out->size * self->sizes[OUT];
  for (int input = 0; input < call->input_count; input++) {
    if (call->inputs[input].data == call->out->data) return false;
    bytes += call->inputs[input].size * call->inputs[input].item_size;
  }
  return bytes >= cache_bytes;
}

static int choose_parts(const loop *self, int64_t elements, int64_t min_workload) {
  if (elements / 2 < min_workload) return 1;
  const int threads = pool_threads();
  const int64_t deserved = lesser(elements / min_workload, self->tiles);
  if (deserved <= threads || threads == 1) return (int)lesser(deserved, threads);
  const int64_t balanced = lesser(deserved, elements * self->widest / BALANCED_PART_BYTES);
  return threads * (int)greater(1, lesser(balanced / threads, MAX_PARTS_PER_THREAD));
}

od_status window_loop(const od_call *call, od_row_function *function, int64_t min_workload) {
  const int64_t elements = call->out->size;
  if (!elements) return OD_OK;
  const od_tensor *operands[LAYOUT_MAX_OPERANDS] = {call->out};
  for (int input = 0; input < call->input_count; input++)
    operands[input + 1] = &call->inputs[input];

  loop self;
  self.function = function;
  self.params = call->params;
  self.widest = self.narrowest = call->out->item_size;
  for (int operand = 0; operand <= call->input_count; operand++) {
    const int size = self.sizes[operand] = operands[operand]->item_size;
    self.widest = (int)greater(self.widest, size);
    self.narrowest = (int)lesser(self.narrowest, size);
  }
  layout_join(&self.layout, operands, call->input_count + 1, true);
  pad_to_matrix(&self.layout, self.sizes[OUT]);
  const joint_axis *down = &self.layout.axes[self.layout.rank - 2], *across = down + 1;
  self.joined_rows = down->extent > 1 && across->extent * self.narrowest < SHORT_ROW_BYTES;
  const bool transposed = !self.joined_rows && face_transposed_input(&self.layout);
  choose_accesses(&self, operands);
  self.stream = !transposed && should_stream(&self, call);

  if (!self.any_staged && !self.stream && elements == across->extent &&
      elements / 2 < min_workload) {
    /* One plain row on one thread: for a small call, cutting tiles would be most of the time. */
    tile tiles[LAYOUT_MAX_OPERANDS];
    locate_tile(&self.layout, 0, 0, 0, tiles);
    run_rows(&self, tiles, 1, elements);
    return OD_OK;
  }

  choose_tiles(&self, transposed, elements);
  self.parts = choose_parts(&self, elements, min_workload);
  self.blocks = NULL;
  if (self.any_staged) {
    self.blocks =
        aligned_alloc(CACHE_LINE, (size_t)(self.block_bytes * self.parts * self.layout.count));
    if (!self.blocks) return OD_OUT_OF_MEMORY;
  }
  pool_run(self.parts, run_part, &self);
  free(self.blocks);
  return OD_OK;
}
