/* Integer sums, and extremes, do not depend on order, so each update goes straight to its element.
 */
#include "slots.cl"

#if OD_BITS == 64
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#define ATOMIC(name) atom_##name
#else
#define ATOMIC(name) atomic_##name
#endif

#if OD_IS_FLOAT
/* Floats without a sign sort as signed integers do, and those with one in reverse, as unsigned. */
OD_INLINE od_signed push(volatile global od_type *target, od_signed bits, bool up) {
  volatile global od_signed *signed_view = (volatile global od_signed *)target;
  volatile global od_unsigned *unsigned_view = (volatile global od_unsigned *)target;
  if (bits >= 0) return up ? ATOMIC(max)(signed_view, bits) : ATOMIC(min)(signed_view, bits);
  const od_unsigned raw = od_as_unsigned(bits);
  return od_as_signed(up ? ATOMIC(min)(unsigned_view, raw) : ATOMIC(max)(unsigned_view, raw));
}

/* One NaN beats everything in each direction. Another NaN that was there may have just lost. */
OD_INLINE void apply(int reduce, volatile global od_type *target, od_type value) {
  const bool up = reduce == MAX;
  const od_signed winning_nan = up ? (od_unsigned)-1 >> 1 : -1;
  const od_signed before = push(target, isnan(value) ? winning_nan : od_as_signed(value), up);
  if (isnan(od_as_type(before)) && before != winning_nan) push(target, winning_nan, up);
}
#else
OD_INLINE void apply(int reduce, volatile global od_type *target, od_type value) {
  switch (reduce) {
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
#endif

#ifdef INDEX_TYPE
#include "histogram.cl"
#else
/* `out` is the output, or a table of several copies of it, which start from a neutral value. */
OD_KERNEL void apply_atomics(const batch job, global const slot_type *slots,
                             global const od_type *updates, const od_view update_view, long copies,
                             global od_type *out, const od_view out_view) {
  const long element = get_global_id(0), width = job.width;
  if (element >= job.count * width) return;
  const long item = ROWS ? element / width : element, column = element - item * width;
  if (slots[item] == job.dropped) return;
  const od_type value = updates[od_offset(&update_view, job.start * width + element)];
  const long row = (get_group_id(0) & (copies - 1)) * job.dropped + slots[item];
  apply(job.params.reduce.i64, out + od_offset(&out_view, row * width + column), value);
}

/* Under SUB a copy holds minus the sum of its updates. */
OD_KERNEL void merge_copies(const batch job, global const od_type *table, long copies,
                            global od_type *out, const od_view out_view) {
  const uint element = get_global_id(0), size = job.dropped * job.width;
  const int reduce = job.params.reduce.i64 == SUB ? ADD : job.params.reduce.i64;
  if (element < copies * size)
    apply(reduce, out + od_offset(&out_view, element % size), table[element]);
}
#endif
