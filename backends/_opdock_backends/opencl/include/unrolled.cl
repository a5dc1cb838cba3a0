/* A reduction over a short axis as a step, whose OD_PLANES operands are that axis's planes. It
 * follows tail.cl, once with the second fold and then with the first. */

#if OD_SECOND_FOLD
static __attribute__((noinline, unused))
#else
OD_INLINE
#endif
od_word OD_NAME(od_step)(od_word a, od_word b, od_word c, od_word d, const od_params *params) {
  od_state state;
  uchar unsure = 0;
  OD_NAME(od_start)(&state, params);
  OD_NAME(od_fold_word)(&state, a, 0, params);
  OD_NAME(od_fold_word)(&state, b, 1, params);
  if (OD_PLANES > 2) OD_NAME(od_fold_word)(&state, c, 2, params);
  if (OD_PLANES > 3) OD_NAME(od_fold_word)(&state, d, 3, params);
  const od_word result = OD_NAME(od_finish_word)(&state, &unsure, params);
#if defined(OD_MAY_ASK_AGAIN) && !OD_SECOND_FOLD
  if (unsure) {
    const od_params own = *params; /* so that only this copy need lie in memory */
    return OD_PASTE(OD_NAME(od_step), _again)(a, b, c, d, (const void *)&own);
  }
#endif
  return result;
}
