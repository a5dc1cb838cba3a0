/* sin and cos of |x| = n pi / 2 + r are the sine or cosine of r, with a sign. Part of math.h. */

/* sin(r + quadrant pi / 2), for |r| up to about pi / 4. */
OD_INLINE od_vec OD_NAME(od_sine_in)(od_vec r, od_bits quadrant) {
  const od_vec square = r * r;
  const od_bits sine = od_to_bits(r + r * square * OD_NAME(od_sin_series)(square));
  const od_bits cosine = od_to_bits(1 + square * OD_NAME(od_cos_series)(square));
  const od_bits either = sine ^ ((sine ^ cosine) & -(quadrant & 1));
  return OD_NAME(od_flip)(od_from_bits(either), quadrant << (OD_VALUE_BITS - 2));
}

/* r, and n in the low bits of `quadrant`, for sizes up to OD_NEAR_ANGLE. Infinity gives NaN. */
OD_INLINE od_vec OD_NAME(od_reduce_near)(od_vec size, od_bits *quadrant) {
  const od_vec rounded = size * OD_TWO_OVER_PI + OD_ROUNDER, n = rounded - OD_ROUNDER;
  *quadrant = od_to_bits(rounded);
  return size - n * OD_HALF_PI_1 - n * OD_HALF_PI_2 - n * OD_HALF_PI_3 - n * OD_HALF_PI_4;
}

/* r and n for the bits of one finite size above OD_NEAR_ANGLE, by Payne and Hanek's method: only
 * those bits of 2 / pi take part whose products are neither whole turns nor negligible. */
OD_INLINE od_value OD_NAME(od_reduce_far)(od_limb bits, od_limb *quadrant) {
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
  const od_value r = (od_value)od_product_top(fraction, OD_QUARTER_PI_LIMB);
  return (negative ? -r : r) * 0x1p-126f * (od_value)(one << (63 - zeros));
}

OD_CALLED od_vec OD_NAME(od_sine_any)(od_vec size, unsigned ahead) {
  od_bits quadrant;
  od_vec r = OD_NAME(od_reduce_near)(size, &quadrant);
  od_limb n;
#ifdef __OPENCL_VERSION__
  if (size > OD_NEAR_ANGLE && size < OD_INFINITY) {
    r = OD_NAME(od_reduce_far)(od_to_bits(size), &n);
    quadrant = n;
  }
#else
#pragma GCC unroll 1
  for (int lane = 0; lane < OD_LANES; lane++) {
    if (size[lane] > OD_NEAR_ANGLE && size[lane] < OD_INFINITY) {
      r[lane] = OD_NAME(od_reduce_far)(od_to_bits(size)[lane], &n);
      quadrant[lane] = n;
    }
  }
#endif
  return OD_NAME(od_sine_in)(r, quadrant + ahead);
}

/* sin(size + ahead pi / 2) */
OD_INLINE od_vec OD_NAME(od_sine)(od_vec size, unsigned ahead) {
  if (OD_RARELY(size > OD_NEAR_ANGLE)) return OD_NAME(od_sine_any)(size, ahead);
  od_bits quadrant;
  const od_vec r = OD_NAME(od_reduce_near)(size, &quadrant);
  return OD_NAME(od_sine_in)(r, quadrant + ahead);
}

OD_INLINE od_vec od_sin(od_vec x) {
  return OD_NAME(od_flip)(OD_NAME(od_sine)(od_abs(x), 0), od_to_bits(x));
}

OD_INLINE od_vec od_cos(od_vec x) { return OD_NAME(od_sine)(od_abs(x), 1); }
