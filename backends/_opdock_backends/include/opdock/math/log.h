/* log(x) = n log(2) + log(m), where x = 2^n m and m is near 1. Part of math.h. */

/* Holds for all but positive normal floats: one comparison, since the difference wraps. */
#define OD_IS_UNUSUAL(x)                          \
  (od_to_bits(x) - OD_BITS_OF(OD_LEAST_NORMAL) >= \
   OD_BITS_OF(OD_INFINITY) - OD_BITS_OF(OD_LEAST_NORMAL))

/* The m from `least` up to twice that, for a positive normal x. */
OD_INLINE od_vec OD_NAME(od_mantissa)(od_vec x, od_value least) {
  const od_bits fraction = OD_BITS_OF(OD_LEAST_NORMAL) - 1;
  return od_from_bits(((od_to_bits(x) - OD_BITS_OF(least)) & fraction) + OD_BITS_OF(least));
}

/* The n that goes with it. Before AVX-512, x86 cannot convert a vector of 64-bit integers. */
OD_INLINE od_vec OD_NAME(od_exponent)(od_vec x, od_value least) {
  const od_bits field =
      (od_to_bits(x) + (OD_BITS_OF(1) - OD_BITS_OF(least))) >> OD_VALUE_FRACTION_BITS;
  return od_from_bits(field | OD_BITS_OF(OD_ROUNDER)) - OD_BIASED_ROUNDER;
}

/* Makes denormals normal, and returns the power of two by which it scaled each lane. */
OD_INLINE od_vec OD_NAME(od_normalize)(od_vec *x) {
  const od_vec shift = od_select(*x < OD_LEAST_NORMAL, od_splat(64), od_splat(0));
  *x *= OD_NAME(od_two_to)(OD_BIASED_ROUNDER + shift);
  return shift;
}

/* log(x / 2^shift), for a positive normal x. */
OD_INLINE od_vec OD_NAME(od_log_normal)(od_vec x, od_vec shift) {
  const od_vec n = OD_NAME(od_exponent)(x, OD_SQRT2 / 2) - shift;
  const od_vec f = OD_NAME(od_mantissa)(x, OD_SQRT2 / 2) - 1;
  return n * OD_LN2 + (f + f * f * OD_NAME(od_log_series)(f));
}

OD_CALLED od_vec OD_NAME(od_log_any)(od_vec x) {
  const od_vec shift = OD_NAME(od_normalize)(&x);
  od_vec result = od_select(x < OD_INFINITY, OD_NAME(od_log_normal)(x, shift), x);
  result = od_select(x == 0, od_splat(-OD_INFINITY), result);
  return od_select(x < 0, OD_NAN, result);
}

OD_INLINE od_vec od_log(od_vec x) {
  if (OD_RARELY(OD_IS_UNUSUAL(x))) return OD_NAME(od_log_any)(x);
  return OD_NAME(od_log_normal)(x, od_splat(0));
}
