/* Arithmetic on the 64-bit limbs of long numbers, for huge angles. Part of math.h.
 *
 * Nothing here depends on the type, so a program has one copy. */
#ifndef OPDOCK_MATH_LIMBS_H
#define OPDOCK_MATH_LIMBS_H

#ifdef __OPENCL_VERSION__
typedef ulong od_limb;
#define OD_LIMB_TABLE static constant od_limb
OD_INLINE int od_limb_zeros(od_limb limb) { return (int)clz(limb); }
#else
typedef uint64_t od_limb;
#define OD_LIMB_TABLE static const od_limb
OD_INLINE int od_limb_zeros(od_limb limb) { return __builtin_clzll(limb); }
#endif

OD_INLINE od_limb od_product_top(od_limb a, od_limb b) {
#ifdef __OPENCL_VERSION__
  return mul_hi(a, b);
#else
  return (od_limb)((unsigned __int128)a * b >> 64);
#endif
}

/* The limb that starts `shift` bits into `high`, where `low` follows it. Two shifts would be
 * compiled to a funnel shift, which Oclgrind lacks. */
OD_INLINE od_limb od_limb_at(od_limb high, od_limb low, int shift) {
  return high << shift | od_product_top(low, (od_limb)1 << shift);
}

OD_LIMB_TABLE od_two_over_pi[] = {OD_TWO_OVER_PI_LIMBS};

OD_INLINE od_limb od_two_over_pi_at(int bit) {
  return od_limb_at(od_two_over_pi[bit / 64], od_two_over_pi[bit / 64 + 1], bit % 64);
}

#endif
