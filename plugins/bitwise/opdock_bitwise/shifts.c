#include <opdock/math.h>

/* As unsigned, a negative count is a huge one. Only unsigned values may shift left in OpenCL. */
#if defined(OP_SHIFT_LEFT)
#define SHIFT(a, count) od_from_bits(od_to_bits(a) << (count))
#else
#define SHIFT(a, count) ((a) >> (count))
#endif

OD_ELEMENTWISE(a, b) {
  const od_vec emptied = SHIFT(SHIFT(a, OD_BITS - 1), 1);
#if defined(__x86_64__) && !defined(__OPENCL_VERSION__) && \
    (OD_BITS == 8 || (OD_BITS == 16 && !defined(OD_LEVEL_AVX512)))
  /* No instruction shifts such narrow lanes by a count each, so the count's bits take turns. */
  a = od_select((b & 1) != 0, SHIFT(a, 1), a);
  a = od_select((b & 2) != 0, SHIFT(a, 2), a);
  a = od_select((b & 4) != 0, SHIFT(a, 4), a);
#if OD_BITS == 16
  a = od_select((b & 8) != 0, SHIFT(a, 8), a);
#endif
#else
  a = SHIFT(a, b & (OD_BITS - 1));
#endif
  return od_select(od_to_bits(b) < OD_BITS, a, emptied);
}
