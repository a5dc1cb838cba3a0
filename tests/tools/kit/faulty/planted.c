/* Each macro plants one fault, in C and in OpenCL. With none of them the kernel is right. */
#if defined(OP_BLUR)
static od_value OD_NAME(at)(const od_tensor *x, int64_t row, int64_t column) {
  if (row < 0 || row >= x->shape[0] || column < 0 || column >= x->shape[1]) return 0;
#if defined(WRONG_PAST_COLUMN_1024)
  column &= 1023;
#elif defined(WRONG_PAST_ROW_2048)
  row &= 2047;
#endif
  return od_get((const od_type *)(x->data + row * x->strides[0] + column * x->strides[1]));
}

OD_KERNEL(call) {
  const od_tensor *x = &call->inputs[0];
  for (int64_t position = 0; position < x->size; position++) {
    const int64_t row = position / x->shape[1], column = position % x->shape[1];
    od_type sum = 0;
    for (int tap = 0; tap < 9; tap++)
      sum += OD_NAME(at)(x, row + tap / 3 - 1, column + tap % 3 - 1);
    od_write(call, call->out, position, 1, &sum);
  }
  return OD_OK;
}

#elif defined(OP_GELU)
#include <opdock/math.h>
#ifdef ROUNDED_CONSTANT
#define CUBIC 0.045
#else
#define CUBIC 0.044715
#endif
OD_ELEMENTWISE(x) {
  const od_vec inner = od_constant(0.7978845608028654) * (x + od_constant(CUBIC) * x * x * x);
  return od_constant(0.5) * x * (od_constant(1.0) + od_tanh(inner));
}

#elif defined(OP_ABOVE)
OD_ELEMENTWISE(a, b) {
#if defined(TRUE_FOR_NAN)
  return od_truth(od_truth(a <= b) == 0);
#elif defined(TRUE_FOR_TIES)
  return od_truth(a >= b);
#else
  return od_truth(a > b);
#endif
}
#ifdef LEAKED_MACRO /* harmless until another source follows in the same program */
#undef od_select
#define od_select(where, yes, no) ((od_vec)0)
#endif

#elif defined(OP_MASKED)
OD_ELEMENTWISE(mask, x) {
#ifdef MASK_AS_A_FACTOR
  return x * od_truth(mask);
#else
  return od_select(mask, x, od_splat(0));
#endif
}

#elif defined(OP_TOTAL)
#ifdef NARROW_STATE
#define OD_STATE(field) field(int16_t, sum)
#else
#define OD_STATE(field) field(int64_t, sum)
#endif
#ifdef START_IS_NOT_NEUTRAL
OD_START(state) { state->sum = 1; }
OD_FINISH(state) { return state->sum - 1; }
#else
OD_START(state) { state->sum = 0; }
OD_FINISH(state) { return state->sum; }
#endif
OD_FOLD(state, x) { state->sum += x; }
#ifdef JOIN_OVERWRITES
OD_JOIN(state, other) { state->sum = other->sum; }
#else
OD_JOIN(state, other) { state->sum += other->sum; }
#endif

#elif defined(OP_ZEROS) /* always wrong: its state is too narrow */
#define OD_STATE(field) field(uint16_t, count)
OD_START(state) { state->count = 0; }
OD_FOLD(state, x) { state->count += !x; }
OD_JOIN(state, other) { state->count += other->count; }
OD_FINISH(state) { return state->count; }

#elif defined(WRONG_TASK)
static void OD_NAME(task)(void *context, int part, int parts) {
  (void)context, (void)part, (void)parts;
}
OD_KERNEL(call) {
/* Newer compilers make this an error, which nobody can miss. */
#pragma GCC diagnostic warning "-Wincompatible-pointer-types"
#if __clang_major__ >= 16
#pragma clang diagnostic warning "-Wincompatible-function-pointer-types"
#endif
  od_parallel(call, 1, OD_NAME(task), NULL);
  return od_copy(call, &call->inputs[0], call->out);
}

#elif defined(TYPO)
OD_ELEMENTWISE(x) { return misspelt; }
#endif
