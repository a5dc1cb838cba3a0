/* The core converts the result by the default rules, so only the options are left to do. */
OD_ELEMENTWISE(x) {
#if OD_IS_QUANTIZED
  x = (x - params->zero.f32) * params->scale.f32;
#endif
#if OD_OUT_IS_BOOL && !defined(__OPENCL_VERSION__)
  return od_truth(x != 0);
#elif OD_IS_BOOL || OD_OUT_IS_BOOL || OD_OUT_IS_FLOAT || OD_OUT_IS_QUANTIZED
  return x;
#elif OD_IS_FLOAT || OD_IS_QUANTIZED
  enum { TRUNC, NEAREST, FLOOR };
  const int rounding = (int)params->rounding.i64;
  return rounding == TRUNC     ? x
         : rounding == NEAREST ? od_round_even(x)
         : rounding == FLOOR   ? od_round_down(x)
                               : od_round_up(x);
#else
  return od_min(od_max(x, od_splat((od_value)params->low.i64)),
                od_splat((od_value)params->high.i64));
#endif
}
