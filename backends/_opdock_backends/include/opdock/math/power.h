/* |a|^b = exp(b log|a|). The product reaches 88 in float32 and 709 in float64, and the logarithm's
 * error grows by as much. So both are kept as a high part and a low one. Part of math.h. */

/* log(x / 2^shift) for a positive normal x, as the result + *low.
 *
 * With x = 2^n (1 + f) and s = f / (2 + f), log(1 + f) is 2 s + 2 s^3 / 3 + ..., and |s| < 0.172.
 * The first two terms need two parts each. */
OD_INLINE od_vec OD_NAME(od_fine_log)(od_vec x, od_vec shift, od_vec *low) {
  const od_vec n = OD_NAME(od_exponent)(x, OD_SQRT_HALF) - shift;
  const od_vec m = OD_NAME(od_mantissa)(x, OD_SQRT_HALF), f = m - 1;
  const od_vec inverse = od_div(od_splat(1), m + 1), s = f * inverse, twice = s + s;
  const od_vec s_low = od_fma(-s, f, f - twice) * inverse;

  const od_vec square = s * s, cube = s * square;
  const od_vec cube_low = od_fma(s, od_fma(s, s, -square), od_fma(s, square, -cube));
  const od_vec lead = od_fma(cube, OD_TWO_THIRDS, twice);
  od_vec rest = od_fma(cube, OD_TWO_THIRDS, twice - lead);
  rest = od_fma(cube_low, OD_TWO_THIRDS, rest);
  rest = od_fma(s_low, od_fma(square, od_fma(square, 2, 2), 2), rest);
  rest = od_fma(cube, od_fma(square, OD_NAME(od_atanh_series)(square), OD_TWO_THIRDS_LOW), rest);

  const od_vec high = od_fma(n, OD_LN2_HIGH, lead);
  *low = od_fma(n, OD_LN2_LOW, rest) + (od_fma(n, OD_LN2_HIGH, -high) + lead);
  return high;
}

/* (size / 2^shift)^b for a positive normal size, in the terms of od_scale_far. Returns exp(r). */
OD_INLINE od_vec OD_NAME(od_power_parts)(od_vec size, od_vec shift, od_vec b, od_vec *y,
                                         od_vec *biased) {
  od_vec log_low;
  const od_vec log_high = OD_NAME(od_fine_log)(size, shift, &log_low), y_high = b * log_high;
  const od_vec y_low = od_fma(b, log_low, od_fma(b, log_high, -y_high));
  *y = b * (log_high + log_low);

  /* As od_exp, but finely enough that a power such as 3^2 comes out whole. */
  *biased = od_fma(*y, OD_LOG2_E, OD_BIASED_ROUNDER);
  const od_vec n = *biased - OD_BIASED_ROUNDER;
  const od_vec r_high = od_fma(n, -OD_LN2_HIGH, y_high), r_low = od_fma(n, -OD_LN2_LOW, y_low);
  const od_vec r = r_high + r_low;
  return 1 + (r_high + od_fma(r * r, OD_NAME(od_exp_series)(r), r_low));
}

/* a^b by C's rules, given the parts that hold if |a| is normal. */
OD_CALLED od_vec OD_NAME(od_power_any)(od_vec a, od_vec b, od_vec y, od_vec exp_r, od_vec biased) {
  const od_vec size = od_abs(a), zero = od_splat(0), infinity = od_splat(OD_INFINITY);
  if (OD_RARELY((size < OD_LEAST_NORMAL) & (size != 0))) {
    od_vec normal = size;
    const od_vec shift = OD_NAME(od_normalize)(&normal);
    exp_r = OD_NAME(od_power_parts)(normal, shift, b, &y, &biased);
  }
  od_vec result = exp_r * OD_NAME(od_two_to)(biased);
  if (od_any(od_abs(y) > OD_NEAR_EXP)) result = OD_NAME(od_scale_far)(y, exp_r, biased);

  result = od_select(size == 0, od_select(b < 0, infinity, zero), result);
  result = od_select(size == infinity, od_select(b < 0, zero, infinity), result);
  result = od_select(size == 1, size, result);

  const od_vec whole = od_round_even(b), half_b = b * 0.5f;
  const od_vec negated = OD_NAME(od_flip)(result, od_to_bits(a));
  result = od_select((whole == b) & (od_round_even(half_b) != half_b), negated, result);
  result = od_select((whole != b) & (a < 0) & (size < infinity), OD_NAN, result);

  result = od_select((a != a) | (b != b), OD_NAN, result);
  return od_select((a == 1) | (b == 0), od_splat(1), result);
}

OD_INLINE od_vec od_power(od_vec a, od_vec b) {
  od_vec y, biased;
  const od_vec exp_r = OD_NAME(od_power_parts)(od_abs(a), od_splat(0), b, &y, &biased);
  const od_ints in_range = (od_ints)(od_abs(y) <= OD_NEAR_EXP); /* so not NaN */
  if (OD_RARELY(OD_IS_UNUSUAL(a) | (in_range == 0)))
    return OD_NAME(od_power_any)(a, b, y, exp_r, biased);
  return exp_r * OD_NAME(od_two_to)(biased);
}
