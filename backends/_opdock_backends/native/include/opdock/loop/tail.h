/* A reduction at the end of a compiled pass. It follows the source. */
#include <opdock/group.h>

enum { OD_NAME(od_is_large) = OD_LARGE, OD_NAME(od_lanes) = OD_LANES };

/* A turn's elements as values, for od_fold_batch. */
OD_INLINE void OD_NAME(od_stage)(od_value *values, const void *elements) {
  OD_EACH(index, OD_STEP_VECTORS)
  OD_NAME(od_stage_vector)(values + index * OD_LANES, (const od_type *)elements + index * OD_LANES);
}

/* A reduction over a short axis, whose planes are the operands. Returns whether it is unsure. */
OD_INLINE bool OD_NAME(od_fold_operands)(od_bytes *out, int count, const void *a, int a_format,
                                         const void *b, int b_format, const void *c, int c_format,
                                         const void *d, int d_format, const od_params *params) {
  if (OD_LARGE) return true;
  _Alignas(OD_VECTOR_BYTES) od_value planes[OD_MAX_ELEMENTWISE_INPUTS][OD_LOOP_LANES];
  _Alignas(OD_VECTOR_BYTES) od_out_value values[OD_GROUP_LANES];
  od_registers room;
  OD_NAME(od_stage)(planes[0], od_recast(room, OD_FORMAT, a, a_format));
  OD_NAME(od_stage)(planes[1], od_recast(room, OD_FORMAT, b, b_format));
  if (count > 2) OD_NAME(od_stage)(planes[2], od_recast(room, OD_FORMAT, c, c_format));
  if (count > 3) OD_NAME(od_stage)(planes[3], od_recast(room, OD_FORMAT, d, d_format));
#ifdef __clang__
  __asm__("" : "+m"(planes)); /* as OD_HIDE in folds.h */
#endif
  unsigned any_unsure = 0;
  OD_EACH_LANE(OD_LOOP_LANES) {
    od_state state;
    OD_NAME(od_start)(&state, params);
    OD_EACH(plane, count)
    OD_NAME(od_fold_one)(&state, OD_IS_BOOL ? planes[plane][lane] != 0 : planes[plane][lane], plane,
                         params);
    uint8_t is_unsure = 0;
    values[lane] = OD_NAME(od_finish)(&state, &is_unsure, params);
    any_unsure |= is_unsure;
  }
  OD_NAME(od_store_results)(out, values, OD_LOOP_LANES);
  return any_unsure;
}
