/* One operator as the whole arithmetic of a program. This follows step.cl. */

typedef od_params od_all_params;

OD_INLINE void od_compute(od_word *results, const od_word *x, const od_word *scalars,
                          const od_all_params *params) {
#define OD_WORD(n) x[n < OD_INPUT_COUNT ? n : 0]
  results[0] = od_step(OD_WORD(0), OD_WORD(1), OD_WORD(2), OD_WORD(3), params);
}
