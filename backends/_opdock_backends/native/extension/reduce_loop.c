/* Every fold takes rows of elements into a row of states. A batch of outputs gets its rows in one
 * of four ways, by the extents (outer, reduced, inner):
 *
 * WIDE   The inner axis is long, so a band of it is the row.
 * SHORT  An output has few elements. Those of many outputs are transposed into rows.
 * ROWS   An output has a long row, and one register of lanes. Those of many are joined at once.
 * TALL   Several turns of a short inner axis make one row, whose lanes are joined at the end.
 *
 * Where batches are too few for the threads, the reduced axis is cut into slices too. */
#include "reduce_loop.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "pool.h"
#include "processor.h"
#include "reduce_source.h"

enum {
  LANES = 1024,
  LARGE_LANES = 64,
  /* The elements of one outer position, below which transposing costs less than joining lanes. */
  SHORT_ELEMENTS = SOURCE_BLOCK / OD_GROUP_LANES,
  /* What a chain computes at a time stays in the first-level cache until it is folded. */
  READ_ELEMENTS = SOURCE_BLOCK / 4,
  MIN_SLICE = 64,
  BATCHES_PER_THREAD = 4,
  MAX_ITEM_SIZE = 8,
};

typedef enum { WIDE, SHORT, ROWS, TALL } way;

typedef struct {
  reduce_source source;
  const od_fold *folds[REDUCE_MAX_TAILS];
  int tails;
  way way;
  int lanes;               /* that a thread has states for */
  int turns;               /* of the inner axis in a TALL row; the ROWS that are read at a time */
  const od_loop *compiled; /* if it folds */
  bool direct;             /* no array is staged */
  int row_lanes[REDUCE_MAX_TAILS];
  int64_t batch_size; /* in outputs */
  int64_t bands;      /* batches in one outer position, if WIDE */
  int64_t batches, slices, outputs;
  int parts;
  /* Runs of slices of batches. Each part takes its own, and then any that is left. */
  int64_t pieces;
  _Atomic int64_t next_piece;
  const int64_t *offsets;
  char *memory;
  int64_t part_bytes;
  char *sliced[REDUCE_MAX_TAILS]; /* the states of each slice and output */
  uint8_t *unsure;                /* for each output, if there is a second fold */
  atomic_bool any_unsure;
  bool in_second_fold;
} loop;

/* One thread's memory. */
typedef struct {
  char *groups[REDUCE_MAX_TAILS];
  char *staged;
  uint8_t *unsure;
  char *reading;
} workspace;

static int64_t in_lines(int64_t bytes) { return divide_up(bytes, CACHE_LINE) * CACHE_LINE; }

/* Lays a workspace out from `base`, and returns its size. */
static int64_t lay_out(const loop *self, workspace *space, uintptr_t base) {
  int64_t used = 0,
          staged = self->way == SHORT ? SOURCE_BLOCK * MAX_ITEM_SIZE : self->lanes * MAX_ITEM_SIZE;
#define TAKE(bytes) (void *)(used += in_lines(bytes), base + (uintptr_t)(used - in_lines(bytes)))
  for (int tail = 0; tail < self->tails; tail++) {
    space->groups[tail] = TAKE(self->folds[tail]->group_size * (self->lanes / OD_GROUP_LANES));
    staged = greater(staged, self->folds[tail]->state_size * self->lanes);
  }
  space->staged = TAKE(staged);
  space->unsure = TAKE(self->lanes);
  space->reading = TAKE(self->source.scratch_bytes);
  return used;
}

#define EACH_TAIL for (int tail = 0; tail < self->tails; tail++)
#define FOLD self->folds[tail]
#define TAIL self->source.job->tails[tail]

static void start_lanes(const loop *self, const workspace *space, int lanes) {
  EACH_TAIL FOLD->start(space->groups[tail], lanes, TAIL.params);
}

/* Folds `rows` rows into the lanes. The first is at `position` on the reduced axis.
 * A compiled loop takes the whole batches of whole groups. */
