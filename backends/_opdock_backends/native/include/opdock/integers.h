/* Arithmetic on vectors of integers. Part of vector.h. Plain +, - and * wrap. */

/* Whether x is known to be the type's highest, or with `flip` as all ones its lowest. */
OD_INLINE bool OD_NAME(od_is_limit)(od_vec x, od_value flip) {
  const int format = (OD_IS_SIGNED ? OD_FORMAT_SIGNED : OD_FORMAT_UNSIGNED) + (int)sizeof flip;
  return OD_NAME(od_is_known)(x) && (od_value)(x[0] ^ flip) == (od_value)od_highest_of(format);
}

OD_INLINE od_vec od_min(od_vec a, od_vec b) {
  if (OD_NAME(od_is_limit)(b, 0)) return a;
#ifdef OD_ISA_MIN
  return (od_vec)OD_ISA_MIN(a, b);
#else
  return od_select(a < b, a, b);
#endif
}

OD_INLINE od_vec od_max(od_vec a, od_vec b) {
  if (OD_NAME(od_is_limit)(b, (od_value)-1)) return a;
#ifdef OD_ISA_MAX
  return (od_vec)OD_ISA_MAX(a, b);
#else
  return od_select(a > b, a, b);
#endif
}

OD_INLINE od_vec od_abs(od_vec x) { return OD_IS_SIGNED ? od_max(x, -x) : x; }

OD_INLINE od_vec od_add_wrap(od_vec a, od_vec b) { return a + b; }
OD_INLINE od_vec od_sub_wrap(od_vec a, od_vec b) { return a - b; }

OD_INLINE od_vec od_mul_wrap(od_vec a, od_vec b) {
#ifdef OD_ISA_MUL
  return (od_vec)OD_ISA_MUL(a, b);
#else
  return a * b;
#endif
}

/* The whole products of the lower halves of 64-bit lanes. */
#ifndef OD_ISA_MUL_HALVES
#define OD_ISA_MUL_HALVES(a, b) (((a) & UINT32_MAX) * ((b) & UINT32_MAX))
#endif

/* The upper half of the product, with both read as unsigned. Wider lanes take the even elements,
 * and then the odd ones. */
OD_INLINE od_vec od_mul_high(od_vec a, od_vec b) {
#ifdef OD_ISA_MUL_HIGH
  return (od_vec)OD_ISA_MUL_HIGH(a, b);
#elif OD_VALUE_BITS <= 16
#if OD_VALUE_BITS == 8
  typedef OD_VECTOR_OF(uint16_t) pairs;
#else
  typedef od_uint32s pairs;
#endif
  enum { BITS = OD_VALUE_BITS, LOW = (1 << BITS) - 1 };
  const pairs x = (pairs)a, y = (pairs)b, odd = (x >> BITS) * (y >> BITS);
  return (od_vec)((x & LOW) * (y & LOW) >> BITS | (odd & (unsigned)LOW << BITS));
#else
  typedef OD_VECTOR_OF(uint64_t) words;
  const words x = (words)a, y = (words)b;
  const words low = (words)OD_ISA_MUL_HALVES(x, y),
              high = (words)OD_ISA_MUL_HALVES(x >> 32, y >> 32);
  if (OD_VALUE_BITS == 32) return (od_vec)(low >> 32 | (high & ~(uint64_t)UINT32_MAX));
  const words one = (words)OD_ISA_MUL_HALVES(x >> 32, y) + (low >> 32);
  const words other = (words)OD_ISA_MUL_HALVES(x, y >> 32) + (one & UINT32_MAX);
  return (od_vec)(high + (one >> 32) + (other >> 32));
#endif
}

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
