/* An OD_ELEMENTWISE as a step of a compiled pass. It follows the source.
 *
 * It loads and stores by the functions of row.h, so it rounds as its row does. Only bools differ:
 * they come and go as masks of the width that the step computes in. */

#undef OD_GIVES_MASK
#define OD_GIVES_MASK ((OD_IS_BOOL || OD_OUT_IS_BOOL) && !OD_OUT_IS_SCALED)

enum {
  OD_NAME(od_result_format) = OD_GIVES_MASK ? OD_FORMAT_MASK + sizeof(od_value) : OD_OUT_FORMAT
};

OD_INLINE void OD_NAME(od_take)(od_bytes *values, int wanted, const void *value, int format) {
  od_registers room;
  if (OD_FORMAT_IS(wanted, BOOL))
    od_recast_into(values, OD_FORMAT_MASK + sizeof(od_value), value, format);
  else
    OD_NAME(od_load_step)(values, od_recast(room, wanted, value, format), wanted);
}

OD_INLINE void OD_NAME(od_step)(od_bytes *out, const void *a, int a_format, const void *b,
                                int b_format, const void *c, int c_format, const void *d,
                                int d_format, const od_params *params) {
  od_registers x[OD_MAX_ELEMENTWISE_INPUTS];
  od_vec results[OD_STEP_VECTORS];
  const int input_count = OD_INPUTS;
  OD_NAME(od_take)(x[0], OD_INPUT_FORMAT_0, a, a_format);
  if (OD_INPUTS > 1) OD_NAME(od_take)(x[1], OD_INPUT_FORMAT_1, b, b_format);
  if (OD_INPUTS > 2) OD_NAME(od_take)(x[2], OD_INPUT_FORMAT_2, c, c_format);
  if (OD_INPUTS > 3) OD_NAME(od_take)(x[3], OD_INPUT_FORMAT_3, d, d_format);
  OD_EACH(index, OD_STEP_VECTORS)
  results[index] = OD_NAME(od_apply)(OD_INPUT_VALUE(0), OD_INPUT_VALUE(1), OD_INPUT_VALUE(2),
                                     OD_INPUT_VALUE(3), params);
#if !OD_GIVES_MASK
  OD_NAME(od_store_step)(out, results, params);
#elif defined(OD_MASKS)
  OD_EACH(index, OD_STEP_VECTORS) out[index] = (od_bytes)results[index];
#else
  OD_EACH(index, OD_STEP_VECTORS)
  out[index] = ~od_zero_lanes((od_bytes)results[index], OD_VALUE_FORMAT);
#endif
}

/* Before the loop, with the last operand if that keeps one value. */
OD_INLINE void OD_NAME(od_prepare)(od_params *params, od_word last, int format) {
#ifdef OD_PREPARE
  const od_word word = od_recast_number(last, format, OD_FORMAT);
  od_type stored;
  memcpy(&stored, &word, sizeof stored);
  OD_NAME_OF(OD_PREPARE)(od_get(&stored), params);
#else
  (void)params, (void)last, (void)format;
#endif
}
