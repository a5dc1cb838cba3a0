/* 2 * x, with the fault that the argument names. */
#include "faults.h"

OD_KERNEL void twice(global od_type *x, const od_view x_view, global od_type *out,
                     const od_view out_view, long count, long fault) {
  const long i = get_global_id(0);
  if (fault == WRITE_PAST_END && i == count) out[od_offset(&out_view, i - 1) + 1] = 0;
  if (fault == CRASH && count == 17) out[1L << 44] = 0;
  if (i >= (fault == WRONG_TAIL && count > 8 ? count - count % 8 : count)) return;
  global od_type *from = x + (fault == IGNORED_STRIDE ? x_view.offset + i : od_offset(&x_view, i));
  const od_type result = *from + *from;
  out[od_offset(&out_view, i)] = result;
  if (fault == CHANGED_INPUT) *from = result;
}
