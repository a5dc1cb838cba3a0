/* The loops around a reduction's four functions. It follows the source, once for each fold. */
#include "group.h"

static void OD_NAME(od_start_lanes)(void *groups, int lanes, const od_param *given) {
  OD_OWN_PARAMS;
  od_state state;
  OD_NAME(od_start)(&state, &params);
  if (OD_LARGE)
    for (int lane = 0; lane < lanes; lane++) ((od_state *)groups)[lane] = state;
  else
    OD_EACH_GROUP(od_group, groups, lanes)
  OD_EACH_LANE(OD_GROUP_LANES) OD_NAME(od_set_state)(group, lane, &state);
}

/* Rows of `valid` elements as whole groups of values. Spare lanes repeat a real element. */
static __attribute__((noinline, unused)) void OD_NAME(od_stage_rows)(od_value *values,
                                                                     const char *from,
                                                                     int64_t stride, int count,
                                                                     int valid) {
  for (int row = 0; row < count; row++, from += stride, values += OD_GROUP_LANES) {
    od_type padded[OD_GROUP_LANES];
    const od_type *whole = (const od_type *)from;
    if (valid < OD_GROUP_LANES) {
      OD_EACH_LANE(OD_GROUP_LANES) padded[lane] = *whole;
      whole = memcpy(padded, from, (size_t)valid * sizeof *padded);
    }
    for (int lane = 0; lane < OD_GROUP_LANES; lane += OD_LANES)
      OD_NAME(od_stage_vector)(values + lane, whole + lane);
  }
}

OD_INLINE void OD_NAME(od_fold_in_memory)(od_state *states, const od_rows *rows,
                                          const od_params *params) {
  for (int64_t row = 0; row < rows->rows; row++) {
    const od_type *elements = (const od_type *)(rows->data + row * rows->stride);
    const int64_t first = rows->first + row * rows->step;
    for (int lane = 0, lanes = rows->lanes; lane < lanes; lane++) {
      const od_value x = od_get(elements + lane);
      OD_NAME(od_fold_one)(&states[lane], OD_IS_BOOL ? x != 0 : x, first + rows->offsets[lane],
                           params);
    }
  }
}

#if OD_BITS == 8
OD_KEEPS_SUMS_NARROW
#endif
static void OD_NAME(od_fold_rows)(void *groups, const od_rows *all, const od_param *given) {
  OD_OWN_PARAMS;
  const od_rows rows = *all;
  if (OD_LARGE) {
    OD_NAME(od_fold_in_memory)(groups, &rows, &params);
    return;
  }
  const int64_t lead = rows.lanes > OD_GROUP_LANES ? OD_BATCH : 4 * OD_BATCH;
  for (int64_t row = 0, count; row < rows.rows; row += count) {
    count = rows.rows - row >= OD_BATCH ? OD_BATCH : od_lesser(rows.rows - row, 3);
    const int64_t first = rows.first + row * rows.step;
    od_group *group = groups;
    for (int lane = 0; lane < rows.lanes; lane += OD_GROUP_LANES, group++) {
      _Alignas(OD_VECTOR_BYTES) od_value staged[OD_BATCH * OD_GROUP_LANES];
      const int valid = (int)od_lesser(rows.lanes - lane, OD_GROUP_LANES);
      const char *values = rows.data + row * rows.stride + lane * (int)sizeof(od_type);
      int64_t stride = rows.stride;
      /* The processor's own prefetcher loses track of several rows that are read side by side. */
      for (int ahead = 0; ahead < count; ahead++) OD_EACH(line, (int)sizeof(od_type))
      __builtin_prefetch(values + (lead + ahead) * stride + line * OD_GROUP_LANES, 0, 2);
      if (OD_IS_WIDENED || valid < OD_GROUP_LANES) {
        OD_NAME(od_stage_rows)(staged, values, stride, (int)count, valid);
        values = (const char *)staged;
        stride = sizeof staged / OD_BATCH;
      }
#define OD_FOLD_BATCH(size)                                                               \
  if (count == size)                                                                      \
  OD_NAME(od_fold_batch)(group, 0, OD_GROUP_LANES, values, stride, size, 0, valid, first, \
                         rows.step, rows.offsets + lane, &params)
      OD_FOLD_BATCH(OD_BATCH);
      OD_FOLD_BATCH(3);
      OD_FOLD_BATCH(2);
      OD_FOLD_BATCH(1);
    }
  }
}

/* `count` vectors of a row. Those before lane `from` of a single one are folded already. */
OD_INLINE void OD_NAME(od_fold_vectors)(void *groups, int64_t row, const od_type *elements,
                                        int count, int from, const od_rows *rows, int64_t column,
                                        const od_params *params) {
  _Alignas(OD_VECTOR_BYTES) od_value staged[OD_BATCH * OD_LANES];
  OD_EACH(index, OD_IS_WIDENED * count)
  OD_NAME(od_stage_vector)(staged + index * OD_LANES, elements + column + index * OD_LANES);
  OD_NAME(od_fold_batch)((od_group *)groups + (uint64_t)row * OD_LANES / OD_GROUP_LANES,
                         (uint64_t)row * OD_LANES % OD_GROUP_LANES, OD_LANES,
                         OD_IS_WIDENED ? (const char *)staged : (const char *)(elements + column),
                         OD_VECTOR_BYTES, count, from, OD_LANES, rows->first + column, OD_LANES,
                         rows->offsets, params);
}

