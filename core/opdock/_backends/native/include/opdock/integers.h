/* Arithmetic on vectors of integers. Part of vector.h. Plain +, - and * wrap. */

OD_INLINE od_vec od_min(od_vec a, od_vec b) {
#ifdef OD_ISA_MIN
  return (od_vec)OD_ISA_MIN(a, b);
#else
  return od_select(a < b, a, b);
#endif
}

OD_INLINE od_vec od_max(od_vec a, od_vec b) {
#ifdef OD_ISA_MAX
  return (od_vec)OD_ISA_MAX(a, b);
#else
  return od_select(a > b, a, b);
#endif
}

OD_INLINE od_vec od_abs(od_vec x) { return OD_IS_SIGNED ? od_max(x, -x) : x; }

#if OD_IS_SIGNED
/* A signed sum or difference that overflows does so on the side of its first operand. */
OD_INLINE od_vec OD_NAME(od_bound_beside)(od_vec a) {
  return (od_vec)(a < 0) ^ od_splat(OD_PASTE3(INT, OD_VALUE_BITS, _MAX));
}
#endif

OD_INLINE od_vec od_add_sat(od_vec a, od_vec b) {
#ifdef OD_ISA_ADD_SAT
  return (od_vec)OD_ISA_ADD_SAT(a, b);
#elif OD_IS_SIGNED
  const od_vec sum = a + b;
  return od_select(((a ^ sum) & (b ^ sum)) < 0, OD_NAME(od_bound_beside)(a), sum);
#else
  return a + od_min(b, ~a);
#endif
}

OD_INLINE od_vec od_sub_sat(od_vec a, od_vec b) {
#ifdef OD_ISA_SUB_SAT
  return (od_vec)OD_ISA_SUB_SAT(a, b);
#elif OD_IS_SIGNED
  const od_vec difference = a - b;
  return od_select(((a ^ b) & (a ^ difference)) < 0, OD_NAME(od_bound_beside)(a), difference);
#else
  return a - od_min(a, b);
#endif
}
