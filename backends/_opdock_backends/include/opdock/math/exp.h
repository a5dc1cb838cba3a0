/* exp(x) = 2^n exp(r), where x = n log(2) + r. Part of math.h. */

/* Up to here 2^n is a normal float, and so is half of it. */
#define OD_NEAR_EXP OD_PER_WIDTH(86.0f, 707.0)

/* A number plus this is `biased`: its low bits are the exponent field of 2^n. */
#define OD_BIASED_ROUNDER (OD_ROUNDER + OD_EXPONENT_BIAS)

OD_INLINE od_vec OD_NAME(od_two_to)(od_vec biased) {
  return od_from_bits(od_to_bits(biased) << OD_VALUE_FRACTION_BITS);
}

/* Returns r. */
OD_INLINE od_vec OD_NAME(od_reduce_octaves)(od_vec x, od_vec *biased) {
  *biased = od_fma(x, OD_LOG2_E, OD_BIASED_ROUNDER);
  const od_vec n = *biased - OD_BIASED_ROUNDER;
  return od_fma(n, -OD_LN2_LOW, od_fma(n, -OD_LN2_HIGH, x));
}

/* exp(x) from exp(r), for any x. Of the two factors of 2^n, only the second can round. */
OD_CALLED od_vec OD_NAME(od_scale_far)(od_vec x, od_vec exp_r, od_vec biased) {
  const od_value beyond = OD_PER_WIDTH(110, 750);
  const od_vec shift = OD_NAME(od_flip)(od_splat(64), od_to_bits(x));
  const od_vec result =
      exp_r * OD_NAME(od_two_to)(biased - shift) * OD_NAME(od_two_to)(OD_BIASED_ROUNDER + shift);
  return od_select(x > beyond, od_splat(OD_INFINITY), od_select(x < -beyond, od_splat(0), result));
}

OD_INLINE od_vec od_exp(od_vec x) {
  od_vec biased;
  const od_vec r = OD_NAME(od_reduce_octaves)(x, &biased);
  const od_vec exp_r = od_fma(r, od_fma(r, OD_NAME(od_exp_series)(r), 1), 1);
  if (OD_RARELY_ABOVE(od_abs(x), OD_NEAR_EXP)) return OD_NAME(od_scale_far)(x, exp_r, biased);
  return exp_r * OD_NAME(od_two_to)(biased);
}

OD_INLINE od_vec od_exp2(od_vec x) {
  const od_vec biased = x + OD_BIASED_ROUNDER, f = x - (biased - OD_BIASED_ROUNDER);
  const od_vec power = od_fma(f, OD_NAME(od_exp2_series)(f), 1);
  if (OD_RARELY_ABOVE(od_abs(x), OD_EXPONENT_BIAS - 2))
    return OD_NAME(od_scale_far)(x * OD_LN2, power, biased);
  return power * OD_NAME(od_two_to)(biased);
}

/* exp(r) - 1, from which exp(x) - 1 is 2^n (exp(r) - 1) + (2^n - 1). */
OD_INLINE od_vec OD_NAME(od_growth)(od_vec r) {
  return od_fma(r * r, OD_NAME(od_exp_series)(r), r);
}

/* The same, and 2^n, for a moderate x <= 0 whose exp(x) is to be added to 1. One part of log(2) is
 * then enough, since 2^n shrinks faster than the error of n log(2) grows. */
OD_INLINE od_vec OD_NAME(od_decay)(od_vec x, od_vec *scale) {
  const od_vec biased = od_fma(x, OD_LOG2_E, OD_BIASED_ROUNDER);
  *scale = OD_NAME(od_two_to)(biased);
  return OD_NAME(od_growth)(od_fma(biased - OD_BIASED_ROUNDER, -OD_LN2, x));
}

OD_INLINE od_vec od_expm1(od_vec x) {
  od_vec biased;
  const od_vec growth = OD_NAME(od_growth)(OD_NAME(od_reduce_octaves)(x, &biased));
  const od_vec scale = OD_NAME(od_two_to)(biased);
  const od_vec result = OD_NAME(od_signed_like)(od_fma(scale, growth, scale - 1), x);
  if (!OD_RARELY_ABOVE(od_abs(x), OD_NEAR_EXP)) return result;
  return od_select(od_abs(x) > OD_NEAR_EXP, OD_NAME(od_scale_far)(x, 1 + growth, biased) - 1,
                   result);
}
