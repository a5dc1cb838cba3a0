/* sinh, cosh and tanh, from the parts of exp. Part of math.h. */

/* sinh or cosh of size = n log(2) + r, by the formula for a sum, which needs no division. */
OD_INLINE od_vec OD_NAME(od_hyperbolic)(od_vec size, bool is_sine) {
  od_vec biased;
  const od_vec r = OD_NAME(od_reduce_octaves)(size, &biased), square = r * r;
  const od_vec odd = od_fma(r * square, OD_NAME(od_sinh_series)(square), r);
  const od_vec even = square * OD_NAME(od_cosh_series)(square); /* cosh(r) - 1 */

  const od_vec rising = OD_NAME(od_two_to)(biased - 1);
  const od_vec falling = od_from_bits(2 * OD_BITS_OF(0.5f) - od_to_bits(rising));
  const od_vec own = is_sine ? rising - falling : rising + falling;
  const od_vec other = is_sine ? rising + falling : rising - falling;
  const od_vec result = own + od_fma(other, odd, own * even);
  if (!OD_RARELY_ABOVE(size, OD_NEAR_EXP)) return result;
  const od_vec far = OD_NAME(od_scale_far)(size, 1 + (odd + even), biased - 1);
  return od_select(size > OD_NEAR_EXP, far, result);
}

OD_INLINE od_vec od_sinh(od_vec x) {
  return OD_NAME(od_flip)(OD_NAME(od_hyperbolic)(od_abs(x), true), od_to_bits(x));
}

OD_INLINE od_vec od_cosh(od_vec x) { return OD_NAME(od_hyperbolic)(od_abs(x), false); }

/* (1 - u) / (1 + u), with u = exp(-2 |x|). From 20 on that is 1, and further out 2^n would wrap. */
OD_INLINE od_vec od_tanh(od_vec x) {
  od_vec scale;
  const od_vec size = OD_NAME(od_if_less)(od_splat(20), od_abs(x));
  const od_vec growth = OD_NAME(od_decay)(-2 * size, &scale);
  const od_vec above = od_fma(-scale, growth, 1 - scale), below = od_fma(scale, growth, 1 + scale);
  return OD_NAME(od_flip)(od_div(above, below), od_to_bits(x));
}
