/* sin, cos and tan of |x| = n pi / 2 + r follow from those of r. Part of math.h. */

/* r, what rounding took from it, and n in the low bits of `quadrant`, for sizes up to
 * OD_NEAR_ANGLE. Infinity gives NaN. Unless `finely` is set, `low` is 0. */
OD_INLINE od_vec OD_NAME(od_reduce_near)(od_vec size, od_vec *low, od_bits *quadrant, bool finely) {
  const od_vec rounded = od_fma(size, OD_TWO_OVER_PI, OD_ROUNDER), n = rounded - OD_ROUNDER;
  const od_vec first = od_fma(n, -OD_HALF_PI_1, size); /* exact */
  *quadrant = od_to_bits(rounded);
  *low = od_splat(0);
  if (!finely) return od_fma(n, -OD_HALF_PI_3, od_fma(n, -OD_HALF_PI_2, first));
  const od_vec r = first - n * OD_HALF_PI_2; /* rounded twice, so that first - r is exact */
  *low = od_fma(n, -OD_HALF_PI_3, od_fma(n, -OD_HALF_PI_2, first - r));
  return r;
}

/* The same for the bits of one finite size above OD_NEAR_ANGLE, by Payne and Hanek's method: only
 * those bits of 2 / pi take part whose products are neither whole turns nor negligible. */
OD_INLINE od_value OD_NAME(od_reduce_far)(od_limb bits, od_value *r_low, od_limb *quadrant) {
  const od_limb one = 1, unit = one << OD_VALUE_FRACTION_BITS,
                mantissa = (bits & (unit - 1)) | unit;
  const int start =
      (int)(bits >> OD_VALUE_FRACTION_BITS) - OD_EXPONENT_BIAS - OD_VALUE_FRACTION_BITS + 62;
  const od_limb first = od_two_over_pi_at(start), second = od_two_over_pi_at(start + 64);
  const od_limb third = od_two_over_pi_at(start + 128);

  /* size * 2 / pi, modulo 4, with 2 bits before the point and 126 after it. */
  const od_limb carried = od_product_top(mantissa, third);
  const od_limb low = mantissa * second + carried;
  const od_limb high = mantissa * first + od_product_top(mantissa, second) + (low < carried);
  const od_limb negative = high >> 61 & 1;
  *quadrant = (high >> 62) + negative;

  /* No float is nearer than 2^-62 quadrants to a multiple, so `lead` is never 0. */
  const od_limb lead = od_limb_at(high, low, 2) ^ -negative, rest = low << 2 ^ -negative;
  const int zeros = od_limb_zeros(lead);
  const od_limb fraction = od_limb_at(lead, rest, zeros);
  const od_limb scaled = od_product_top(fraction, OD_QUARTER_PI_LIMB);
  const od_value r = (od_value)scaled, sign = negative ? -0x1p-126f : 0x1p-126f;
  const od_value power = (od_value)(one << (63 - zeros));
  *r_low = (od_value)(long)(scaled - (od_limb)r) * sign * power;
  return r * sign * power;
}

/* Replaces the parts of the lanes that are too large for od_reduce_near. */
OD_INLINE void OD_NAME(od_mend_far)(od_vec size, od_vec *r, od_vec *low, od_bits *quadrant) {
  od_limb n;
#ifdef __OPENCL_VERSION__
  if (size == OD_INFINITY) return;
  *r = OD_NAME(od_reduce_far)(od_to_bits(size), low, &n);
  *quadrant = n;
#else
#pragma GCC unroll 1
  for (int lane = 0; lane < OD_LANES; lane++) {
    if (size[lane] > OD_NEAR_ANGLE && size[lane] < OD_INFINITY) {
      od_value lane_low;
      (*r)[lane] = OD_NAME(od_reduce_far)(od_to_bits(size)[lane], &lane_low, &n);
      (*low)[lane] = lane_low;
      (*quadrant)[lane] = n;
    }
  }
#endif
}

/* By the top bit, which is what x86's blends look at. */
#define OD_IS_ODD(quadrant) ((od_ints)((quadrant) << (OD_VALUE_BITS - 1)) < 0)

/* sin(r + quadrant pi / 2) */
OD_INLINE od_vec OD_NAME(od_sine_in)(od_vec r, od_bits quadrant) {
  const od_vec square = r * r;
  const od_vec sine = od_fma(r * square, OD_NAME(od_sin_series)(square), r);
  const od_vec cosine = od_fma(square, OD_NAME(od_cos_series)(square), 1);
  const od_vec either = od_select(OD_IS_ODD(quadrant), cosine, sine);
  return OD_NAME(od_flip)(either, quadrant << (OD_VALUE_BITS - 2));
}

/* tan(r + low) is a quotient of two polynomials, and in an odd quadrant they change places. */
OD_INLINE od_vec OD_NAME(od_tangent_in)(od_vec r, od_vec low, od_bits quadrant) {
  const od_vec square = r * r;
  const od_vec above = r + od_fma(r * square, OD_NAME(od_tan_above_series)(square), low);
  const od_vec below = od_fma(square, OD_NAME(od_tan_below_series)(square), 1);
  return od_div(od_select(OD_IS_ODD(quadrant), -below, above),
                od_select(OD_IS_ODD(quadrant), above, below));
}

OD_CALLED od_vec OD_NAME(od_sine_any)(od_vec size, unsigned ahead) {
  od_vec low;
  od_bits quadrant;
  od_vec r = OD_NAME(od_reduce_near)(size, &low, &quadrant, false);
  OD_NAME(od_mend_far)(size, &r, &low, &quadrant);
  return OD_NAME(od_sine_in)(r, quadrant + ahead);
}

/* sin(size + ahead pi / 2) */
OD_INLINE od_vec OD_NAME(od_sine)(od_vec size, unsigned ahead) {
  od_vec low;
  od_bits quadrant;
  const od_vec r = OD_NAME(od_reduce_near)(size, &low, &quadrant, false);
  const od_vec usual = OD_NAME(od_sine_in)(r, quadrant + ahead);
  return OD_RARELY_ABOVE(size, OD_NEAR_ANGLE) ? OD_NAME(od_sine_any)(size, ahead) : usual;
}

OD_INLINE od_vec od_sin(od_vec x) {
  return OD_NAME(od_flip)(OD_NAME(od_sine)(od_abs(x), 0), od_to_bits(x));
}

OD_INLINE od_vec od_cos(od_vec x) { return OD_NAME(od_sine)(od_abs(x), 1); }

OD_CALLED od_vec OD_NAME(od_tangent_any)(od_vec size) {
  od_vec low;
  od_bits quadrant;
  od_vec r = OD_NAME(od_reduce_near)(size, &low, &quadrant, true);
  OD_NAME(od_mend_far)(size, &r, &low, &quadrant);
  return OD_NAME(od_tangent_in)(r, low, quadrant);
}

OD_INLINE od_vec od_tan(od_vec x) {
  const od_vec size = od_abs(x);
  od_vec low;
  od_bits quadrant;
  const od_vec r = OD_NAME(od_reduce_near)(size, &low, &quadrant, true);
  od_vec result = OD_NAME(od_tangent_in)(r, low, quadrant);
  if (OD_RARELY_ABOVE(size, OD_NEAR_ANGLE)) result = OD_NAME(od_tangent_any)(size);
  return OD_NAME(od_flip)(result, od_to_bits(x));
}
