/* Arithmetic on vectors of floats. Part of vector.h. */

OD_INLINE od_vec od_abs(od_vec x) { return (od_vec)((od_mask)x & ~(od_mask)od_splat(-0.0f)); }

/* Beside a number that is no NaN, the instruction alone will do, unless zeros may tie wrongly. */
#ifdef OD_ISA_IF_LESS
OD_INLINE bool OD_NAME(od_is_bound)(od_vec x) {
  return OD_NAME(od_is_known)(x) && x[0] == x[0] && (x[0] != 0 || !((od_mask)x)[0]);
}

OD_INLINE od_vec OD_NAME(od_at_least)(od_vec x, od_vec bound) {
  if (bound[0] == 0) return (od_vec)((od_mask)x & ~(od_mask)(x <= 0));
  return (od_vec)OD_ISA_IF_GREATER(bound, x);
}
#endif

/* NaN wins and -0 < +0. Unordered or equal lanes are OR-ed, which keeps a NaN and a sign. */
OD_INLINE od_vec od_min(od_vec a, od_vec b) {
#ifdef OD_ISA_IF_LESS
  if (OD_NAME(od_is_bound)(b)) return (od_vec)OD_ISA_IF_LESS(b, a);
  if (OD_NAME(od_is_bound)(a)) return (od_vec)OD_ISA_IF_LESS(a, b);
#endif
#ifdef OD_ISA_MIN
  return (od_vec)OD_ISA_MIN(a, b);
#else
  return od_select(a < b, a, od_select(b < a, b, (od_vec)((od_mask)a | (od_mask)b)));
#endif
}

OD_INLINE od_vec od_max(od_vec a, od_vec b) {
#ifdef OD_ISA_IF_LESS
  if (OD_NAME(od_is_bound)(b)) return OD_NAME(od_at_least)(a, b);
  if (OD_NAME(od_is_bound)(a)) return OD_NAME(od_at_least)(b, a);
#endif
#ifdef OD_ISA_MAX
  return (od_vec)OD_ISA_MAX(a, b);
#else
  return -od_min(-a, -b);
#endif
}

OD_INLINE od_vec od_div(od_vec a, od_vec b) { return a / b; }

OD_INLINE od_vec od_sqrt(od_vec x) {
#ifdef OD_ISA_SQRT
  return (od_vec)OD_ISA_SQRT(x);
#else
  for (int lane = 0; lane < OD_LANES; lane++)
    x[lane] = (od_value)(OD_VALUE_BITS == 64 ? __builtin_sqrt(x[lane]) : __builtin_sqrtf(x[lane]));
  return x;
#endif
}

#if !defined(OD_ISA_FMA) && defined(__x86_64__)
#include "fma.h"
#endif

OD_INLINE od_value OD_NAME(od_fused_value)(od_vec a, od_vec b, od_vec c) {
  return (od_value)(OD_VALUE_BITS == 64 ? __builtin_fma(a[0], b[0], c[0])
                                        : __builtin_fmaf(a[0], b[0], c[0]));
}

/* Native float16 rounds to float32 first, as it does on the other levels. */
OD_INLINE od_vec OD_NAME(od_fused)(od_vec a, od_vec b, od_vec c) {
#ifdef OD_ISA_FMA
  return (od_vec)OD_ISA_FMA(a, b, c);
#elif defined(__x86_64__)
  return OD_PASTE(od_emulated_fma_, OD_VALUE_BITS)(a, b, c);
#else
  for (int lane = 0; lane < OD_LANES; lane++)
    c[lane] = OD_NAME(od_fused_value)(od_splat(a[lane]), od_splat(b[lane]), od_splat(c[lane]));
  return c;
#endif
}

OD_INLINE od_vec od_round_even(od_vec x) {
#ifdef OD_ISA_ROUND_EVEN
  return (od_vec)OD_ISA_ROUND_EVEN(x);
#else
  /* From here up every float is whole, so adding this rounds the fraction away. */
  const od_vec whole = od_splat(OD_VALUE_BITS == 64 ? 0x1p52 : 0x1p23);
  const od_vec magnitude = od_abs(x);
  const od_mask sign = (od_mask)x ^ (od_mask)magnitude;
  return od_select(magnitude < whole, (od_vec)((od_mask)(magnitude + whole - whole) | sign), x);
#endif
}

OD_INLINE od_vec od_round_down(od_vec x) {
#ifdef OD_ISA_ROUND_DOWN
  return (od_vec)OD_ISA_ROUND_DOWN(x);
#else
  const od_vec nearest = od_round_even(x);
  return nearest - od_select(nearest > x, od_splat(1), od_splat(0));
#endif
}

OD_INLINE od_vec od_round_up(od_vec x) {
#ifdef OD_ISA_ROUND_UP
  return (od_vec)OD_ISA_ROUND_UP(x);
#else
  return -od_round_down(-x);
#endif
}

OD_INLINE od_vec od_round_to_zero(od_vec x) {
#ifdef OD_ISA_ROUND_TO_ZERO
  return (od_vec)OD_ISA_ROUND_TO_ZERO(x);
#else
  const od_vec magnitude = od_abs(x);
  return (od_vec)((od_mask)od_round_down(magnitude) | ((od_mask)x ^ (od_mask)magnitude));
#endif
}
