/* An OD_ELEMENTWISE as a function from stored elements to a stored element. It follows the source.
 */

/* As in C, a bool of a type of its own is all ones or zero. */
OD_INLINE od_value OD_NAME(od_value_of)(od_word word, int format) {
  if (format == OD_FORMAT) return od_decode(od_as_type((od_unsigned)word));
  const od_word bits = OD_FORMAT_IS(format, BOOL)
                           ? -(od_word)((uchar)word != 0)
                           : od_convert_element(word, format, OD_VALUE_FORMAT);
#if OD_VALUE_IS_FLOAT && OD_VALUE_BITS == 32
  return od_float_of(bits);
#else
  return od_as_type((od_unsigned)bits);
#endif
}

OD_INLINE od_word OD_NAME(od_step)(od_word a, od_word b, od_word c, od_word d,
                                   const od_params *params) {
  const od_value result = OD_NAME(od_apply)(OD_NAME(od_value_of)(a, OD_INPUT_FORMAT_0),
                                            OD_NAME(od_value_of)(b, OD_INPUT_FORMAT_1),
                                            OD_NAME(od_value_of)(c, OD_INPUT_FORMAT_2),
                                            OD_NAME(od_value_of)(d, OD_INPUT_FORMAT_3), params);
#if !OD_OUT_IS_CONVERTED && !OD_OUT_IS_SCALED
  return od_as_unsigned(od_encode(result));
#else
#if OD_VALUE_IS_FLOAT && OD_VALUE_BITS == 32
  const od_word bits = od_word_of_float(result);
#else
  const od_word bits = od_as_unsigned(result);
#endif
#if OD_OUT_IS_SCALED
  const float real = od_float_of(od_convert_element(bits, OD_VALUE_FORMAT, OD_FLOAT32));
  const float steps = isnan(real) ? 0 : rint(od_float_quotient(real, params->od_out_scale.f32));
  return od_convert_float(steps + params->od_out_zero.f32, OD_OUT_FORMAT);
#else
  return od_convert_element(bits, OD_VALUE_FORMAT, OD_OUT_FORMAT);
#endif
#endif
}
