/* erf(x) = 1 - exp(-y) for x >= 0, where y = -log(1 - erf(x)) is smooth enough for one formula
 * over the whole range: the larger y is, the less its error counts. Part of math.h. */

OD_INLINE od_vec od_erf(od_vec x) {
  const od_vec size = OD_NAME(od_if_less)(od_splat(OD_ERF_END), od_abs(x));
  const od_vec minus_y =
      od_fma(-size, od_fma(size, OD_NAME(od_erf_series)(size), OD_ERF_SLOPE_LESS_1), -size);
  od_vec scale;
  const od_vec growth = OD_NAME(od_decay)(minus_y, &scale);
  return OD_NAME(od_flip)(od_fma(-scale, growth, 1 - scale), od_to_bits(x));
}
