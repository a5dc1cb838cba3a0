/* a * b + c with one rounding, for the x86 levels that have no instruction for it. Part of
 * floats.h.
 *
 * Both types rest on rounding to odd: an inexact sum takes whichever neighbour ends in a 1. That
 * bit remembers that something was lost, so a later rounding to fewer bits is as good as the only
 * one (Boldo and Melquiond, 2008). */
#ifndef OPDOCK_FMA_H
#define OPDOCK_FMA_H

/* What rounding took from sum = a + b. */
OD_INLINE od_doubles od_sum_error(od_doubles a, od_doubles b, od_doubles sum) {
  const od_doubles part = sum - a;
  return (a - (sum - part)) + (b - part);
}

OD_INLINE od_doubles od_sum_to_odd(od_doubles a, od_doubles b) {
  typedef OD_VECTOR_OF(uint64_t) words;
  const od_doubles sum = a + b, error = od_sum_error(a, b, sum);
  const words inexact = (words)(error < 0) >> 63 | (words)(error > 0) >> 63; /* not for NaN */
  const words toward_zero = (words)sum - (((words)sum ^ (words)error) >> 63 & inexact);
  return (od_doubles)(toward_zero | inexact);
}

/* A product of floats is exact as a double. */
static __attribute__((noinline, unused, const)) od_floats od_emulated_fma_32(od_floats a,
                                                                             od_floats b,
                                                                             od_floats c) {
#define OD_PAIR(x, at) ((od_doubles){x[at], x[at + 1]})
  const od_doubles low = od_sum_to_odd(OD_PAIR(a, 0) * OD_PAIR(b, 0), OD_PAIR(c, 0));
  const od_doubles high = od_sum_to_odd(OD_PAIR(a, 2) * OD_PAIR(b, 2), OD_PAIR(c, 2));
#undef OD_PAIR
  return (od_floats){(float)low[0], (float)low[1], (float)high[0], (float)high[1]};
}

/* The upper 26 bits, such that the rest has 26 too. */
OD_INLINE od_doubles od_upper_half(od_doubles x) {
  const od_doubles scaled = x * (0x1p27 + 1);
  return scaled + (x - scaled);
}

static __attribute__((noinline, unused, const)) od_doubles od_emulated_fma_64(od_doubles a,
                                                                              od_doubles b,
                                                                              od_doubles c) {
  const od_doubles a_high = od_upper_half(a), a_low = a - a_high;
  const od_doubles b_high = od_upper_half(b), b_low = b - b_high;
  const od_doubles product = a * b, sum = product + c;
  const od_doubles product_error =
      a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
  /* Subtracted, since taking away +0 keeps the sign of a sum of -0. */
  od_doubles result = sum - (0 - od_sum_to_odd(od_sum_error(product, c, sum), product_error));

  /* An overflow on the way leaves a NaN, and a tiny product's error may have vanished. */
  for (int lane = 0; lane < 2; lane++) {
    const bool is_tiny = __builtin_fabs(product[lane]) < 0x1p-960 && a[lane] != 0 && b[lane] != 0;
    if (__builtin_expect(is_tiny || !__builtin_isfinite(result[lane]), 0))
      result[lane] = __builtin_fma(a[lane], b[lane], c[lane]);
  }
  return result;
}

#endif
