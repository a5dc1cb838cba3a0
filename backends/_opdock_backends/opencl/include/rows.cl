/* The kernels of a Sweep: a team takes one row through all phases. This follows operands.cl.
 *
 * OD_EACH_PHASE(form)  form(a bit for each tail that it folds, one for each output that it writes)
 * OD_ROW_INPUTS        a bit for each input that has one element in a row
 * OD_ROW_OUTPUTS       the same for the outputs, which the team's first member writes at the end
 *
 * The tails' results are the last scalars. Each phase runs all steps, of which the compiler keeps
 * those that it needs, and reads the row again, from the cache. */

typedef struct {
  ulong rows;
  uint length, team, joiners, unused;
} od_cuts;

#define OD_TAIL_STATE(n, source, size) od_state_##source tail##n;
typedef struct {
  OD_EACH_TAIL(OD_TAIL_STATE)
} od_states;
typedef union {
  OD_EACH_TAIL(OD_TAIL_STATE) od_word result;
} od_any_state;
#define OD_LARGE_STATES OD_IS_LARGE(sizeof(od_any_state))

#include "describe.cl"

/* With `in_lines`, the first axis of each view is the row. Without, its elements go one by one. */
#define OD_STEP_OF(view) od_this_launch.views[view].axes[0].stride
#define OD_FIND_INPUT_LINE(n, size) OD_WITH_VIEW(n, starts[n] = od_offset(view, first));
#define OD_FIND_OUTPUT_LINE(n, size) OD_FIND_INPUT_LINE(OD_INPUT_COUNT + n, size)
#define OD_IN_LINE(array, view, size) (array + (starts[view] + (long)at * OD_STEP_OF(view)) * size)
#define OD_HAS_RUNS(array, view, size) \
  od_is_one_piece(array + starts[view] * size, OD_STEP_OF(view), OD_ITEM_LANES * size)
