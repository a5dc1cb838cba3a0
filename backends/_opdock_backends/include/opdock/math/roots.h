/* hypot and cbrt. Part of math.h. */

/* Only the lesser square is rounded by itself, which makes whole results exact. */
OD_INLINE od_vec OD_NAME(od_sum_of_squares)(od_vec a, od_vec b) {
  const od_vec lesser = OD_NAME(od_if_less)(a, b), greater = OD_NAME(od_if_greater)(b, a);
  return od_fma(greater, greater, lesser * lesser);
}

/* Below this a sum of squares may have lost bits to underflow. */
#define OD_LEAST_SQUARES OD_PER_WIDTH(0x1p-100f, 0x1p-960)

OD_CALLED od_vec OD_NAME(od_hypot_any)(od_vec a, od_vec b, od_vec squares) {
  const od_vec step = od_splat(OD_PER_WIDTH(100, 600));
  const od_vec shift = od_select(squares < OD_LEAST_SQUARES, step,
                                 od_select(squares == OD_INFINITY, -step, od_splat(0)));
  const od_vec scale = OD_NAME(od_two_to)(OD_BIASED_ROUNDER + shift);
  const od_vec result = od_sqrt(OD_NAME(od_sum_of_squares)(a * scale, b * scale)) *
                        OD_NAME(od_two_to)(OD_BIASED_ROUNDER - shift);
  return od_select((a == OD_INFINITY) | (b == OD_INFINITY), od_splat(OD_INFINITY), result);
}

OD_INLINE od_vec od_hypot(od_vec a, od_vec b) {
  const od_vec squares = OD_NAME(od_sum_of_squares)(od_abs(a), od_abs(b));
  if (OD_RARELY(OD_IS_OUTSIDE(squares, OD_LEAST_SQUARES, OD_INFINITY)))
    return OD_NAME(od_hypot_any)(od_abs(a), od_abs(b), squares);
  return od_sqrt(squares);
}

/* Of size / 2^shift = 8^q w, for a positive normal size. With an estimate y of 1 / cbrt(w), the
 * root is w y^2 (1 - e)^(-2/3), where e = 1 - w y^3. Since e shows most of what rounding did to
 * w y^2, a root that the type holds comes out exact. */
OD_INLINE od_vec OD_NAME(od_cbrt_normal)(od_vec size, od_vec shift) {
  const od_vec m = OD_NAME(od_mantissa)(size, 1), n = OD_NAME(od_exponent)(size, 1) - shift;
  const od_vec biased = od_fma(n, od_constant(0.33333333), OD_BIASED_ROUNDER);
  const od_vec left = od_fma(biased - OD_BIASED_ROUNDER, -3, n); /* -1, 0 or 1 */
  const od_vec w = m * OD_NAME(od_two_to)(OD_BIASED_ROUNDER + left);
  const od_vec y = OD_NAME(od_inverse_cbrt_series)(m) *
                   od_fma(left, od_fma(left, OD_THIRD_OCTAVE_EVEN, -OD_THIRD_OCTAVE_ODD), 1);
  const od_vec rough = w * (y * y), e = od_fma(-rough, y, 1);
  return od_fma(rough * e, OD_NAME(od_cbrt_series)(e), rough) * OD_NAME(od_two_to)(biased);
}

OD_CALLED od_vec OD_NAME(od_cbrt_any)(od_vec size) {
  const od_vec shift = OD_NAME(od_normalize)(&size);
  return od_select(OD_IS_UNUSUAL(size), size, OD_NAME(od_cbrt_normal)(size, shift));
}

OD_INLINE od_vec od_cbrt(od_vec x) {
  const od_vec size = od_abs(x);
  od_vec root = OD_NAME(od_cbrt_normal)(size, od_splat(0));
  if (OD_RARELY_UNUSUAL(size)) root = OD_NAME(od_cbrt_any)(size);
  return OD_NAME(od_flip)(root, od_to_bits(x));
}