#if OD_BITS == 8
OD_KEEPS_SUMS_NARROW
#endif
static void OD_NAME(od_fold_along)(void *groups, const od_rows *all, const od_param *given) {
  OD_OWN_PARAMS;
  const od_rows rows = *all;
  for (int64_t row = 0; !OD_LARGE && row < rows.rows; row++) {
    const od_type *elements = (const od_type *)(rows.data + row * rows.stride);
    int64_t column = 0;
#define OD_FOLD_VECTORS(count)                                                           \
  for (; column + count * OD_LANES <= rows.lanes; column += count * OD_LANES) {          \
    if (rows.distant) OD_EACH(line, (count * OD_LANES * (int)sizeof(od_type) + 63) / 64) \
    __builtin_prefetch((const char *)(elements + column) + OD_AHEAD + line * 64);        \
    OD_NAME(od_fold_vectors)(groups, row, elements, count, 0, &rows, column, &params);   \
  }
    OD_FOLD_VECTORS(OD_BATCH)
    OD_FOLD_VECTORS(OD_BATCH / 2)
    for (; column < rows.lanes; column += OD_LANES) {
      const int64_t at = od_lesser(column, rows.lanes - OD_LANES);
      OD_NAME(od_fold_vectors)(groups, row, elements, 1, (int)(column - at), &rows, at, &params);
    }
  }
}

static void OD_NAME(od_halve_lanes)(void *groups, int lanes, const od_param *given) {
  OD_OWN_PARAMS;
  enum { HALF = OD_GROUP_LANES / 2 };
  for (int index = 0; !OD_LARGE && index * OD_GROUP_LANES < lanes; index++) {
    /* Only the first is joined into itself. */
    od_group first;
    const od_group *from =
        index ? (od_group *)groups + index : memcpy(&first, groups, sizeof first);
    od_group *to = (od_group *)groups + index / 2;
    const int64_t offset = index % 2 * HALF;
    OD_EACH_LANE(HALF) {
      od_state state = OD_NAME(od_state_in)(from, 2 * lane);
      const od_state other = OD_NAME(od_state_in)(from, 2 * lane + 1);
      OD_NAME(od_join)(&state, &other, &params);
      OD_NAME(od_set_state)(to, offset + lane, &state);
    }
  }
}

static void OD_NAME(od_finish_lanes)(const void *groups, int lanes, void *out, uint8_t *unsure,
                                     const od_param *given) {
  OD_OWN_PARAMS;
  for (int64_t done = 0; done < lanes; done += OD_GROUP_LANES) {
    _Alignas(OD_VECTOR_BYTES) od_out_value values[OD_GROUP_LANES];
    if (OD_LARGE) memset(values, 0, sizeof values);
    const int count = OD_LARGE ? (int)od_lesser(lanes - done, OD_GROUP_LANES) : OD_GROUP_LANES;
    OD_EACH_LANE(count) {
      od_state state =
          OD_LARGE ? ((const od_state *)groups)[done + lane]
                   : OD_NAME(od_state_in)((const od_group *)groups + done / OD_GROUP_LANES, lane);
      uint8_t is_unsure = 0;
      values[lane] = OD_NAME(od_finish)(&state, &is_unsure, &params);
      unsure[done + lane] = is_unsure;
    }
    OD_NAME(od_store_results)((char *)out + done * OD_OUT_BITS / 8, values, OD_GROUP_LANES);
  }
}

/* These three serve the few states that threads and Dask's chunks leave. */
#define OD_RARE static __attribute__((cold))

OD_RARE void OD_NAME(od_save_lanes)(void *states, const void *groups, int lanes) {
  for (int lane = 0; lane < lanes; lane++)
    ((od_state *)states)[lane] =
        OD_LARGE ? ((const od_state *)groups)[lane]
                 : OD_NAME(od_state_in)((const od_group *)groups + lane / OD_GROUP_LANES,
                                        lane % OD_GROUP_LANES);
}

OD_RARE void OD_NAME(od_load_lanes)(void *groups, const void *states, int lanes) {
  for (int lane = 0; lane < lanes; lane++)
    if (OD_LARGE)
      ((od_state *)groups)[lane] = ((const od_state *)states)[lane];
    else
      OD_NAME(od_set_state)((od_group *)groups + lane / OD_GROUP_LANES, lane % OD_GROUP_LANES,
                            (const od_state *)states + lane);
}

OD_RARE void OD_NAME(od_join_states)(void *states, const void *others, int64_t count,
                                     const od_param *given) {
  OD_OWN_PARAMS;
  for (int64_t index = 0; index < count; index++)
    OD_NAME(od_join)((od_state *)states + index, (const od_state *)others + index, &params);
}

#if defined(OD_MAY_ASK_AGAIN) && !OD_SECOND_FOLD
extern const od_fold OD_PASTE(OD_NAME(od_fold), _again);
#endif

__attribute__((visibility("default"))) const od_fold OD_NAME(od_fold) = {
    .abi_version = OD_ABI_VERSION,
    .state_size = sizeof(od_state),
    .group_size = OD_LARGE ? sizeof(od_state) * OD_GROUP_LANES : sizeof(od_group),
    .large = OD_LARGE,
    .row_lanes = OD_LARGE ? 0 : OD_LANES,
#if defined(OD_MAY_ASK_AGAIN) && !OD_SECOND_FOLD
    .second = &OD_PASTE(OD_NAME(od_fold), _again),
#endif
    .start = OD_NAME(od_start_lanes),
    .fold = OD_NAME(od_fold_rows),
    .halve = OD_NAME(od_halve_lanes),
    .finish = OD_NAME(od_finish_lanes),
    .save = OD_NAME(od_save_lanes),
    .load = OD_NAME(od_load_lanes),
    .join = OD_NAME(od_join_states),
    .along = OD_NAME(od_fold_along),
};
