/* The kernels around reductions. This follows operands.cl.
 *
 * The operands' positions run over (outer, reduced, inner). Several workers take turns along the
 * reduced axis: the members of a team, which join within their group, and the teams of several
 * slices, whose states wait in `partials` for od_join_slices. */

typedef struct {
  ulong outer, reduced, inner, slices, team;
  ulong inner_reciprocal, slices_reciprocal;
  ulong runs;      /* 0 for single elements, 1 if od_read_run serves, 2 if all operands are dense */
  ulong is_linear; /* every operand has one stride along the reduced positions */
} od_cuts;

#define OD_TAIL_STATE(n, source, size) od_state_##source tail##n;
typedef struct {
  OD_EACH_TAIL(OD_TAIL_STATE)
} od_states;
#define OD_LARGE_STATES (OD_IS_LARGE(sizeof(od_states) / OD_TAIL_COUNT))

#define OD_TAIL_PARAMETER(n, source, size) global uchar *od_tail##n,
#define OD_REDUCE_PARAMETERS                                                 \
  OD_OPERAND_PARAMETERS, OD_EACH_TAIL(OD_TAIL_PARAMETER) const od_cuts cuts, \
      global od_states *partials, global uchar *unsure

#define OD_START_TAIL(n, source, size) od_start_##source(&states->tail##n, &params->tail##n);
OD_INLINE void od_start_all(od_states *states,
                            const od_all_params *params){OD_EACH_TAIL(OD_START_TAIL)}
#define OD_JOIN_TAIL(n, source, size) \
  od_join_##source(&states->tail##n, &others.tail##n, &params->tail##n);
OD_INLINE void od_join_all(od_states *states, const od_states others,
                           const od_all_params *params){OD_EACH_TAIL(OD_JOIN_TAIL)}

/* `words` are a position's results, `stride` apart. */
#define OD_FOLD_TAIL(n, source, size)                                                      \
  od_fold_word_##source(&states->tail##n, words[(OD_OUTPUT_COUNT + n) * stride], position, \
                        &params->tail##n);
OD_INLINE void od_fold_all(od_states *states, const od_word *words, int stride, long position,
                           const od_all_params *params){OD_EACH_TAIL(OD_FOLD_TAIL)}

