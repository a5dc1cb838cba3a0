/* The kernels around elementwise arithmetic. This follows operands.cl. */

OD_KERNEL void od_dense(OD_OPERAND_PARAMETERS) {
  OD_TAKE_OPERANDS;
  const ulong position = get_global_id(0) * OD_ITEM_LANES;
  od_word results[OD_RESULT_COUNT][OD_ITEM_LANES];
  if (position < od_this_launch.end) OD_COMPUTE_LANES(DENSE)
}

/* Chunk number `item` of a row that is repeated without end. */
OD_INLINE od_chunk od_read_repeated(global const uchar *first, uint period, long stride, uint item,
                                    int size) {
  uint column = item * OD_ITEM_LANES % period;
  od_word lanes[16];
#pragma unroll
  for (int lane = 0; lane < OD_ITEM_LANES; lane++) {
    lanes[lane] = od_read_word(first + column * stride * size, size);
    column = column + 1 == period ? 0 : column + 1;
  }
  return od_chunk_of_words(lanes, OD_ITEM_LANES, size);
}

/* Operands are contiguous, but for inputs that repeat one element or a short row. There are `start`
 * work-items, whose turns are whole rows apart, so each reads those inputs once. It is a kernel of
 * its own, since a loop over general views needs so many registers that a GPU is left half idle. */
OD_KERNEL void od_repeating(OD_OPERAND_PARAMETERS) {
#define OD_ROW(n) od_this_launch.views[n].axes[0]
#define OD_HAS_ROWS(n) (od_this_launch.views[n].rank == 2)
#define OD_REPEATS(n) (OD_HAS_ROWS(n) || OD_ROW(n).stride == 0)
#define OD_READ_ONCE(n, size)                                 \
  if (OD_REPEATS(n))                                          \
    chunks[n] =                                               \
        od_read_repeated(OD_FIRST_BYTE(od_input##n, n, size), \
                         OD_HAS_ROWS(n) ? OD_ROW(n).extent : 1, OD_ROW(n).stride, item, size);
#define OD_READ_ANEW(n, size) \
  if (!OD_REPEATS(n)) OD_READ_DENSE(n, size)
  OD_TAKE_OPERANDS;
  const ulong item = get_global_id(0), step = od_this_launch.start * OD_ITEM_LANES;
  if (item >= od_this_launch.start) return;
  od_word results[OD_RESULT_COUNT][OD_ITEM_LANES];
  od_chunk chunks[OD_INPUT_COUNT + 1];
  OD_EACH_INPUT(OD_READ_ONCE)
#pragma unroll 1
  for (ulong position = item * OD_ITEM_LANES; position < od_this_launch.end; position += step) {
    OD_EACH_INPUT(OD_READ_ANEW)
    od_compute_lanes(results, chunks, od_scalars, &od_these_params);
    OD_EACH_OUTPUT(OD_WRITE_DENSE)
  }
}

OD_KERNEL void od_chunks(OD_OPERAND_PARAMETERS) {
  OD_TAKE_OPERANDS;
  const ulong position = get_global_id(0) * OD_ITEM_LANES;
  od_word results[OD_RESULT_COUNT][OD_ITEM_LANES];
  if (position < od_this_launch.end) OD_COMPUTE_LANES(RUN)
}

/* For long rows in any layout. All views have the same axes, so a work-item finds its place once.
 * A row has `start` work-items, and there are `end` in all. If every operand's runs are whole and
 * aligned, an item takes one; else it takes elements that lie `start` apart, so that neighbouring
 * items read neighbouring memory. */
#define OD_AXIS(view, axis) od_this_launch.views[view].axes[axis]
#define OD_ORIGIN(view) starts[view] = od_this_launch.views[view].offset
#define OD_FIND_LINES                                                                  \
  OD_TAKE_OPERANDS;                                                                    \
  if (get_global_id(0) >= od_this_launch.end) return;                                  \
  const uint item = get_global_id(0), span = od_this_launch.start;                     \
  uint line = item / span;                                                             \
  const uint column = item - line * span;                                              \
  long starts[OD_VIEW_COUNT];                                                          \
  _Pragma("unroll") for (int view = 0; view < OD_VIEW_COUNT; view++) OD_ORIGIN(view);  \
  _Pragma("unroll") for (int axis = 1; axis < OD_LINE_AXES; axis++) {                  \
    if (axis >= od_this_launch.views[0].rank) continue;                                \
    const uint extent = OD_AXIS(0, axis).extent;                                       \
    const uint rest = axis + 1 < od_this_launch.views[0].rank ? line / extent : 0;     \
    _Pragma("unroll") for (int view = 0; view < OD_VIEW_COUNT; view++) starts[view] += \
        (long)(int)(line - rest * extent) * (int)OD_AXIS(view, axis).stride;           \
    line = rest;                                                                       \
  }
#define OD_AT(array, view, size, column) \
  (array + (starts[view] + (long)(int)(column) * (int)OD_AXIS(view, 0).stride) * size)

OD_KERNEL void od_runs_of_lines(OD_OPERAND_PARAMETERS) {
#define OD_READ_LINE(n, size)                                                    \
  chunks[n] = od_read_lanes(OD_AT(od_input##n, n, size, column * OD_ITEM_LANES), \
                            OD_AXIS(n, 0).stride != 0, OD_ITEM_LANES, size);
#define OD_WRITE_LINE(n, size)                                                             \
  od_write_lanes(OD_AT(od_output##n, OD_INPUT_COUNT + n, size, column * OD_ITEM_LANES), 1, \
                 OD_ITEM_LANES, size, od_chunk_of_words(results[n], OD_ITEM_LANES, size));
  OD_FIND_LINES
  od_word results[OD_RESULT_COUNT][OD_ITEM_LANES];
  OD_COMPUTE_LANES(LINE)
}

OD_KERNEL void od_lines(OD_OPERAND_PARAMETERS) {
#define OD_SPACED(array, view, size)  \
  (OD_AT(array, view, size, column) + \
   (long)(int)(span * (int)OD_AXIS(view, 0).stride) * (lane * size))
#define OD_READ_SPACED(n, size) \
  words[lane][n] = od_read_word(OD_SPACED(od_input##n, n, size), size);
#define OD_WRITE_SPACED(n, size) \
  od_write_word(OD_SPACED(od_output##n, OD_INPUT_COUNT + n, size), size, results[n]);
  OD_FIND_LINES
  /* Only the last lane may lie past the row's end. */
  const bool is_whole = column + (OD_LINE_LANES - 1) * span < (uint)OD_AXIS(0, 0).extent;
  od_word words[OD_LINE_LANES][OD_INPUT_COUNT + 1], results[OD_RESULT_COUNT];
#pragma unroll
  for (int lane = 0; lane < OD_LINE_LANES; lane++)
    if (is_whole | (lane < OD_LINE_LANES - 1)) {
      OD_EACH_INPUT(OD_READ_SPACED)
    }
#pragma unroll
  for (int lane = 0; lane < OD_LINE_LANES; lane++)
    if (is_whole | (lane < OD_LINE_LANES - 1)) {
      od_compute(results, words[lane], od_scalars, &od_these_params);
      OD_EACH_OUTPUT(OD_WRITE_SPACED)
    }
}

/* This one also takes what is left over after chunks. */
OD_KERNEL void od_elements(OD_OPERAND_PARAMETERS) {
  OD_TAKE_OPERANDS;
  const ulong position = od_this_launch.start + get_global_id(0);
  od_word results[OD_RESULT_COUNT];
  if (position < od_this_launch.end) OD_COMPUTE_ELEMENT(ANY)
}
