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

/* A loop holds several copies of what it inlines, so rare cases are called instead. */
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
