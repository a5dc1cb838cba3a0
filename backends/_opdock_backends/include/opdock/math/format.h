/* What lets one text serve float32 and float64, and C and OpenCL. Part of math.h. */

#define OD_PER_WIDTH(narrow, wide) OD_PASTE(OD_WIDTH_, OD_VALUE_BITS)(narrow, wide)
#define OD_WIDTH_32(narrow, wide) (narrow)
#define OD_WIDTH_64(narrow, wide) (wide)

#define OD_VALUE_FRACTION_BITS OD_PER_WIDTH(23, 52)
#define OD_EXPONENT_BIAS OD_PER_WIDTH(127, 1023)
#define OD_LEAST_NORMAL OD_PER_WIDTH(0x1p-126f, 0x1p-1022)
#define OD_BITS_OF(value) od_to_bits(od_splat(value))
#define OD_NAN od_from_bits(OD_BITS_OF(OD_INFINITY) | OD_BITS_OF(1.5f))

/* Adding this rounds a small number to a whole one, which the sum's low bits then hold. */
#define OD_ROUNDER OD_PER_WIDTH(0x1.8p23f, 0x1.8p52)

/* A loop holds several copies of what it inlines, so rare cases are called instead. The usual
 * result is computed before the test for them: only then does GCC keep its constants out of the
 * loop. */
#define OD_CALLED static __attribute__((noinline, unused))

#ifdef __OPENCL_VERSION__
#define OD_INFINITY ((od_value)INFINITY)
#define OD_RARELY(mask) od_any(mask)
#else
#define OD_INFINITY ((od_value)__builtin_inff())
#define OD_RARELY(mask) __builtin_expect(od_any(mask), 0)
#endif

/* x, negated where the top bit of `sign` is set. */
OD_INLINE od_vec OD_NAME(od_flip)(od_vec x, od_bits sign) {
  return od_from_bits(od_to_bits(x) ^ (sign & OD_BITS_OF(-0.0f)));
}

/* For a function whose result has its argument's sign: a sum may have lost that of -0. */
OD_INLINE od_vec OD_NAME(od_signed_like)(od_vec result, od_vec x) {
  return od_from_bits(od_to_bits(result) | (od_to_bits(x) & OD_BITS_OF(-0.0f)));
}

/* a if it is the lesser, else b, and so b if either is a NaN. That is one instruction on x86. */
OD_INLINE od_vec OD_NAME(od_if_less)(od_vec a, od_vec b) {
#ifdef OD_ISA_IF_LESS
  return (od_vec)OD_ISA_IF_LESS(a, b);
#else
  return od_select(a < b, a, b);
#endif
}

OD_INLINE od_vec OD_NAME(od_if_greater)(od_vec a, od_vec b) {
#ifdef OD_ISA_IF_GREATER
  return (od_vec)OD_ISA_IF_GREATER(a, b);
#else
  return od_select(a > b, a, b);
#endif
}

/* Holds unless least <= x < end, for positive bounds: one comparison, since the difference wraps.
 * It is a signed one, which is all that x86 has before AVX-512. */
#define OD_IS_OUTSIDE(x, least, end)                                    \
  ((od_ints)(od_to_bits(x) + (OD_BITS_OF(-0.0f) - OD_BITS_OF(least))) > \
   (od_ints)(OD_BITS_OF(end) + (OD_BITS_OF(-0.0f) - OD_BITS_OF(least)) - 1))

/* Holds for all but positive normal floats. */
#define OD_IS_UNUSUAL(x) OD_IS_OUTSIDE(x, OD_LEAST_NORMAL, OD_INFINITY)

/* The two commonest tests. Under AVX-512 od_any would widen a mask register and narrow it again. */
#ifdef OD_ISA_ANY_ABOVE
#define OD_RARELY_ABOVE(x, limit) __builtin_expect(OD_ISA_ANY_ABOVE(x, od_splat(limit)) != 0, 0)
#define OD_RARELY_UNUSUAL(x) __builtin_expect(OD_ISA_ANY_UNUSUAL(x) != 0, 0)
#else
#define OD_RARELY_ABOVE(x, limit) OD_RARELY((x) > (limit))
#define OD_RARELY_UNUSUAL(x) OD_RARELY(OD_IS_UNUSUAL(x))
#endif
