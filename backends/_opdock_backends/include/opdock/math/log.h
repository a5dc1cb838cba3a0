/* log(x) = n log(2) + log(1 + f), where x = 2^n (1 + f) and f is near 0. Part of math.h. */

/* Of a positive normal x = 2^n m, where m is from `least` up to twice that: n above the bits of m's
 * distance from `least`. In float64 n is biased, since AVX2 cannot shift or convert a signed one.
 */
OD_INLINE od_bits OD_NAME(od_octaves)(od_vec x, od_value least) {
  return od_to_bits(x) + (OD_BITS_OF(OD_PER_WIDTH(0, 1)) - OD_BITS_OF(least));
}

OD_INLINE od_vec OD_NAME(od_mantissa)(od_vec x, od_value least) {
  const od_bits fraction = OD_BITS_OF(OD_LEAST_NORMAL) - 1;
  return od_from_bits((OD_NAME(od_octaves)(x, least) & fraction) + OD_BITS_OF(least));
}

OD_INLINE od_vec OD_NAME(od_exponent)(od_vec x, od_value least) {
  const od_bits octaves = OD_NAME(od_octaves)(x, least);
  if (OD_VALUE_BITS == 32) return od_from_ints((od_ints)octaves >> OD_VALUE_FRACTION_BITS);
  return od_from_bits(octaves >> OD_VALUE_FRACTION_BITS | OD_BITS_OF(OD_ROUNDER)) -
         OD_BIASED_ROUNDER;
}

/* Makes denormals normal, and returns the power of two by which it scaled each lane. */
OD_INLINE od_vec OD_NAME(od_normalize)(od_vec *x) {
  const od_vec shift = od_select(*x < OD_LEAST_NORMAL, od_splat(64), od_splat(0));
  *x *= OD_NAME(od_two_to)(OD_BIASED_ROUNDER + shift);
  return shift;
}

/* log(1 + f) - f + addend. In float64 a division costs less than the 13 terms that it saves. */
OD_INLINE od_vec OD_NAME(od_log_rest)(od_vec f, od_vec addend) {
#if OD_VALUE_BITS == 32
  return od_fma(f * f, OD_NAME(od_log_series)(f), addend);
#else
  const od_vec s = od_div(f, f + 2), square = s * s;
  return od_fma(s, od_fma(square, OD_NAME(od_log_series)(square), -f), addend);
#endif
}

/* The logarithm of 2^n (1 + f) to the base 2 or 10, or for 0 to the base e. */
OD_INLINE od_vec OD_NAME(od_log_of_parts)(od_vec n, od_vec f, int base) {
  if (base == 2) return od_fma(OD_NAME(od_log_rest)(f, f), OD_LOG2_E, n);
  if (base == 10) {
    const od_vec rest = od_fma(OD_NAME(od_log_rest)(f, f), OD_LOG10_E, n * OD_LOG10_2_LOW);
    return od_fma(n, OD_LOG10_2_HIGH, rest);
  }
  if (OD_VALUE_BITS == 32) return od_fma(n, OD_LN2, OD_NAME(od_log_rest)(f, f));
  /* What the leading sum loses is kept, so that the result is nearly always the nearest. */
  const od_vec high = od_fma(n, OD_LN2_HIGH, f), low = od_fma(n, OD_LN2_HIGH, -high) + f;
  return high + OD_NAME(od_log_rest)(f, od_fma(n, OD_LN2_LOW, low));
}

/* Of x / 2^shift, for a positive normal x. */
OD_INLINE od_vec OD_NAME(od_log_normal)(od_vec x, od_vec shift, int base) {
  return OD_NAME(od_log_of_parts)(OD_NAME(od_exponent)(x, OD_SQRT_HALF) - shift,
                                  OD_NAME(od_mantissa)(x, OD_SQRT_HALF) - 1, base);
}

OD_CALLED od_vec OD_NAME(od_log_any)(od_vec x, int base) {
  const od_vec shift = OD_NAME(od_normalize)(&x);
  od_vec result = od_select(x < OD_INFINITY, OD_NAME(od_log_normal)(x, shift, base), x);
  result = od_select(x == 0, od_splat(-OD_INFINITY), result);
  return od_select(x < 0, OD_NAN, result);
}

OD_INLINE od_vec OD_NAME(od_log_to)(od_vec x, int base) {
  const od_vec usual = OD_NAME(od_log_normal)(x, od_splat(0), base);
  return OD_RARELY_UNUSUAL(x) ? OD_NAME(od_log_any)(x, base) : usual;
}

OD_INLINE od_vec od_log(od_vec x) { return OD_NAME(od_log_to)(x, 0); }
OD_INLINE od_vec od_log2(od_vec x) { return OD_NAME(od_log_to)(x, 2); }
OD_INLINE od_vec od_log10(od_vec x) { return OD_NAME(od_log_to)(x, 10); }

/* The rounded 1 + x only chooses n. f comes from x itself, as x / 2^n + (1 / 2^n - 1). */
OD_INLINE od_vec od_log1p(od_vec x) {
  const od_vec sum = 1 + x, n = OD_NAME(od_exponent)(sum, OD_SQRT_HALF);
  const od_vec scale = OD_NAME(od_two_to)(OD_BIASED_ROUNDER - n), f = od_fma(x, scale, scale - 1);
  const od_vec result = OD_NAME(od_signed_like)(OD_NAME(od_log_of_parts)(n, f, 0), x);
  const od_ints is_odd = (od_ints)OD_IS_OUTSIDE(sum, OD_LEAST_NORMAL, 1 / OD_LEAST_NORMAL);
  return OD_RARELY(is_odd) ? od_select(is_odd, OD_NAME(od_log_any)(sum, 0), result) : result;
}
