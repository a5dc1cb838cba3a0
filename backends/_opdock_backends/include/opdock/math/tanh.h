/* tanh(x) is a polynomial near 0, and elsewhere 1 - 2u / (1 + u) with u = exp(-2|x|). There u is
 * small, so a short polynomial does for the division and a rough u suffices. Part of math.h. */

OD_INLINE od_vec od_tanh(od_vec x) {
  const od_vec size = od_abs(x), square = x * x;
  const od_vec near = size + size * square * OD_NAME(od_tanh_series)(square);

  const od_vec exponent = size * (-2 * OD_LOG2_E), biased = exponent + OD_BIASED_ROUNDER;
  const od_vec f = exponent - (biased - OD_BIASED_ROUNDER);
  /* From 20 on the result is 1, and further out 2^n would wrap. */
  const od_vec scale = OD_NAME(od_two_to)(biased);
  const od_vec u =
      od_select(size < 20, scale + scale * f * OD_NAME(od_exp2_series)(f), od_splat(0));
  const od_vec far = 1 + u * OD_NAME(od_quotient_series)(u);

  return OD_NAME(od_flip)(od_select(size > OD_TANH_SPLIT, far, near), od_to_bits(x));
}
