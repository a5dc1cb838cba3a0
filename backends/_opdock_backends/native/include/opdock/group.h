/* A reduction's states in groups, and folding rows into one. It follows the source.
 *
 * A group holds each field as an array, and every loop over it has a constant length and no
 * branch. So the compiler turns the source's plain code into vector code, with no tails. */

#ifndef OD_STATE
#error "the source of a Reduction defines OD_STATE, then OD_START, OD_FOLD, OD_JOIN and OD_FINISH"
#endif

#ifndef OD_EACH_LANE
#ifdef __clang__
#define OD_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define OD_INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif
/* Narrower indices may wrap, and then the compiler makes no vector code of them. */
#define OD_EACH_LANE(count) OD_INDEPENDENT for (int64_t lane = 0; lane < (count); lane++)
#define OD_EACH_GROUP(type, groups, lanes)                                                 \
  for (type *group = groups, *end = group + (lanes + OD_GROUP_LANES - 1) / OD_GROUP_LANES; \
       group < end; group++)
#define OD_FIELD_LANES(type, name) type name[OD_GROUP_LANES];
#define OD_GET_FIELD(type, name) state.name = group->name[lane];
#define OD_SET_FIELD(type, name) group->name[lane] = state->name;
#define OD_KEEP_FIELD(type, name) \
  state.name = (((int)lane >= from) & ((int)lane < to)) ? state.name : before.name;
#define OD_OWN_PARAMS const od_params params = *(const od_params *)given
#define OD_LARGE OD_IS_LARGE(sizeof(od_state))
#define od_group OD_NAME(od_group)
/* GCC would merge a batch's sum of bytes into the state's, and so do all of it in 64 bits. Before
 * version 12 this attribute also drops the command line's options. */
#if __GNUC__ >= 12 && !defined(__clang__)
#define OD_KEEPS_SUMS_NARROW __attribute__((optimize("no-tree-reassoc")))
#else
#define OD_KEEPS_SUMS_NARROW
#endif
#endif

typedef struct {
  OD_STATE(OD_FIELD_LANES)
} od_group;

OD_INLINE od_state OD_NAME(od_state_in)(const od_group *group, int64_t lane) {
  od_state state;
  OD_STATE(OD_GET_FIELD)
  return state;
}

OD_INLINE void OD_NAME(od_set_state)(od_group *group, int64_t lane,
                                     const od_state *state){OD_STATE(OD_SET_FIELD)}

OD_INLINE void OD_NAME(od_stage_vector)(od_value *values, const od_type *elements) {
  od_vec x;
  if (OD_IS_WIDENED)
    x = od_load(elements);
  else
    memcpy(&x, elements, sizeof x);
  memcpy(values, &x, sizeof x);
}

OD_INLINE void OD_NAME(od_store_results)(void *out, const od_out_value *values, int count) {
#if OD_OUT_IS_FLOAT && OD_OUT_BITS == 16
  for (int index = 0; index < count * 2 / OD_VECTOR_BYTES; index++) {
    const od_floats *pair = (const od_floats *)values + 2 * index;
    const od_bytes packed = od_pack_short_floats(pair[0], pair[1], OD_OUT_FORMAT);
    memcpy((char *)out + index * OD_VECTOR_BYTES, &packed, sizeof packed);
  }
#else
  memcpy(out, values, count * sizeof *values);
#endif
}

/* `count` rows of values, `stride` bytes apart, into `lanes` lanes of a group from `start` on. Of
 * one row only the lanes `from` one `to` another count. */
OD_INLINE void OD_NAME(od_fold_batch)(od_group *group, int64_t start, int lanes, const char *values,
                                      int64_t stride, int count, int from, int to, int64_t first,
                                      int64_t step, const int64_t *offsets,
                                      const od_params *params) {
  OD_EACH_LANE(lanes) {
    const od_state before = OD_NAME(od_state_in)(group, start + lane);
    od_state state = before, batch;
    OD_NAME(od_start)(&batch, params);
    OD_EACH(row, count) {
      const od_value x = ((const od_value *)(values + row * stride))[lane];
      OD_NAME(od_fold_one)(&batch, OD_IS_BOOL ? x != 0 : x, first + row * step + offsets[lane],
                           params);
    }
    OD_NAME(od_join)(&state, &batch, params);
    if (count == 1) {
      OD_STATE(OD_KEEP_FIELD)
    }
    OD_NAME(od_set_state)(group, start + lane, &state);
  }
}
