/* From indices to slots. A slot numbers a row of the destination, in row-major order. */
#include "reductions.h"

typedef SLOT_TYPE slot_type;

/* `code` is the size of an index, negated if it is signed. */
OD_INLINE long read_index(global const void *indices, long offset, int code) {
  switch (code) {
    case -8:
      return ((global const long *)indices)[offset];
    case -4:
      return ((global const int *)indices)[offset];
    case -2:
      return ((global const short *)indices)[offset];
    case -1:
      return ((global const char *)indices)[offset];
    case 1:
      return ((global const uchar *)indices)[offset];
    case 2:
      return ((global const ushort *)indices)[offset];
    case 4:
      return ((global const uint *)indices)[offset];
    default:
      return min(((global const ulong *)indices)[offset], (ulong)LONG_MAX);
  }
}

/* Takes one more axis into the slots of a batch. An update with a bad index gets the slot
 * `dropped`, past all real ones, and unless it is to be skipped its place goes to `fault`. */
OD_KERNEL void resolve_axis(global const uchar *indices, const od_view view, long code, long axis,
                            long size, long start, long count, long dropped, const od_params params,
                            global slot_type *slots, global uint *fault) {
  const long item = get_global_id(0);
  if (item >= count) return;
  long index = read_index(indices, od_offset(&view, start + item), code);
  if (index < 0 && !params.skip.i64) index += size;
  const bool bad = index < 0 || index >= size;
  if (bad && !params.skip.i64) atomic_min(fault, (uint)item);
  const long outer = axis ? slots[item] : 0;
  slots[item] = bad || outer == dropped ? dropped : outer * size + index;
}
