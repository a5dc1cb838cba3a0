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

/* Where the element at a row-major position lies. Every field is read at a constant place: with an
 * early return the compiler merges those reads, and a GPU then keeps the view in slow memory. */
OD_INLINE long od_offset(const od_view *view, ulong position) {
  long offset = view->offset, stride = view->axes[0].stride;
  if (view->rank > 1) {
#pragma unroll
    for (int axis = 1; axis < OD_VIEW_AXES; axis++) {
      if (axis >= view->rank) continue;
      const ulong extent = view->axes[axis - 1].extent;
      const ulong quotient = od_divide(position, extent, view->axes[axis - 1].reciprocal);
      offset += (long)(position - quotient * extent) * stride;
      position = quotient;
      stride = view->axes[axis].stride;
    }
  }
  return offset + (long)position * stride;
}
