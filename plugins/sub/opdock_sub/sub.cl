OD_ELEMENTWISE(a, b) {
#if OD_IS_QUANTIZED
  const float left = (a - params->a_zero.f32) * params->a_ratio.f32;
  const float right = (b - params->b_zero.f32) * params->b_ratio.f32;
  return rint(left - right) + params->out_zero.f32;
#elif OD_IS_FLOAT
  return a - b;
#else
  /* Only unsigned arithmetic is defined to wrap in OpenCL C. */
  const od_unsigned wrapped = od_as_unsigned(a) - od_as_unsigned(b);
  return SATURATE ? sub_sat(a, b) : od_as_type(wrapped);
#endif
}