#define OD_FINISH_TAIL(n, source, size)                                              \
  OD_WITH_VIEW(OD_INPUT_COUNT + OD_OUTPUT_COUNT + n,                                 \
               od_write_word(od_tail##n + od_offset(view, output) * size, size,      \
                             od_finish_word_##source(&finished->tail##n, &is_unsure, \
                                                     &od_these_params.tail##n)))
#if defined(OD_ANY_MAY_ASK) && !OD_SECOND_FOLD
#define OD_RECORD_DOUBT unsure[output] = is_unsure
#else
#define OD_RECORD_DOUBT
#endif
#define OD_FINISH_ALL(states)     \
  {                               \
    od_states *finished = states; \
    uchar is_unsure = 0;          \
    OD_EACH_TAIL(OD_FINISH_TAIL)  \
    OD_RECORD_DOUBT;              \
  }
#define OD_DELIVER(states, unit) \
  if (cuts.slices > 1)           \
    partials[unit] = *(states);  \
  else                           \
    OD_FINISH_ALL(states)

/* The second fold leaves out the outputs that the first was sure of. */
#define OD_IS_WANTED(output) (!OD_SECOND_FOLD || unsure[output])

/* A unit is one slice of one output. They are numbered over (outer, slice, inner). */
#define OD_PLACE_UNIT                                                                \
  const ulong line = od_divide(unit, cuts.inner, cuts.inner_reciprocal);             \
  const ulong outer = od_divide(line, cuts.slices, cuts.slices_reciprocal);          \
  const ulong slice = line - outer * cuts.slices, column = unit - line * cuts.inner; \
  const ulong first = outer * cuts.reduced * cuts.inner + column
#define OD_UNITS (cuts.outer * cuts.slices * cuts.inner)

/* Several loads in flight for each work-item is what reaches memory speed on a GPU. */
#ifdef POCL_DEVICE_ADDRESS_BITS
#define OD_IN_FLIGHT
#else
#define OD_IN_FLIGHT _Pragma("unroll 4")
#endif

#define OD_FOLD_ELEMENTS(layout, state, from, step)        \
  for (ulong at = from; at < cuts.reduced; at += step) {   \
    const ulong position = first + at * cuts.inner;        \
    od_word results[OD_RESULT_COUNT];                      \
    OD_COMPUTE_ELEMENT(layout)                             \
    od_fold_all(&state, results, 1, at, &od_these_params); \
  }

/* Each lane goes into `state`, at the position `where`; both may depend on `lane`. */
#define OD_FOLD_LANES(layout, from, to, step, state, where)                             \
  for (ulong at = from; at < to; at += step) {                                          \
    const ulong position = first + at * cuts.inner;                                     \
    od_word results[OD_RESULT_COUNT][OD_ITEM_LANES];                                    \
    OD_COMPUTE_LANES(layout)                                                            \
    _Pragma("unroll") for (int lane = 0; lane < OD_ITEM_LANES; lane++)                  \
        od_fold_all(&state, &results[0][lane], OD_ITEM_LANES, where, &od_these_params); \
  }
#define OD_FOLD_STRIDED_RUNS(from, to, step, state, where) \
  OD_FOLD_LANES(RUN, from, to, step, state, where)
#define OD_FOLD_ALIGNED_RUNS(from, to, step, state, where) \
  OD_IN_FLIGHT OD_FOLD_LANES(ALIGNED, from, to, step, state, where)

/* Leaves each team's state with its first member. The whole group must come here. */
OD_INLINE void od_join_team(od_states *state, local od_states *shared, uint team,
                            const od_all_params *params) {
  const uint item = get_local_id(0), member = item & (team - 1);
  shared[item] = *state;
  for (uint reach = team / 2; reach > 0; reach /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (member < reach) {
      od_join_all(state, shared[item + reach], params);
      shared[item] = *state;
    }
  }
}

#include "describe.cl"

#define OD_FIND_STEPS(n, size)                         \
  OD_WITH_VIEW(n, (starts[n] = od_offset(view, first), \
                   steps[n] = od_offset(view, first + cuts.inner) - starts[n]))
#define OD_FIND_OUTPUT_STEPS(n, size) OD_FIND_STEPS(OD_INPUT_COUNT + n, size)
#define OD_STEPPED(n) (starts[n] + (long)at * steps[n])
#define OD_READ_ONE_STEPPED(n, size) \
  words[n] = od_read_word(od_input##n + OD_STEPPED(n) * size, size);
#define OD_WRITE_ONE_STEPPED(n, size) \
  od_write_word(od_output##n + OD_STEPPED(OD_INPUT_COUNT + n) * size, size, results[n]);

/* A work-item for each unit, in any layout and for states of any size. */
OD_KERNEL void od_fold_alone(OD_REDUCE_PARAMETERS) {
  OD_TAKE_OPERANDS;
  for (ulong unit = get_global_id(0); unit < OD_UNITS; unit += get_global_size(0)) {
    OD_PLACE_UNIT;
    const ulong output = outer * cuts.inner + column;
    if (!OD_IS_WANTED(output)) continue;
    od_states state;
    od_start_all(&state, &od_these_params);
    if (!OD_LARGE_STATES && cuts.is_linear) {
      long starts[OD_VIEW_COUNT], steps[OD_VIEW_COUNT];
      OD_EACH_INPUT(OD_FIND_STEPS)
      OD_EACH_OUTPUT(OD_FIND_OUTPUT_STEPS)
      OD_FOLD_ELEMENTS(STEPPED, state, slice, cuts.slices)
    } else {
      OD_FOLD_ELEMENTS(ANY, state, slice, cuts.slices)
    }
    OD_DELIVER(&state, unit)
  }
}

#if !OD_SECOND_FOLD
/* A team for each unit, where the inner extent is 1. */
#define OD_FOLD_ALONG(has_runs, fold_runs, layout)                                       \
  local od_states shared[OD_LARGE_STATES ? 1 : OD_GROUP_SIZE];                           \
  if (OD_LARGE_STATES) return;                                                           \
  OD_TAKE_OPERANDS;                                                                      \
  const ulong unit = get_global_id(0) >> (63 - clz(cuts.team));                          \
  const ulong member = get_global_id(0) & (cuts.team - 1);                               \
  OD_PLACE_UNIT;                                                                         \
  const ulong output = outer, worker = slice * cuts.team + member;                       \
  const ulong workers = cuts.slices * cuts.team;                                         \
  const ulong whole = has_runs ? cuts.reduced - cuts.reduced % OD_ITEM_LANES : 0;        \
  od_states state;                                                                       \
  od_start_all(&state, &od_these_params);                                                \
  if (unit < OD_UNITS) {                                                                 \
    fold_runs(worker * OD_ITEM_LANES, whole, workers * OD_ITEM_LANES, state, at + lane); \
    OD_FOLD_ELEMENTS(layout, state, whole + worker, workers)                             \
  }                                                                                      \
  od_join_team(&state, shared, cuts.team, &od_these_params);                             \
  if (unit < OD_UNITS && member == 0) {                                                  \
    OD_DELIVER(&state, unit)                                                             \
  }

OD_KERNEL void od_fold_along(OD_REDUCE_PARAMETERS) {
  OD_FOLD_ALONG(cuts.runs, OD_FOLD_STRIDED_RUNS, ANY);
}

/* A kernel of its own, since general views would take most of its registers. */
OD_KERNEL void od_fold_along_dense(OD_REDUCE_PARAMETERS) {
  OD_FOLD_ALONG(OD_ARE_ALIGNED, OD_FOLD_ALIGNED_RUNS, DENSE);
}

/* A work-item for each run of units, where the inner extent is a multiple of the lanes. */
OD_KERNEL void od_fold_across(OD_REDUCE_PARAMETERS) {
  OD_TAKE_OPERANDS;
  const ulong unit = get_global_id(0) * OD_ITEM_LANES;
  if (OD_LARGE_STATES || unit >= OD_UNITS) return;
  OD_PLACE_UNIT;
  od_states states[OD_ITEM_LANES];
#pragma unroll
  for (int lane = 0; lane < OD_ITEM_LANES; lane++) od_start_all(&states[lane], &od_these_params);
  if (cuts.runs == 2 && OD_ARE_ALIGNED) {
    OD_FOLD_ALIGNED_RUNS(slice, cuts.reduced, cuts.slices, states[lane], at)
  } else {
    OD_FOLD_STRIDED_RUNS(slice, cuts.reduced, cuts.slices, states[lane], at)
  }
#pragma unroll
  for (int lane = 0; lane < OD_ITEM_LANES; lane++) {
    const ulong output = outer * cuts.inner + column + lane;
    OD_DELIVER(&states[lane], unit + lane)
  }
}
#endif

/* A team for each output. It has no more members than there are slices, so that large states can
 * join where they lie. */
OD_KERNEL void od_join_slices(OD_REDUCE_PARAMETERS) {
  local od_states shared[OD_LARGE_STATES ? 1 : OD_GROUP_SIZE];
  OD_TAKE_OPERANDS;
  const ulong output = get_global_id(0) >> (63 - clz(cuts.team)),
              member = get_global_id(0) & (cuts.team - 1);
  const ulong outer = od_divide(output, cuts.inner, cuts.inner_reciprocal);
  const bool wanted = outer < cuts.outer && OD_IS_WANTED(output);
  global od_states *own = partials + (wanted ? output + outer * (cuts.slices - 1) * cuts.inner : 0);
  od_states state;
  if (wanted || !OD_LARGE_STATES) od_start_all(&state, &od_these_params);
  OD_IN_FLIGHT for (ulong slice = member; wanted && slice < cuts.slices; slice += cuts.team)
      od_join_all(&state, own[slice * cuts.inner], &od_these_params);
  if (OD_LARGE_STATES) {
    for (uint reach = OD_GROUP_SIZE / 2; reach > 0; reach /= 2) {
      if (wanted && member >= reach && member < 2 * reach) own[member * cuts.inner] = state;
      barrier(CLK_GLOBAL_MEM_FENCE);
      if (wanted && reach < cuts.team && member < reach)
        od_join_all(&state, own[(member + reach) * cuts.inner], &od_these_params);
    }
  } else {
    od_join_team(&state, shared, cuts.team, &od_these_params);
  }
  if (wanted && member == 0) OD_FINISH_ALL(&state)
}