#define OD_AND_INPUT_RUNS(n, size) &((OD_ROW_INPUTS >> n & 1) | OD_HAS_RUNS(od_input##n, n, size))
#define OD_AND_OUTPUT_RUNS(n, size) \
  &((OD_ROW_OUTPUTS >> n & 1) | OD_HAS_RUNS(od_output##n, OD_INPUT_COUNT + n, size))
/* These have no branch, so that several loads are in flight. */
#define OD_READ_LINE(n, size)                                                     \
  chunks[n] =                                                                     \
      OD_ROW_INPUTS >> n & 1                                                      \
          ? od_read_lanes(od_input##n + starts[n] * size, 0, OD_ITEM_LANES, size) \
          : od_read_bytes(od_input##n + starts[n] * size + at * size, OD_ITEM_LANES * size);
#define OD_WRITE_LINE(n, size)                                                   \
  if (written >> n & 1)                                                          \
    od_write_bytes(od_output##n + starts[OD_INPUT_COUNT + n] * size + at * size, \
                   OD_ITEM_LANES * size, od_chunk_of_words(results[n], OD_ITEM_LANES, size));
#define OD_READ_ONE_OF_ROW(n, size)                                              \
  if (in_lines) words[n] = od_read_word(OD_IN_LINE(od_input##n, n, size), size); \
  if (!in_lines) OD_READ_ONE_ANY(n, size)
#define OD_WRITE_ONE_OF_ROW(n, size)                                                       \
  if (written >> n & 1) {                                                                  \
    if (in_lines)                                                                          \
      od_write_word(OD_IN_LINE(od_output##n, OD_INPUT_COUNT + n, size), size, results[n]); \
    if (!in_lines) OD_WRITE_ONE_ANY(n, size)                                               \
  }

#define OD_START_TAIL(n, source, size) \
  if (folded >> n & 1) od_start_##source(&states.tail##n, &od_these_params.tail##n);
#define OD_FOLD_LANE(n, source, size)                                                     \
  if (folded >> n & 1)                                                                    \
    od_fold_word_##source(&states.tail##n, results[OD_OUTPUT_COUNT + n][lane], at + lane, \
                          &od_these_params.tail##n);
#define OD_FOLD_SINGLE(n, source, size)                                      \
  if (folded >> n & 1)                                                       \
    od_fold_word_##source(&states.tail##n, results[OD_OUTPUT_COUNT + n], at, \
                          &od_these_params.tail##n);
#define OD_RESULT_OF(n) od_scalars[OD_SCALAR_COUNT - OD_TAIL_COUNT + n]
#define OD_FINISHED(n, source) \
  od_finish_word_##source(&states.tail##n, &is_unsure, &od_these_params.tail##n)

#if OD_SECOND_FOLD
/* It has a work-item for each row, and does again those that the first was unsure of. */
#define OD_IS_WANTED(row) unsure[row]
#define OD_SETTLE_TAIL(n, source, size) \
  if ((folded >> n & 1) & is_live) OD_RESULT_OF(n) = OD_FINISHED(n, source);
#else
#define OD_IS_WANTED(row) true
#define OD_JOIN_SHARED(n, source, step, end)                                \
  for (uint other = member + step; other < end; other += step) {            \
    const od_state_##source others = shared[item - member + other].tail##n; \
    od_join_##source(&states.tail##n, &others, &od_these_params.tail##n);   \
  }
/* Two rounds need fewer barriers than a tree. Each tail has `settled` words of its own, since PoCL
 * 7 loads them again after later barriers. */
#define OD_SETTLE_TAIL(n, source, size)                  \
  if (folded >> n & 1) {                                 \
    shared[item].tail##n = states.tail##n;               \
    barrier(CLK_LOCAL_MEM_FENCE);                        \
    if (member < cuts.joiners) {                         \
      OD_JOIN_SHARED(n, source, cuts.joiners, cuts.team) \
      shared[item].tail##n = states.tail##n;             \
    }                                                    \
    barrier(CLK_LOCAL_MEM_FENCE);                        \
    if (member == 0) {                                   \
      OD_JOIN_SHARED(n, source, 1, cuts.joiners)         \
      settled[n][item] = OD_FINISHED(n, source);         \
    }                                                    \
    barrier(CLK_LOCAL_MEM_FENCE);                        \
    OD_RESULT_OF(n) = settled[n][item - member];         \
  }
#endif

#define OD_RUN_PHASE(tails, outputs)                                       \
  {                                                                        \
    const uint folded = tails, written = outputs;                          \
    od_states states;                                                      \
    if (is_live || !OD_SECOND_FOLD) {                                      \
      OD_EACH_TAIL(OD_START_TAIL)                                          \
    }                                                                      \
    OD_ROW_UNROLL for (uint at = member * OD_ITEM_LANES; at < whole;       \
                       at += cuts.team * OD_ITEM_LANES) {                  \
      od_word results[OD_RESULT_COUNT][OD_ITEM_LANES];                     \
      OD_COMPUTE_LANES(LINE)                                               \
      _Pragma("unroll") for (int lane = 0; lane < OD_ITEM_LANES; lane++) { \
        OD_EACH_TAIL(OD_FOLD_LANE)                                         \
      }                                                                    \
    }                                                                      \
    for (uint at = whole + member; at < length; at += cuts.team) {         \
      const ulong position = first + at;                                   \
      od_word results[OD_RESULT_COUNT];                                    \
      OD_COMPUTE_ELEMENT(OF_ROW)                                           \
      OD_EACH_TAIL(OD_FOLD_SINGLE)                                         \
    }                                                                      \
    OD_EACH_TAIL(OD_SETTLE_TAIL)                                           \
  }

#ifdef POCL_DEVICE_ADDRESS_BITS
#define OD_ROW_UNROLL
#else
#define OD_ROW_UNROLL _Pragma("unroll 3")
#endif

#define OD_SWEEP(lines)                                                                   \
  local od_any_state shared[OD_LARGE_STATES || OD_SECOND_FOLD ? 1 : OD_GROUP_SIZE];       \
  local od_word settled[OD_TAIL_COUNT][OD_GROUP_SIZE];                                    \
  if (OD_LARGE_STATES && !OD_SECOND_FOLD) return;                                         \
  OD_TAKE_OPERANDS;                                                                       \
  const bool in_lines = lines;                                                            \
  const uint item = get_local_id(0), member = item & (cuts.team - 1);                     \
  const ulong row = get_global_id(0) >> (31 - clz(cuts.team)), first = row * cuts.length; \
  const bool is_live = row < cuts.rows && OD_IS_WANTED(row);                              \
  const uint length = is_live ? cuts.length : 0;                                          \
  long starts[OD_VIEW_COUNT];                                                             \
  uchar is_unsure = 0;                                                                    \
  OD_EACH_INPUT(OD_FIND_INPUT_LINE)                                                       \
  OD_EACH_OUTPUT(OD_FIND_OUTPUT_LINE)                                                     \
  const bool has_runs =                                                                   \
      in_lines OD_EACH_INPUT(OD_AND_INPUT_RUNS) OD_EACH_OUTPUT(OD_AND_OUTPUT_RUNS);       \
  const uint whole = has_runs ? length - length % OD_ITEM_LANES : 0;                      \
  OD_EACH_PHASE(OD_RUN_PHASE)                                                             \
  if (is_live && member == 0) {                                                           \
    const uint written = OD_ROW_OUTPUTS, at = 0;                                          \
    const ulong position = first;                                                         \
    od_word results[OD_RESULT_COUNT];                                                     \
    OD_COMPUTE_ELEMENT(OF_ROW)                                                            \
    if (!OD_SECOND_FOLD) unsure[row] = is_unsure;                                         \
  }

OD_KERNEL void od_sweep_any(OD_OPERAND_PARAMETERS, const od_cuts cuts, global uchar *unsure) {
  OD_SWEEP(false);
}

#if !OD_SECOND_FOLD
OD_KERNEL void od_sweep_lines(OD_OPERAND_PARAMETERS, const od_cuts cuts, global uchar *unsure) {
  OD_SWEEP(true);
}
#endif
