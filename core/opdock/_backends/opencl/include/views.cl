/* Strided arrays. Part of kernel.cl. */

/* The layout of a strided array; a View argument gives a pointer and one of these. The innermost
 * axis comes first, and everything counts in elements. */
typedef struct {
  long offset;
  long rank;
  struct {
    ulong extent;
    long stride;
    ulong reciprocal; /* (2^64 - 1) / extent: GPUs have no divide instruction */
  } axes[OD_VIEW_AXES];
} od_view;

OD_INLINE ulong od_divide(ulong number, ulong extent, ulong reciprocal) {
  const ulong quotient = mul_hi(number, reciprocal);
  return quotient + (number - quotient * extent >= extent);
}

/* Where the element at a row-major position lies. */
OD_INLINE long od_offset(const od_view *view, ulong position) {
  long offset = view->offset;
#pragma unroll
  for (int axis = 0; axis < OD_VIEW_AXES; axis++) {
    if (axis + 1 == view->rank) return offset + (long)position * view->axes[axis].stride;
    const ulong extent = view->axes[axis].extent;
    const ulong quotient = od_divide(position, extent, view->axes[axis].reciprocal);
    offset += (long)(position - quotient * extent) * view->axes[axis].stride;
    position = quotient;
  }
  return offset;
}