static void fold_rows(const loop *self, const workspace *space, int64_t start, int64_t rows,
                      int64_t pitch, int lanes, int64_t position) {
  const reduce_source *source = &self->source;
  const bool is_compiled = self->compiled && lanes % OD_GROUP_LANES == 0;
  const int64_t compiled_rows = is_compiled ? rows - rows % OD_BATCH : 0;
  const int64_t block_rows = greater(READ_ELEMENTS / lanes / OD_BATCH, 1) * OD_BATCH;
  void *const *groups = (void *const *)space->groups;
  od_rows piece = {.lanes = lanes, .step = self->turns, .offsets = self->offsets};
  for (int64_t row = 0; row < rows; row += piece.rows) {
    piece.first = source->job->axes->first_position + position + row * self->turns;
    if (row < compiled_rows) {
      piece.rows = lesser(self->direct ? rows : block_rows, compiled_rows - row);
      source_fold(source, start + row * pitch, pitch, &piece, false, space->reading, groups);
      continue;
    }
    tile tiles[LAYOUT_MAX_OPERANDS];
    piece.rows = lesser(self->direct && !source->computes ? rows : block_rows, rows - row);
    source_read(source, start + row * pitch, piece.rows, pitch, lanes, space->reading, tiles);
    EACH_TAIL {
      piece.data = tiles[TAIL.operand].data;
      piece.stride = tiles[TAIL.operand].row_stride;
      FOLD->fold(groups[tail], &piece, TAIL.params);
    }
  }
}

static void fold_wide(const loop *self, const workspace *space, int64_t first, int count,
                      int64_t from, int64_t to) {
  const int64_t inner = self->source.inner;
  const int64_t start = (first / inner * self->source.reduced + from) * inner + first % inner;
  start_lanes(self, space, count);
  fold_rows(self, space, start, to - from, inner, count, from);
}

static void fold_short(const loop *self, const workspace *space, int64_t first, int count) {
  const int64_t reduced = self->source.reduced, inner = self->source.inner,
                length = count * reduced;
  start_lanes(self, space, count);
  if (!length) return;
  tile tiles[LAYOUT_MAX_OPERANDS];
  source_read(&self->source, first * reduced, 1, length, length, space->reading, tiles);
  EACH_TAIL {
    char *const data = tiles[TAIL.operand].data;
    const int size = (int)tiles[TAIL.operand].column_stride;
    const tile rows = {space->staged, count * size, size};
    if (inner == 1)
      layout_copy_tile(rows, (tile){data, size, reduced * size}, reduced, count, size, false);
    for (int64_t row = 0; inner > 1 && row < reduced; row++)
      layout_copy_tile((tile){rows.data + row * rows.row_stride, inner * size, size},
                       (tile){data + row * inner * size, reduced * inner * size, size},
                       count / inner, inner, size, false);
    const int64_t position = self->source.job->axes->first_position;
    FOLD->fold(
        space->groups[tail],
        &(od_rows){rows.data, rows.row_stride, reduced, count, position, 1, self->offsets, false},
        TAIL.params);
  }
}

/* From position `start`, into the lanes of the batch's row number `row` and those after it. */
static void fold_along(const loop *self, const workspace *space, int64_t row, int64_t start,
                       od_rows *piece) {
  const reduce_source *source = &self->source;
  void *groups[REDUCE_MAX_TAILS];
  EACH_TAIL groups[tail] =
      space->groups[tail] + row * self->row_lanes[tail] / OD_GROUP_LANES * FOLD->group_size;
  if (self->compiled) {
    source_fold(source, start, source->reduced, piece, true, space->reading, groups);
    return;
  }
  tile tiles[LAYOUT_MAX_OPERANDS];
  source_read(source, start, piece->rows, source->reduced, piece->lanes, space->reading, tiles);
  EACH_TAIL {
    piece->data = tiles[TAIL.operand].data;
    piece->stride = tiles[TAIL.operand].row_stride;
    FOLD->along(groups[tail], piece, TAIL.params);
  }
}

