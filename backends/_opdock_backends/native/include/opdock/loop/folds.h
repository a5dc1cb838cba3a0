/* The loops of a compiled pass that fold. Part of loops.h.
 *
 * Each computes a batch of turns, and then runs each tail's fold, which the compiler turns into
 * vector code by itself. */

#define OD_OR_LARGE(number, source, array) || od_is_large_##source
#define OD_OR_LANES(number, source, array) | od_lanes_##source
enum {
  OD_HAS_LARGE = 0 OD_EACH_TAIL(OD_OR_LARGE),
  OD_MOST_LANES = 1 << (31 - __builtin_clz(0 OD_EACH_TAIL(OD_OR_LANES))),
  /* A row's lanes must all be joined, so it gets one register of them however wide a turn is. */
  OD_ROW_LANES = OD_MOST_LANES < OD_LOOP_LANES ? OD_MOST_LANES : OD_LOOP_LANES,
  OD_ROW_TURNS = OD_BATCH * OD_ROW_LANES / OD_LOOP_LANES,
};

#define OD_DECLARE_BATCH(number, source, array) \
  _Alignas(OD_VECTOR_BYTES) od_value_##source batch_##number[OD_BATCH * OD_LOOP_LANES];
#define OD_KEEP_OUTPUT(array, value, format, is_stored)                   \
  if (is_stored) od_store_turn(at[array], outputs[array], format, false); \
  at[array] = (char *)outputs[array];
#define OD_STAGE(number, source, array) \
  od_stage_##source(batch_##number + turn * OD_LOOP_LANES, at[array]);
/* `find(value, array, format)` sets at[array]. */
#define OD_BATCH_TURN(find_input, find_output) \
  {                                            \
    od_registers outputs[OD_ARRAY_COUNT];      \
    char *at[OD_ARRAY_COUNT];                  \
    OD_EACH_INPUT(find_input)                  \
    OD_EACH_OUTPUT(find_output)                \
    od_compute(outputs, at, &setting);         \
    OD_EACH_OUTPUT(OD_KEEP_OUTPUT)             \
    OD_EACH_TAIL(OD_STAGE)                     \
  }
