/* A reduction's fold and finish on stored elements. It follows the source. */

#ifndef OD_STATE
#error "the source of a Reduction defines OD_STATE, then OD_START, OD_FOLD, OD_JOIN and OD_FINISH"
#endif

OD_INLINE void OD_NAME(od_fold_word)(od_state *state, od_word word, long position,
                                     const od_params *params) {
  const od_value x = od_decode(od_as_type((od_unsigned)word));
  OD_NAME(od_fold_one)(state, OD_IS_BOOL ? x != 0 : x, position, params);
}

OD_INLINE od_word OD_NAME(od_finish_word)(od_state *state, uchar *unsure, const od_params *params) {
  uchar is_unsure = 0;
  const od_out_value value = OD_NAME(od_finish)(state, &is_unsure, params);
  *unsure |= is_unsure;
#if !OD_OUT_IS_FLOAT
  return value;
#elif OD_OUT_BITS == 64
  return as_ulong(value);
#else
  return od_convert_float(value, OD_OUT_FORMAT);
#endif
}

#if defined(OD_MAY_ASK_AGAIN) && !defined(OD_ANY_MAY_ASK) && !defined(OD_PLANES)
#define OD_ANY_MAY_ASK
#endif