static void fold_long_rows(const loop *self, const workspace *space, int64_t first, int count,
                           int64_t from, int64_t to) {
  const reduce_source *source = &self->source;
  const bool is_free = self->direct && (self->compiled || !source->computes);
  const int64_t rows = is_free ? count : lesser(count, self->turns);
  const int64_t block = is_free ? 1 << 30 : SOURCE_BLOCK / rows - OD_GROUP_LANES;
  od_rows piece = {.offsets = self->offsets, .distant = source->distant && is_free};
  EACH_TAIL FOLD->start(space->groups[tail], count * self->row_lanes[tail], TAIL.params);
  for (int64_t row = 0; row < count; row += rows)
    for (int64_t column = from; column < to; column += piece.lanes) {
      piece.rows = lesser(rows, count - row);
      piece.lanes = (int)(to - column < block + OD_GROUP_LANES ? to - column : block);
      piece.first = source->job->axes->first_position + column;
      fold_along(self, space, row, (first + row) * source->reduced + column, &piece);
    }
  EACH_TAIL for (int lanes = count * self->row_lanes[tail]; lanes > count; lanes /= 2)
      FOLD->halve(space->groups[tail], lanes, TAIL.params);
}

static void fold_tall(const loop *self, const workspace *space, int64_t first, int64_t from,
                      int64_t to) {
  const int inner = (int)self->source.inner, width = self->turns * inner;
  const int64_t rows = (to - from) / self->turns, rest = (to - from) % self->turns * inner;
  const int64_t start = (first / inner * self->source.reduced + from) * inner;
  start_lanes(self, space, width);
  fold_rows(self, space, start, rows, width, width, from);
  if (rest)
    fold_rows(self, space, start + rows * width, 1, rest, (int)rest, from + rows * self->turns);
  for (int tail = 0; self->turns > 1 && tail < self->tails; tail++) {
    FOLD->save(space->staged, space->groups[tail], width);
    for (int lanes = width / 2; lanes >= inner; lanes /= 2)
      FOLD->join(space->staged, space->staged + lanes * FOLD->state_size, lanes, TAIL.params);
    FOLD->load(space->groups[tail], space->staged, inner);
  }
}

static void deliver(loop *self, const workspace *space, int64_t first, int count) {
  EACH_TAIL {
    const od_tensor *out = &self->source.outs[tail];
    if (self->source.job->axes->saves) {
      FOLD->save(space->staged, space->groups[tail], count);
      for (int lane = 0; lane < count; lane++)
        memcpy(layout_address(out, first + lane), space->staged + lane * FOLD->state_size,
               (size_t)FOLD->state_size);
      continue;
    }
    FOLD->finish(space->groups[tail], count, space->staged, space->unsure, TAIL.params);
    layout_write(out, first, count, space->staged);
    if (FOLD->second && memchr(space->unsure, 1, (size_t)count)) {
      for (int lane = 0; lane < count; lane++) self->unsure[first + lane] |= space->unsure[lane];
      atomic_store_explicit(&self->any_unsure, true, memory_order_relaxed);
    }
  }
}

/* Returns how many outputs a batch has, from `first` on. The second fold leaves out sure ones. */
static int find_batch(const loop *self, int64_t batch, int64_t *first) {
  const int64_t inner = self->source.inner, unit = self->way == WIDE ? 1 : inner;
  int64_t start = batch * self->batch_size, end = lesser(start + self->batch_size, self->outputs);
  if (self->way == WIDE) {
    start = batch / self->bands * inner + batch % self->bands * self->batch_size;
    end = lesser(start + self->batch_size, (batch / self->bands + 1) * inner);
  }
  if (self->in_second_fold) {
    const uint8_t *found = memchr(self->unsure + start, 1, (size_t)(end - start));
    if (!found) return 0;
    while (!self->unsure[end - 1]) end--;
    start = (found - self->unsure) / unit * unit;
    end = divide_up(end, unit) * unit;
  }
  *first = start;
  return (int)(end - start);
}

static int64_t slice_start(const loop *self, int64_t slice) {
  const int64_t reduced = self->source.reduced, unit = self->way == ROWS ? MIN_SLICE : self->turns;
  return slice == self->slices ? reduced : reduced / unit * slice / self->slices * unit;
}

