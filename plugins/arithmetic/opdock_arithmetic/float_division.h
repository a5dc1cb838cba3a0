/* Division of floats that rounds down, with the roundings of NumPy's divmod. */

/* Half of a float's digits, as a power of two. */
#undef RADIX
#define RADIX (OD_BITS == 64 ? 1 << 26 : 1 << 12)

OD_INLINE void OD_NAME(invert)(od_value divisor, od_params *params) {
  (void)divisor, (void)params; /* a reciprocal would round differently */
}

/* `x` has no sign of its own. */
OD_INLINE od_vec OD_NAME(signed_as)(od_vec x, od_vec other) {
  return od_from_bits(od_to_bits(x) | (od_to_bits(other) & od_to_bits(od_splat(-0.0f))));
}

/* x modulo d, where 0 <= x < d * RADIX. The quotient has half of the digits, and so has each part
 * of d, so nothing is rounded. Rounded correctly, the quotient is never too low, but may be one
 * too high. */
OD_INLINE od_vec OD_NAME(reduce)(od_vec x, od_vec d) {
  const od_vec upper = od_from_bits(od_to_bits(d) & ~(od_to_bits(od_splat(0)) + (RADIX - 1)));
  const od_vec quotient = od_round_to_zero(od_div(x, d));
  const od_vec rest = x - quotient * upper - quotient * (d - upper);
  return od_select(x < d, x, od_select(rest < 0, rest + d, rest));
}

/* C's fmod, by long division. A library's takes one element at a time, and OpenCL's depends on the
 * driver. Lanes that have no result become NaN first, which ends both loops. */
OD_INLINE od_vec OD_NAME(truncated_remainder)(od_vec a, od_vec b) {
  const od_vec radix = od_splat(RADIX), nan = od_from_bits(~od_to_bits(od_splat(0)));
  const od_vec unit = od_select(od_abs(b) * radix > 0, od_abs(b), nan);
  od_vec x = od_abs(a) + (a - a), d = unit;
  while (od_any(d * radix <= x)) d = od_select(d * radix <= x, d * radix, d);
  for (x = OD_NAME(reduce)(x, d); od_any(d > unit); x = OD_NAME(reduce)(x, d))
    d = od_select(d > unit, d * od_splat(1.0f / RADIX), d);
  return OD_NAME(signed_as)(x, a);
}

OD_INLINE od_vec OD_NAME(floor_remainder)(od_vec a, od_vec b, const od_params *params) {
  (void)params;
  const od_vec rest = OD_NAME(truncated_remainder)(a, b);
  const od_vec moved = od_select((rest < 0) ^ (b < 0), rest + b, rest);
  return od_select(rest == 0, OD_NAME(signed_as)(od_splat(0), b), moved);
}

OD_INLINE od_vec OD_NAME(floor_quotient)(od_vec a, od_vec b, const od_params *params) {
  (void)params;
  const od_vec rest = OD_NAME(truncated_remainder)(a, b), plain = od_div(a, b);
  const od_vec nearly = od_div(a - rest, b) - od_truth((rest != 0) & ((rest < 0) ^ (b < 0)));
  const od_vec below = od_round_down(nearly);
  const od_vec whole = below + od_truth(nearly - below > 0.5f);
  const od_vec zero = OD_NAME(signed_as)(od_splat(0), plain);
  return od_select(b == 0, plain, od_select(nearly == 0, zero, whole));
}
