/* a * b + c with one rounding, for the x86 levels with no instruction for it. Part of floats.h.
 *
 * Both types first round twice, which is wrong only if the first rounding lands on a tie of the
 * second. Where it may have, they round to odd instead: an inexact sum takes whichever neighbour
 * ends in a 1, and that bit remembers that something was lost (Boldo and Melquiond, 2008). */
#ifndef OPDOCK_FMA_H
#define OPDOCK_FMA_H

#include <emmintrin.h>

/* A math function has dozens of these, which would take long to compile if they were inlined. */
#define OD_EMULATION static __attribute__((noinline, unused, const))

#define OD_SELDOM(mask) __builtin_expect(_mm_movemask_ps((od_floats)(mask)), 0)

/* What rounding takes from a + b. */
OD_INLINE od_doubles od_sum_error(od_doubles a, od_doubles b) {
  const od_doubles sum = a + b, part = sum - a;
  return (a - (sum - part)) + (b - part);
}

OD_INLINE od_doubles od_sum_to_odd(od_doubles a, od_doubles b) {
  typedef OD_VECTOR_OF(uint64_t) words;
  const od_doubles sum = a + b, error = od_sum_error(a, b);
  const words inexact = (words)(error < 0) >> 63 | (words)(error > 0) >> 63; /* not for NaN */
  const words toward_zero = (words)sum - (((words)sum ^ (words)error) >> 63 & inexact);
  return (od_doubles)(toward_zero | inexact);
}

OD_INLINE od_doubles od_upper_pair(od_floats x) { return _mm_cvtps_pd(_mm_movehl_ps(x, x)); }

/* A product of floats is exact as a double. A float has 29 bits fewer, and a denormal fewer yet. */
OD_EMULATION od_floats od_emulated_fma_32(od_floats a, od_floats b, od_floats c) {
  const od_doubles product[] = {_mm_cvtps_pd(a) * _mm_cvtps_pd(b),
                                od_upper_pair(a) * od_upper_pair(b)};
  const od_doubles addend[] = {_mm_cvtps_pd(c), od_upper_pair(c)};
  const od_doubles low = product[0] + addend[0], high = product[1] + addend[1];
  const od_uint32s ends = (od_uint32s)_mm_shuffle_ps((od_floats)low, (od_floats)high, 0x88);
  const od_floats result = _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
  const od_int32s is_tiny = (od_floats)((od_int32s)result & INT32_MAX) <= 0x1p-126f;
  if (OD_SELDOM((ends << 3 == 0x80000000) | is_tiny))
    return _mm_movelh_ps(_mm_cvtpd_ps(od_sum_to_odd(product[0], addend[0])),
                         _mm_cvtpd_ps(od_sum_to_odd(product[1], addend[1])));
  return result;
}

/* The upper 26 bits, such that the rest has 26 too. */
OD_INLINE od_doubles od_upper_half(od_doubles x) {
  const od_doubles scaled = x * (0x1p27 + 1);
  return scaled + (x - scaled);
}

OD_EMULATION od_doubles od_emulated_fma_64(od_doubles a, od_doubles b, od_doubles c) {
  const od_doubles a_high = od_upper_half(a), a_low = a - a_high;
  const od_doubles b_high = od_upper_half(b), b_low = b - b_high;
  const od_doubles product = a * b, sum = product + c, sum_error = od_sum_error(product, c);
  const od_doubles product_error =
      a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low;
  od_doubles rest = sum_error + product_error;
  /* A rest that makes a tie has only a few bits, so its lower word is 0. */
  if (OD_SELDOM(((od_int32s)rest == 0) & (od_int32s)(rest != 0)))
    rest = od_sum_to_odd(sum_error, product_error);
  /* Subtracted, since taking away +0 keeps the sign of a sum of -0. */
  const od_doubles result = sum - (0 - rest);

  /* An overflow on the way leaves no finite result, and a tiny product's error may have vanished.
   */
  const od_int32s is_tiny = (od_int32s)((od_doubles)((od_int64s)product & INT64_MAX) < 0x1p-960) &
                            (od_int32s)(a != 0) & (od_int32s)(b != 0);
  if (OD_SELDOM(is_tiny | (od_int32s)(result - result != 0)))
    return (od_doubles){__builtin_fma(a[0], b[0], c[0]), __builtin_fma(a[1], b[1], c[1])};
  return result;
}

#endif