static void run_piece(loop *self, const workspace *space, int64_t piece) {
  const int64_t tasks = self->batches * self->slices;
  for (int64_t task = tasks * piece / self->pieces; task < tasks * (piece + 1) / self->pieces;
       task++) {
    int64_t first;
    const int count = find_batch(self, task / self->slices, &first);
    if (!count) continue;
    const int64_t slice = task % self->slices, from = slice_start(self, slice),
                  to = slice_start(self, slice + 1);
    if (self->way == WIDE) fold_wide(self, space, first, count, from, to);
    if (self->way == SHORT) fold_short(self, space, first, count);
    if (self->way == ROWS) fold_long_rows(self, space, first, count, from, to);
    if (self->way == TALL) fold_tall(self, space, first, from, to);
    if (self->slices == 1)
      deliver(self, space, first, count);
    else
      EACH_TAIL FOLD->save(self->sliced[tail] + (slice * self->outputs + first) * FOLD->state_size,
                           space->groups[tail], count);
  }
}

static void run_part(void *context, int part) {
  loop *self = context;
  workspace space;
  lay_out(self, &space, (uintptr_t)(self->memory + part * self->part_bytes));
  run_piece(self, &space, part);
  if (self->pieces == self->parts) return;
  for (int64_t piece; (piece = atomic_fetch_add(&self->next_piece, 1)) < self->pieces;)
    run_piece(self, &space, piece);
}

static void join_slices(loop *self) {
  workspace space;
  lay_out(self, &space, (uintptr_t)self->memory);
  for (int64_t batch = 0, first; batch < self->batches; batch++) {
    const int count = find_batch(self, batch, &first);
    if (!count) continue;
    start_lanes(self, &space, count);
    EACH_TAIL {
      char *states = self->sliced[tail] + first * FOLD->state_size;
      for (int64_t slice = 1; slice < self->slices; slice++)
        FOLD->join(states, states + slice * self->outputs * FOLD->state_size, count, TAIL.params);
      FOLD->load(space.groups[tail], states, count);
    }
    deliver(self, &space, first, count);
  }
}

static void choose_long_rows(loop *self) {
  enum { STATES_BYTES = 16 << 10 };
  int64_t fewest = OD_GROUP_LANES, most = 1, bytes = 0;
  EACH_TAIL {
    self->row_lanes[tail] = self->compiled ? self->compiled->row_lanes : FOLD->row_lanes;
    fewest = lesser(fewest, self->row_lanes[tail]), most = greater(most, self->row_lanes[tail]);
    bytes += self->row_lanes[tail] * FOLD->state_size;
  }
  /* So many rows are staged at a time. They must fill whole groups. */
  const int64_t unit = OD_GROUP_LANES / fewest;
  self->turns = (int)(unit * greater(READ_ELEMENTS / unit / self->source.reduced, 1));
  const int64_t rows = lesser(STATES_BYTES / bytes, divide_up(self->outputs, pool_threads()));
  self->batch_size = lesser(greater(rows - rows % unit, unit), self->outputs);
  self->lanes = (int)divide_up(self->batch_size * most, OD_GROUP_LANES) * OD_GROUP_LANES;
}

static void choose_way(loop *self) {
  /* Joining lanes one by one is worth it for so many rows, and for a few large states at most. */
  enum { MIN_ROWS = 16, MAX_LARGE_TURNS = 4, MIN_LARGE_ROWS = 512 };
  const int64_t reduced = self->source.reduced, inner = self->source.inner;
  const chain *chain = self->source.job->chain;
  self->compiled =
      chain && chain->loop && chain->loop->fold && !self->in_second_fold ? chain->loop : NULL;
  bool large = false, along = inner == 1;
  EACH_TAIL {
    large |= FOLD->large;
    /* A state of several registers is dear to join. */
    const bool is_small = FOLD->row_lanes * FOLD->state_size <= OD_MAX_VECTOR_BYTES;
    along &= FOLD->row_lanes && reduced >= (is_small ? MIN_SLICE : SHORT_ELEMENTS);
  }
  const int lanes = large ? LARGE_LANES : LANES;
  self->way = inner >= OD_GROUP_LANES            ? WIDE
              : along                            ? ROWS
              : reduced * inner < SHORT_ELEMENTS ? SHORT
                                                 : TALL;
  self->turns = 1;
  while (self->way == TALL && 2 * self->turns * inner <= lanes &&
         (large ? self->turns < MAX_LARGE_TURNS && self->turns * MIN_LARGE_ROWS <= reduced
                : self->turns * MIN_ROWS <= reduced))
    self->turns *= 2;
  if (self->way == SHORT) {
    const int64_t runs = lesser(lanes / inner, SOURCE_BLOCK / greater(reduced * inner, 1));
    self->batch_size = inner * (runs < OD_GROUP_LANES ? runs : runs - runs % OD_GROUP_LANES);
  } else {
    self->batch_size = self->way == WIDE ? lanes : inner;
  }
  self->batch_size = lesser(self->batch_size, self->way == WIDE ? inner : self->outputs);
  self->lanes = (int)divide_up(self->batch_size * self->turns, OD_GROUP_LANES) * OD_GROUP_LANES;
  if (self->way == ROWS) choose_long_rows(self);
  const int64_t pitch = self->way == WIDE ? inner : self->way == ROWS ? reduced : 0;
  self->direct = source_is_direct(&self->source, pitch, self->way == ROWS && self->compiled);
  self->bands = divide_up(inner, self->batch_size);
  self->batches = self->way == WIDE ? self->source.outer * self->bands
                                    : divide_up(self->outputs, self->batch_size);
}

