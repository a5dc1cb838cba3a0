/* |a|^b = exp(b log|a|). The product reaches 88 in float32 and 709 in float64, and the logarithm's
 * error grows by as much. So both are kept as a high part and a low one, and the high parts are so
 * short that their products are exact. Part of math.h. */

#define OD_HALF_PRECISION OD_PER_WIDTH(12, 26)

/* The first `count` significant bits of x. */
OD_INLINE od_vec OD_NAME(od_leading)(od_vec x, int count) {
  const int dropped = OD_VALUE_FRACTION_BITS + 1 - count;
  return od_from_bits(od_to_bits(x) &
                      -(OD_BITS_OF(OD_LEAST_NORMAL) >> OD_VALUE_FRACTION_BITS << dropped));
}

/* log(x / 2^shift) for a positive normal x: rounded, and more finely as *high + *low.
 *
 * With x = 2^n m, and c the nearer to m of 1 and sqrt(2), log(m / c) is 2 atanh(s / 2) for
 * s = 2 (m - c) / (m + c). That is s + s^3 / 12 + ..., with |s| < 0.174. */
OD_INLINE od_vec OD_NAME(od_fine_log)(od_vec x, od_vec shift, od_vec *high, od_vec *low) {
  const od_value least = OD_POWER_SPLIT * OD_SQRT2 / 2;
  const od_vec m = OD_NAME(od_mantissa)(x, least);
  const od_vec half_step = od_select(m > OD_POWER_SPLIT, od_splat(0.5f), od_splat(0));
  const od_vec c = od_select(m > OD_POWER_SPLIT, od_splat(OD_SQRT2), od_splat(1));
  const od_vec n = OD_NAME(od_exponent)(x, least) - shift + half_step;

  const od_vec above = 2 * (m - c), below = m + c;
#if OD_VALUE_BITS == 32
  /* Not every OpenCL device divides float32 correctly: an estimate, and one step of Newton's. */
  const od_vec estimate = OD_NAME(od_reciprocal_series)(below);
  const od_vec inverse = estimate * (2 - below * estimate);
  const od_vec s_high = OD_NAME(od_leading)(above * estimate, OD_HALF_PRECISION);
#else
  const od_vec inverse = 1 / below;
  const od_vec s_high = OD_NAME(od_leading)(above * inverse, 17); /* its cube is exact */
#endif
  const od_vec below_high = OD_NAME(od_leading)(below, OD_HALF_PRECISION);
  const od_vec below_low = m - (below_high - c);
  const od_vec s_low = (above - s_high * below_high - s_high * below_low) * inverse;
  const od_vec s = s_high + s_low, square = s * s;

  const od_vec octaves = n * OD_LN2_HIGH;
  od_vec rest = n * OD_LN2_LOW + half_step * (2 * OD_SQRT2_LOG_ERROR) + s_low;
#if OD_VALUE_BITS == 32
  rest += s * square * OD_NAME(od_atanh_series)(square);
  const od_vec rounded = octaves + s_high + rest;
  *high = OD_NAME(od_leading)(rounded, OD_HALF_PRECISION);
  *low = octaves - *high + s_high + rest;
#else
  /* Here s^3 / 12 needs two parts as well. */
  const od_vec cube = s_high * s_high * s_high;
  const od_vec twelfth = OD_NAME(od_leading)(cube * (1.0 / 12), OD_HALF_PRECISION);
  rest += (cube - 12 * twelfth + s_low * (3 * s_high * s + s_low * s_low)) * (1.0 / 12);
  rest += s * square * square * OD_NAME(od_atanh_series)(square);
  const od_vec rounded = octaves + s_high + twelfth + rest;
  *high = OD_NAME(od_leading)(rounded, OD_HALF_PRECISION);
  *low = octaves - *high + s_high + twelfth + rest;
#endif
  return rounded;
}

/* (size / 2^shift)^b for a positive normal size, in the terms of od_scale_far. Returns exp(r). */
OD_INLINE od_vec OD_NAME(od_power_parts)(od_vec size, od_vec shift, od_vec b, od_vec *y,
                                         od_vec *biased) {
  od_vec log_high, log_low;
  *y = b * OD_NAME(od_fine_log)(size, shift, &log_high, &log_low);
  const od_vec b_high = OD_NAME(od_leading)(b, OD_HALF_PRECISION);
  const od_vec y_high = b_high * log_high, y_low = (b - b_high) * log_high + b * log_low;

  /* As od_exp, but finely enough that a power such as 3^2 comes out whole. */
  *biased = *y * OD_LOG2_E + OD_BIASED_ROUNDER;
  const od_vec n = *biased - OD_BIASED_ROUNDER;
  const od_vec r_high = y_high - n * OD_LN2_HIGH, r_low = y_low - n * OD_LN2_LOW;
  const od_vec r = r_high + r_low;
  return 1 + (r_high + (r_low + r * r * OD_NAME(od_fine_exp_series)(r)));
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

/* Inlining keeps the constants in registers. Other types would pay for it in compile time. */
#if defined(__OPENCL_VERSION__) || (OD_BITS == 32 && OD_VECTOR_BYTES > 16)
OD_INLINE
#else
OD_CALLED
#endif
od_vec od_power(od_vec a, od_vec b) {
  od_vec y, biased;
  const od_vec exp_r = OD_NAME(od_power_parts)(od_abs(a), od_splat(0), b, &y, &biased);
  const od_ints in_range = (od_ints)(od_abs(y) <= OD_NEAR_EXP); /* so not NaN */
  if (OD_RARELY(OD_IS_UNUSUAL(a) | (in_range == 0)))
    return OD_NAME(od_power_any)(a, b, y, exp_r, biased);
  return exp_r * OD_NAME(od_two_to)(biased);
}
