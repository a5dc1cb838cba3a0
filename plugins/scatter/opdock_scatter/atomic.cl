/* Integer sums and extremes do not depend on order, so each update goes straight to its element. */
#include "slots.cl"

#if OD_BITS == 64
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#define ATOMIC(name) atom_##name
#else
#define ATOMIC(name) atomic_##name
#endif

OD_KERNEL void apply_atomics(global const slot_type *slots, long start, long count, long width,
                             long dropped, global const od_type *updates, const od_view update_view,
                             global od_type *out, const od_view out_view, const od_params params) {
  const long element = get_global_id(0);
  if (element >= count * width) return;
  const long item = width == 1 ? element : element / width, column = element - item * width;
  if (slots[item] == dropped) return;
  const od_type value = updates[od_offset(&update_view, start * width + element)];
  volatile global od_type *target = out + od_offset(&out_view, slots[item] * width + column);
  switch (params.reduce.i64) {
    case ADD:
      ATOMIC(add)(target, value);
      break;
    case SUB:
      ATOMIC(sub)(target, value);
      break;
    case MAX:
      ATOMIC(max)(target, value);
      break;
    default:
      ATOMIC(min)(target, value);
  }
}
