/* A 16-bit float may be computed in float32: with more than twice the digits, rounding twice is the
 * same as rounding once. */
OD_ELEMENTWISE(a, b) {
#if OD_IS_QUANTIZED
  const od_vec left = (a - params->a_zero.f32) * params->a_ratio.f32;
  const od_vec right = (b - params->b_zero.f32) * params->b_ratio.f32;
  return od_round_even(left - right) + params->out_zero.f32;
#elif OD_IS_FLOAT
  return a - b;
#elif defined(SATURATE)
  return SATURATE ? od_sub_sat(a, b) : od_sub_wrap(a, b);
#else
  return params->saturate.i64 ? od_sub_sat(a, b) : od_sub_wrap(a, b);
#endif
}
