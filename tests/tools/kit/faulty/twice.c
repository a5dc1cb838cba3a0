/* 2 * x, with the fault that the parameter names. */
#include "faults.h"

static od_type *OD_NAME(at)(const od_tensor *tensor, int64_t position) {
  char *address = tensor->data;
  for (int axis = tensor->rank - 1; axis >= 0; axis--) {
    address += position % tensor->shape[axis] * tensor->strides[axis];
    position /= tensor->shape[axis];
  }
  return (od_type *)address;
}

OD_KERNEL(call) {
  const od_tensor *x = &call->inputs[0], *out = call->out;
  const int64_t fault = OD_PARAMS(call)->fault.i64;
  int64_t count = out->size;
  if (!count) return OD_OK;
  if (fault == CRASH && count == 17) __builtin_trap();
  for (volatile bool stuck = fault == HANG && count == 17; stuck;) continue;
  if (fault == WRONG_TAIL && count > 8) count -= count % 8;
  if (fault == WRONG_ON_THREADS) count = od_share(count, 1, od_parts(call, count));

  for (int64_t i = 0; i < count; i++) {
    od_type *from = fault == IGNORED_STRIDE ? (od_type *)x->data + i : OD_NAME(at)(x, i);
    od_type *to = fault == IGNORED_OUT_STRIDE ? (od_type *)out->data + i : OD_NAME(at)(out, i);
    if (fault == EARLY_WRITE) *to = 0;
    *to = *from + *from;
    if (fault == LOST_NEGATIVE_ZERO && *to == 0) *to = 0;
    if (fault == CHANGED_INPUT) *from = *to;
    /* Only the baseline level is compiled without an ISA header. */
#ifndef OD_ISA_HEADER
    if (fault == WRONG_ON_ONE_ISA) *to += 1;
#endif
  }

  if (fault == WRITE_PAST_END) OD_NAME(at)(out, count - 1)[1] = 0;
  if (fault == WRITE_BEFORE_START) OD_NAME(at)(out, 0)[-1] = 0;
  if (fault == READ_PAST_END) (void)((volatile od_type *)OD_NAME(at)(x, count - 1))[1];
  return OD_OK;
}