/* Clang makes no vector code of a fold if it knows where the batch's first lanes came from. */
#ifdef __clang__
#define OD_HIDE(batch) __asm__("" : "+m"(batch));
#else
#define OD_HIDE(batch)
#endif
#define OD_FOLD_BATCH_OF(number, source, skipped, lanes, count, from, first, step, offsets)        \
  OD_HIDE(batch_##number)                                                                          \
  od_fold_batch_##source((od_group_##source *)groups[number] + start / OD_GROUP_LANES,             \
                         start % OD_GROUP_LANES, lanes, (const char *)(batch_##number + skipped),  \
                         lanes * sizeof *batch_##number, count, from, lanes, first, step, offsets, \
                         &setting.params_tail##number);

/* Local copies, so that the compiler knows that stores leave them alone. */
#define OD_TAKE_ARGUMENTS                                                       \
  od_setting setting;                                                           \
  od_set_up(&setting, operands);                                                \
  const od_rows rows = *given;                                                  \
  char *data[OD_ARRAY_COUNT];                                                   \
  int64_t pitches[OD_ARRAY_COUNT];                                              \
  void *groups[OD_TAIL_COUNT];                                                  \
  OD_EACH(tail, OD_TAIL_COUNT) groups[tail] = all_groups[tail];                 \
  _Pragma("GCC unroll 16") for (int array = 0; array < OD_ARRAY_COUNT; array++) \
      data[array] = operands->data[array],                                      \
      pitches[array] = strides[array]

OD_KEEPS_SUMS_NARROW static void od_loop_fold(const od_loop_operands *operands,
                                              const int64_t *strides, const od_rows *given,
                                              void *const *all_groups) {
#define OD_OUTPUT_BELOW(array, value, format, is_stored) \
  at[array] = data[array] + (first + turn) * pitches[array] + start * OD_SIZE_OF(format);
/* The processor's own prefetcher loses track of several rows that are read side by side. */
#define OD_INPUT_BELOW(value, array, format) \
  OD_OUTPUT_BELOW(array, value, format, )    \
  od_fetch(at[array] + OD_BATCH * pitches[array], OD_TURN_BYTES(format), false);
#define OD_FOLD_ACROSS(number, source, array)                                                     \
  OD_FOLD_BATCH_OF(number, source, 0, OD_LOOP_LANES, OD_BATCH, 0, rows.first + first * rows.step, \
                   rows.step, rows.offsets + start)
  OD_TAKE_ARGUMENTS;
  for (int64_t first = 0; first < rows.rows; first += OD_BATCH)
    for (int64_t start = 0; start < rows.lanes; start += OD_LOOP_LANES) {
      OD_EACH_TAIL(OD_DECLARE_BATCH)
#pragma GCC unroll 1
      for (int64_t turn = 0; turn < OD_BATCH; turn++) OD_BATCH_TURN(OD_INPUT_BELOW, OD_OUTPUT_BELOW)
      OD_EACH_TAIL(OD_FOLD_ACROSS)
    }
}

OD_KEEPS_SUMS_NARROW static void od_loop_along(const od_loop_operands *operands,
                                               const int64_t *strides, const bool *advances,
                                               const od_rows *given, void *const *all_groups) {
#define OD_OUTPUT_AHEAD(array, value, format, is_stored) \
  at[array] = lines[array] + (column + turn * OD_LOOP_LANES) * sizes[array];
#define OD_INPUT_AHEAD(value, array, format)                             \
  OD_OUTPUT_AHEAD(array, value, format, )                                \
  if (ahead[array] && turn * OD_TURN_BYTES(format) % OD_LINE_BYTES == 0) \
    od_fetch(at[array] + ahead[array], OD_TURN_BYTES(format), true);
#define OD_FOLD_ALONG(number, source, array)                                          \
  OD_FOLD_BATCH_OF(number, source, 0, OD_ROW_LANES, OD_BATCH, 0, rows.first + column, \
                   OD_ROW_LANES, rows.offsets)
#define OD_FOLD_REST(number, source, array)                                              \
  OD_FOLD_BATCH_OF(number, source, piece, OD_ROW_LANES, 1, (int)(done - column - piece), \
                   rows.first + column + piece, 0, rows.offsets)
  OD_TAKE_ARGUMENTS;
  int64_t ahead[OD_ARRAY_COUNT];
#define OD_CHOOSE_LEAD(value, array, format) \
  ahead[array] = operands->distant ? OD_AHEAD : operands->ahead[array];
  OD_EACH_INPUT(OD_CHOOSE_LEAD)
  for (int64_t row = 0; row < rows.rows; row++) {
    const uint64_t start = (uint64_t)row * OD_ROW_LANES;
    int64_t column = 0;
    OD_OPEN_ROW
    for (; column + OD_BATCH * OD_ROW_LANES <= rows.lanes; column += OD_BATCH * OD_ROW_LANES) {
      OD_EACH_TAIL(OD_DECLARE_BATCH)
      if (OD_IS_SHORT) {
        OD_EACH(turn, OD_ROW_TURNS) OD_BATCH_TURN(OD_INPUT_AHEAD, OD_OUTPUT_AHEAD)
      } else {
#pragma GCC unroll 1
        for (int64_t turn = 0; turn < OD_ROW_TURNS; turn++)
          OD_BATCH_TURN(OD_INPUT_AHEAD, OD_OUTPUT_AHEAD)
      }
      OD_EACH_TAIL(OD_FOLD_ALONG)
    }
    /* The last turn ends with the row, and computes some elements again. */
    for (int64_t done = column, turn = 0; done < rows.lanes; done += OD_LOOP_LANES) {
      OD_EACH_TAIL(OD_DECLARE_BATCH)
      column = od_lesser(done, rows.lanes - OD_LOOP_LANES);
      OD_BATCH_TURN(OD_INPUT_AHEAD, OD_OUTPUT_AHEAD)
#pragma GCC unroll 1
      for (int64_t piece = (done - column) & -OD_ROW_LANES; piece < OD_LOOP_LANES;
           piece += OD_ROW_LANES) {
        OD_EACH_TAIL(OD_FOLD_REST)
      }
    }
  }
}