static void choose_parts(loop *self) {
  const int64_t work = self->outputs * self->source.reduced, least = self->source.job->min_workload;
  const int threads = work / 2 < least ? 1 : (int)lesser(work / least, pool_threads());
  const int wanted = pool_pieces(threads, self->source.bytes);
  self->slices = 1;
  for (int64_t tasks = self->batches;
       self->way != SHORT && (self->slices + 1) * MIN_SLICE <= self->source.reduced &&
       (tasks < wanted || (tasks % threads && tasks < BATCHES_PER_THREAD * threads));
       tasks += self->batches)
    self->slices++;
  self->pieces = lesser(wanted, self->batches * self->slices);
  self->parts = (int)lesser(threads, self->pieces);
  atomic_store_explicit(&self->next_piece, self->parts, memory_order_relaxed);
}

static od_status run_fold(loop *self) {
  choose_way(self);
  choose_parts(self);
  self->part_bytes = lay_out(self, &(workspace){0}, 0);
  const int64_t sliced = self->slices > 1 ? self->slices * self->outputs : 0;
  const int offset_count = self->way == ROWS ? OD_GROUP_LANES : self->lanes;
  int64_t bytes = self->part_bytes * self->parts + in_lines(offset_count * 8);
  EACH_TAIL bytes += in_lines(sliced * FOLD->state_size);
  char *const memory = malloc((size_t)bytes + CACHE_LINE);
  if (!memory) return OD_OUT_OF_MEMORY;

  char *next = memory + -(uintptr_t)memory % CACHE_LINE;
  int64_t *offsets = memset(next, 0, (size_t)offset_count * 8);
  if (self->way >= ROWS && self->source.job->axes->positions)
    for (int lane = 0; lane < offset_count; lane++) offsets[lane] = lane / (int)self->source.inner;
  self->offsets = offsets;
  next += in_lines(offset_count * 8);
  EACH_TAIL self->sliced[tail] = next, next += in_lines(sliced * FOLD->state_size);
  self->memory = next;
  pool_run(self->parts, run_part, self);
  if (self->slices > 1) join_slices(self);
  free(memory);
  return OD_OK;
}

od_status reduce_loop(const reduce_job *job) {
  od_tensor room[job->count + job->tail_count];
  loop state = {.tails = job->tail_count}, *self = &state;
  source_open(&self->source, job, room);
  self->outputs = self->source.outer * self->source.inner;
  if (!self->outputs) return OD_OK;
  bool may_ask = false;
  EACH_TAIL may_ask |= (FOLD = TAIL.fold)->second != NULL;
  if (may_ask && !(self->unsure = calloc((size_t)self->outputs, 1))) return OD_OUT_OF_MEMORY;
  od_status status = run_fold(self);
  if (status == OD_OK && atomic_load_explicit(&self->any_unsure, memory_order_relaxed)) {
    EACH_TAIL FOLD = FOLD->second ? FOLD->second : FOLD;
    self->in_second_fold = true;
    status = run_fold(self);
  }
  free(self->unsure);
  return status;
}
