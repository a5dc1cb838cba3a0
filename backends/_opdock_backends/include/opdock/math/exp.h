/* exp(x) = 2^n exp(r), where x = n log(2) + r. Part of math.h. */

/* Up to here 2^n is a normal float. */
#define OD_NEAR_EXP OD_PER_WIDTH(87.0f, 708.0)

/* A number plus this is `biased`: its low bits are the exponent field of 2^n. */
#define OD_BIASED_ROUNDER (OD_ROUNDER + OD_EXPONENT_BIAS)

OD_INLINE od_vec OD_NAME(od_two_to)(od_vec biased) {
  return od_from_bits(od_to_bits(biased) << OD_VALUE_FRACTION_BITS);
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
  const od_vec biased = x * OD_LOG2_E + OD_BIASED_ROUNDER, n = biased - OD_BIASED_ROUNDER;
  const od_vec r = x - n * OD_LN2_HIGH - n * OD_LN2_LOW;
  const od_vec exp_r = 1 + (r + r * r * OD_NAME(od_exp_series)(r));
  if (OD_RARELY(od_abs(x) > OD_NEAR_EXP)) return OD_NAME(od_scale_far)(x, exp_r, biased);
  return exp_r * OD_NAME(od_two_to)(biased);
}
