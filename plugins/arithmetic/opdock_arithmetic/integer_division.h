/* Division of integers that rounds down, and gives 0 for a divisor of 0. */

#ifdef __OPENCL_VERSION__
OD_INLINE od_bits OD_NAME(unsigned_quotient)(od_bits n, od_bits d, const od_params *params) {
  return n / (d ? d : 1);
}
#else
/* Division by one divisor is a multiplication and two shifts (Granlund and Montgomery, 1994). The
 * multiplier is never 0, so it also says that the row has been prepared. */
OD_INLINE void OD_NAME(invert)(od_value divisor, od_params *params) {
  const uint64_t d = od_to_bits(od_abs(od_splat(divisor ? divisor : 1)))[0];
  const int bits = d > 1 ? 64 - __builtin_clzll(d - 1) : 0;
  const unsigned __int128 excess = ((unsigned __int128)1 << bits) - d;
  params->multiplier.i64 = (int64_t)((excess << OD_BITS) / d + 1);
  params->first_shift.i64 = bits > 0;
  params->last_shift.i64 = bits - (bits > 0);
}

/* x86 cannot shift bytes, and a compiler would unpack them. */
OD_INLINE od_bits OD_NAME(shift_down)(od_bits x, int64_t count) {
#if OD_BITS == 8
  return (od_bits)((od_int16s)x >> (int16_t)count) & (uint8_t)(0xff >> count);
#else
  return x >> (uint8_t)count;
#endif
}

OD_INLINE od_bits OD_NAME(unsigned_quotient)(od_bits n, od_bits d, const od_params *params) {
  if (params->multiplier.i64) {
    const od_vec multiplier = od_splat((od_value)params->multiplier.i64);
    const od_bits high = od_to_bits(od_mul_high(od_from_bits(n), multiplier));
    const od_bits sum = high + OD_NAME(shift_down)(n - high, params->first_shift.i64);
    return OD_NAME(shift_down)(sum, params->last_shift.i64);
  }
  /* No vector unit divides integers. Floats with more digits than n never round a quotient up to
   * the next whole number, and the compiler turns this loop into their instructions. */
  d -= (od_bits)(d == 0);
  __typeof__(n[0]) quotients[OD_LANES], divisors[OD_LANES];
  memcpy(quotients, &n, sizeof n);
  memcpy(divisors, &d, sizeof d);
#pragma GCC unroll 1
  for (int lane = 0; lane < OD_LANES; lane++)
#if OD_BITS <= 16
    quotients[lane] = (int32_t)((float)quotients[lane] / divisors[lane]);
#elif OD_BITS == 32
    quotients[lane] = (uint32_t)((double)quotients[lane] / divisors[lane]);
#else
    quotients[lane] /= divisors[lane];
#endif
  memcpy(&n, quotients, sizeof n);
  return n;
}
#endif

/* Where the true quotient is negative, the result is ~((|a| - 1) / |b|). Read as unsigned, even the
 * lowest integer has a magnitude. */
OD_INLINE od_vec OD_NAME(floor_quotient)(od_vec a, od_vec b, const od_params *params) {
#if OD_IS_SIGNED
  const od_vec negative = od_select(((a ^ b) < 0) & (a != 0), od_splat(-1), od_splat(0));
#else
  const od_vec negative = od_splat(0);
#endif
  const od_bits n = od_to_bits(od_add_wrap(od_abs(a), negative));
  const od_vec whole = od_from_bits(OD_NAME(unsigned_quotient)(n, od_to_bits(od_abs(b)), params));
  return od_select(b == 0, od_splat(0), whole ^ negative);
}

OD_INLINE od_vec OD_NAME(floor_remainder)(od_vec a, od_vec b, const od_params *params) {
  const od_vec multiple = od_mul_wrap(OD_NAME(floor_quotient)(a, b, params), b);
  return od_select(b == 0, od_splat(0), od_sub_wrap(a, multiple));
}
