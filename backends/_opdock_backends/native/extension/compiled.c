/* A row by a compiled loop, which takes only whole turns. */
#include <string.h>

#include "chain.h"
#include "processor.h"

enum {
  TURN_BYTES = OD_GROUP_LANES * 8,
  /* Aligning a shorter row costs more than it saves. */
  MIN_ALIGNED_ROW = 2048,
};

static const int64_t no_strides[LAYOUT_MAX_OPERANDS];

static void call_step(const void *steps, int index, od_row *row) {
  const chain_step *step = (const chain_step *)steps + index;
  row->params = step->params;
  step->function(row);
}

od_loop_operands compiled_operands(const chain *self, char *const *data, bool distant) {
  return (od_loop_operands){data, self->numbers, distant, self->ahead, call_step, self->steps};
}

static void run_turns(const chain *self, const window_row *row, int64_t start, int64_t count,
                      bool stream) {
  char *data[LAYOUT_MAX_OPERANDS];
  bool distant = false;
  for (int array = 0; array < self->arrays; array++) {
    data[array] = row->data[array] + row->advances[array] * start * self->sizes[array];
    distant |= row->distant[array];
  }
  const od_loop_operands operands = compiled_operands(self, data, distant);
  self->loop->rows(&operands, no_strides, row->advances, 1, count, stream);
}

/* Less than a turn. Spare lanes repeat a real element: zeros could trap in a division. */
static void run_padded(const chain *self, const window_row *row, int64_t start, int64_t count) {
  _Alignas(CACHE_LINE) char padded[self->arrays][TURN_BYTES];
  char *data[LAYOUT_MAX_OPERANDS];
  for (int array = 0; array < self->arrays; array++) {
    const int size = self->sizes[array];
    const char *const first = row->data[array] + start * size;
    data[array] = array < self->outputs || row->advances[array] ? padded[array] : row->data[array];
    if (array < self->outputs || !row->advances[array]) continue;
    layout_repeat(padded[array], OD_GROUP_LANES * size, first, size, false);
    memcpy(padded[array], first, (size_t)(count * size));
  }
  const od_loop_operands operands = compiled_operands(self, data, false);
  self->loop->rows(&operands, no_strides, row->advances, 1, self->loop->lanes, false);
  for (int out = 0; out < self->outputs; out++)
    memcpy(row->data[out] + start * self->sizes[out], padded[out],
           (size_t)(count * self->sizes[out]));
}

static bool is_in_place(const chain *self, const window_row *row) {
  for (int out = 0; out < self->outputs; out++)
    for (int input = self->outputs; input < self->arrays; input++)
      if (row->data[out] == row->data[input]) return true;
  return false;
}

/* Less than a turn, of a whole one that lies within the row. */
static void run_overlapping(const chain *self, const window_row *row, int64_t start,
                            int64_t count) {
  const int64_t turn = lesser(start, row->count - self->loop->lanes);
  _Alignas(CACHE_LINE) char results[self->outputs][TURN_BYTES];
  char *data[LAYOUT_MAX_OPERANDS];
  for (int array = 0; array < self->arrays; array++)
    data[array] = array < self->outputs
                      ? results[array]
                      : row->data[array] + row->advances[array] * turn * self->sizes[array];
  const od_loop_operands operands = compiled_operands(self, data, false);
  self->loop->rows(&operands, no_strides, row->advances, 1, self->loop->lanes, false);
  for (int out = 0; out < self->outputs; out++)
    memcpy(row->data[out] + start * self->sizes[out],
           results[out] + (start - turn) * self->sizes[out], (size_t)(count * self->sizes[out]));
}

/* Any number of elements at one end of the row. */
static void run_end(const chain *self, const window_row *row, int64_t start, int64_t count) {
  const int64_t rest = count % self->loop->lanes;
  if (count > rest) run_turns(self, row, start, count - rest, false);
  if (rest && (row->count < self->loop->lanes || is_in_place(self, row)))
    run_padded(self, row, start + count - rest, rest);
  else if (rest)
    run_overlapping(self, row, start + count - rest, rest);
}

void compiled_run(const chain *self, const window_row *row) {
  const int64_t lanes = self->loop->lanes, count = row->count;
  const bool aligns = count >= MIN_ALIGNED_ROW || (row->stream && count >= 2 * CACHE_LINE);
  const int64_t head = aligns * (int64_t)(-(uintptr_t)row->data[0] % CACHE_LINE) / self->sizes[0];
  /* A line that got both streaming and plain stores would go to memory and back. */
  const int64_t tail = (count - head) & ((row->stream ? CACHE_LINE : lanes) - 1);
  if (head) run_end(self, row, 0, head);
  if (count > head + tail) run_turns(self, row, head, count - head - tail, row->stream);
  if (!tail) return;
  if (count < lanes || row->stream || is_in_place(self, row))
    run_end(self, row, count - tail, tail);
  else
    run_turns(self, row, count - lanes, lanes, false);
}

bool compiled_run_tile(const void *context, const window_row *row, const int64_t *strides,
                       int64_t rows) {
  const chain *self = context;
  const int64_t count = row->count;
  if (!self->loop || count < self->loop->lanes || count >= MIN_ALIGNED_ROW ||
      (count % self->loop->lanes && is_in_place(self, row)))
    return false;
  bool distant = false;
  for (int array = 0; array < self->arrays; array++) {
    distant |= row->distant[array];
    const uintptr_t ends =
        (uintptr_t)row->data[array] | strides[array] | count * self->sizes[array];
    if (row->stream && array < self->outputs && ends % CACHE_LINE) return false;
  }
  const od_loop_operands operands = compiled_operands(self, row->data, distant);
  self->loop->rows(&operands, strides, row->advances, rows, count, row->stream);
  return true;
}
