/* Correctly rounded float32 quotients and roots. Part of kernel.cl.
 *
 * OpenCL lets a device err by 2.5 ULP in a quotient and 3 in a root. There, a step of Newton's
 * brings its estimate within one place, and an exact residual from fma picks between neighbours.
 * That is done on mantissas, so that nothing overflows or underflows on the way. */

OD_INLINE float od_device_quotient(float a, float b) { return a / b; }
OD_INLINE float od_device_root(float x) { return sqrt(x); }

#ifndef OD_INEXACT_DIVISION
#define od_float_quotient od_device_quotient
#define od_float_root od_device_root
#else
OD_INLINE bool od_is_ordinary(float x) { return x != 0 && isfinite(x); }

/* The bits of (q + a little of the sign of `rest`) * 2^scale, rounded once, for q in [0.5, 2]. */
OD_INLINE uint od_scaled_bits(float q, float rest, int scale) {
  const int exponent = (int)(as_uint(q) >> 23) + scale;
  const uint fraction = as_uint(q) & 0x7fffff;
  if (exponent > 0) return exponent < 255 ? (uint)exponent << 23 | fraction : 0x7f800000;
  const uint digits = ((fraction | 0x800000) << 2) + (rest > 0) - (rest < 0);
  const int shift = min(3 - exponent, 28);
  return (digits + (1u << (shift - 1)) - 1 + (digits >> shift & 1)) >> shift;
}

OD_INLINE float od_float_quotient(float a, float b) {
  const uint sign = (as_uint(a) ^ as_uint(b)) & 0x80000000;
  if (!(od_is_ordinary(a) && od_is_ordinary(b))) {
    if (isnan(a) || isnan(b) || fabs(a) == fabs(b)) return NAN;
    return as_float(sign | (fabs(a) > fabs(b) ? 0x7f800000 : 0));
  }
  int a_scale, b_scale;
  const float n = frexp(fabs(a), &a_scale), d = frexp(fabs(b), &b_scale);
  const float estimate = od_device_quotient(n, d);
  const float q = fma(fma(-estimate, d, n), od_device_quotient(1, d), estimate);
  const float rest = fma(-q, d, n);
  const float next = as_float(as_int(q) + (rest > 0 ? 1 : -1)), next_rest = fma(-next, d, n);
  const bool moves = fabs(next_rest) < fabs(rest);
  return as_float(sign |
                  od_scaled_bits(moves ? next : q, moves ? next_rest : rest, a_scale - b_scale));
}

/* A float is the nearest root if the square lies between its products with its two neighbours. */
OD_INLINE float od_float_root(float x) {
  if (!(x > 0 && isfinite(x))) return x < 0 ? NAN : x;
  int scale;
  float square = frexp(x, &scale);
  square *= scale & 1 ? 2 : 1;
  const float estimate = od_device_root(square);
  const float root =
      fma(fma(-estimate, estimate, square), od_device_quotient(0.5f, estimate), estimate);
  const float below = as_float(as_int(root) - 1), above = as_float(as_int(root) + 1);
  const float nearest = fma(root, above, -square) < 0    ? above
                        : fma(root, below, -square) >= 0 ? below
                                                         : root;
  return as_float(as_int(nearest) + (scale >> 1) * (1 << 23));
}
#endif
