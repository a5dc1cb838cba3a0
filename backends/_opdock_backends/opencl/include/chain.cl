/* The steps of several sources as the arithmetic of one program. What precedes this defines:
 *
 * OD_EACH_STEP(form)     form(value, source, a, b, c, d), in order; values are numbered
 * OD_EACH_RESULT(form)   form(number, value)
 * OD_EACH_TAIL(form)     form(number, source, size of its result), for the last results */

#define OD_STEP_PARAMS(value, source, a, b, c, d) od_params_##source step##value;
#define OD_TAIL_PARAMS(n, source, size) od_params_##source tail##n;
typedef struct {
  OD_EACH_STEP(OD_STEP_PARAMS)
  OD_EACH_TAIL(OD_TAIL_PARAMS)
} od_all_params;

OD_INLINE void od_compute(od_word *results, const od_word *x, const od_word *scalars,
                          const od_all_params *params) {
#define OD_NAME_INPUT(n, size) values[n] = x[n];
#define OD_NAME_SCALAR(n, type) values[OD_INPUT_COUNT + n] = scalars[n];
#define OD_RUN_STEP(value, source, a, b, c, d) \
  values[value] =                              \
      od_step_##source(values[a], values[b], values[c], values[d], &params->step##value);
#define OD_GIVE_RESULT(n, value) results[n] = values[value];
  od_word values[OD_VALUE_COUNT];
  OD_EACH_INPUT(OD_NAME_INPUT)
  OD_EACH_SCALAR(OD_NAME_SCALAR)
  OD_EACH_STEP(OD_RUN_STEP)
  OD_EACH_RESULT(OD_GIVE_RESULT)
}
