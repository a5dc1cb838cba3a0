/* How elements are stored, and one element's conversion by the default rules of a cast.
 *
 * For C and OpenCL alike. A format is always a constant, so the compiler keeps only its own case.
 * An element travels as its bits in an od_word. */

enum {
  OD_FORMAT_BOOL = 0x10,
  OD_FORMAT_SIGNED = 0x20,
  OD_FORMAT_UNSIGNED = 0x30,
  OD_FORMAT_FLOAT = 0x40,
  OD_FORMAT_BFLOAT = 0x50,
};
/* A format is one of those plus its size in bytes. */
#define OD_SIZE_OF(format) ((format) & 0xf)
#define OD_FORMAT_IS(format, kind) (((format) & 0xf0) == OD_FORMAT_##kind)
#define OD_IS_REAL(format) ((format) >= OD_FORMAT_FLOAT)
#define OD_FLOAT32 (OD_FORMAT_FLOAT + 4)
#define OD_FLOAT64 (OD_FORMAT_FLOAT + 8)

#ifdef __OPENCL_VERSION__
typedef ulong od_word;
typedef long od_signed_word;
#define OD_LEADING_ZEROS(word) (int)clz(word)
OD_INLINE float od_float_of(od_word bits) { return as_float((uint)bits); }
OD_INLINE od_word od_word_of_float(float value) { return as_uint(value); }
#if defined(cl_khr_fp64) && !defined(OD_WITHOUT_DOUBLE)
#define OD_HAS_DOUBLE
OD_INLINE double od_double_of(od_word bits) { return as_double(bits); }
OD_INLINE od_word od_word_of_double(double value) { return as_ulong(value); }
#endif
#else
typedef uint64_t od_word;
typedef int64_t od_signed_word;
#define OD_LEADING_ZEROS(word) __builtin_clzll(word)
#define OD_HAS_DOUBLE
#define OD_PUN(from_type, to_type, value) \
  ((union {                               \
    from_type from;                       \
    to_type to;                           \
  }){.from = value})                      \
      .to
OD_INLINE float od_float_of(od_word bits) { return OD_PUN(uint32_t, float, (uint32_t)bits); }
OD_INLINE od_word od_word_of_float(float value) { return OD_PUN(float, uint32_t, value); }
OD_INLINE double od_double_of(od_word bits) { return OD_PUN(od_word, double, bits); }
OD_INLINE od_word od_word_of_double(double value) { return OD_PUN(double, od_word, value); }
#endif

#if defined(__OPENCL_VERSION__) && !defined(POCL_DEVICE_ADDRESS_BITS)
/* These two need no cl_khr_fp16. The storage is a character array, which any type may alias. */
OD_INLINE float od_from_half(unsigned short stored) {
  const uchar bytes[2] __attribute__((aligned(2))) = {stored & 0xff, stored >> 8};
  return vload_half(0, (const half *)bytes);
}

OD_INLINE unsigned short od_to_half(float value) {
  uchar bytes[2] __attribute__((aligned(2)));
  vstore_half_rte(value, 0, (half *)bytes);
  return bytes[0] | bytes[1] << 8;
}
#else
/* Also for PoCL: in a kernel with barriers, version 3.0 loses a private variable whose address goes
 * to vload_half or vstore_half. */
OD_INLINE float od_from_half(unsigned short stored) {
  const unsigned size = stored & 0x7fffu, rebias = size >= 0x7c00 ? 224 : 112;
  const unsigned denormal = (unsigned)od_word_of_float((float)(int)size * 0x1p-24f);
  const unsigned bits = size < 0x400 ? denormal : (size << 13) + (rebias << 23);
  return od_float_of(bits | (stored & 0x8000u) << 16);
}

OD_INLINE unsigned short od_to_half(float value) {
  const unsigned all = (unsigned)od_word_of_float(value), size = all & 0x7fffffff;
  const unsigned denormal = (unsigned)od_word_of_float(od_float_of(size) + 0.5f) - 0x3f000000;
  const unsigned normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
  const unsigned finite = size < 113 << 23 ? denormal : normal < 0x7c00 ? normal : 0x7c00;
  return (unsigned short)((size > 0x7f800000 ? 0x7e00 : finite) | (all >> 16 & 0x8000));
}
#endif

OD_INLINE float od_from_bfloat(unsigned short stored) {
  return od_float_of((unsigned)stored << 16);
}

/* Rounding would carry a NaN's payload into its sign, or leave an infinity. */
OD_INLINE unsigned short od_to_bfloat(float value) {
  const unsigned bits = (unsigned)od_word_of_float(value);
  return (unsigned short)((value != value ? 0x7fc00000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* Clears the low bits, and sets the next if any was set. If two more bits stay than a later
 * rounding keeps, that gives what it would have given at once. */
OD_INLINE od_word od_round_to_odd(od_word word, int low_bits) {
  const od_word low = ((od_word)1 << low_bits) - 1;
  return (word | ((word & low) + low)) & ~low;
}

OD_INLINE od_word od_highest_of(int format) {
  return ~(od_word)0 >> (64 - 8 * OD_SIZE_OF(format) + OD_FORMAT_IS(format, SIGNED));
}

/* A float to the integer format `to`: toward zero, saturated, and with NaN as 0. */
#define OD_SATURATE(real, x, to)                                                  \
  (x != x                                            ? 0                          \
   : x >= (real)(od_highest_of(to) / 2 + 1) * 2      ? od_highest_of(to)          \
   : x <= 0 && OD_FORMAT_IS(to, UNSIGNED)            ? 0                          \
   : x <= -(real)(od_highest_of(to) / 2 + 1) * 2     ? ~od_highest_of(to)         \
   : od_highest_of(to) <= 0x7fffffff                 ? (od_word)(int)x            \
   : OD_FORMAT_IS(to, SIGNED) || OD_SIZE_OF(to) == 4 ? (od_word)(od_signed_word)x \
                                                     : (od_word)x)

OD_INLINE od_word od_convert_float(float x, int to) {
  if (OD_FORMAT_IS(to, BOOL)) return (unsigned)od_word_of_float(x) << 1 != 0;
#ifdef __NV_CL_C_VERSION /* where each is one instruction, which also gives 0 for a NaN */
  if (to == OD_FORMAT_UNSIGNED + 1) return convert_uchar_sat(x);
  if (to == OD_FORMAT_SIGNED + 1) return convert_char_sat(x);
  if (to == OD_FORMAT_UNSIGNED + 2) return convert_ushort_sat(x);
  if (to == OD_FORMAT_SIGNED + 2) return convert_short_sat(x);
  if (to == OD_FORMAT_SIGNED + 4) return convert_int_sat(x);
#endif
  if (!OD_IS_REAL(to)) return OD_SATURATE(float, x, to);
  if (OD_FORMAT_IS(to, BFLOAT)) return od_to_bfloat(x);
#ifdef OD_HAS_DOUBLE
  if (to == OD_FLOAT64) return od_word_of_double(x);
#endif
  return to == OD_FLOAT32 ? od_word_of_float(x) : od_to_half(x);
}

OD_INLINE od_word od_convert_integer(od_word bits, int from, int to) {
  const int size = OD_SIZE_OF(from);
  const bool is_signed = OD_FORMAT_IS(from, SIGNED);
  const od_signed_word whole = OD_FORMAT_IS(from, BOOL) ? (unsigned char)bits != 0
                               : size == 1 ? (is_signed ? (signed char)bits : (unsigned char)bits)
                               : size == 2 ? (is_signed ? (short)bits : (unsigned short)bits)
                               : size == 8 ? (od_signed_word)bits
                               : is_signed ? (od_signed_word)(int)bits
                                           : (od_signed_word)(unsigned)bits;
  if (!OD_IS_REAL(to)) return OD_FORMAT_IS(to, BOOL) ? whole != 0 : (od_word)whole;
#define OD_AS_REAL(real)                          \
  (size + !is_signed <= 4 ? (real)(int)whole      \
   : size == 4            ? (real)(unsigned)whole \
   : is_signed            ? (real)whole           \
                          : (real)bits)
#ifdef OD_HAS_DOUBLE
  if (to == OD_FLOAT64) return od_word_of_double(OD_AS_REAL(double));
#endif
  /* On the way to float16, what float32 rounds is infinite anyway. */
  if (size <= 2 || !OD_FORMAT_IS(to, BFLOAT)) return od_convert_float(OD_AS_REAL(float), to);
  const bool negative = is_signed && whole < 0;
  const od_word magnitude = negative ? -(od_word)whole : (od_word)whole;
  const float odd = (float)od_round_to_odd(magnitude, 40 - OD_LEADING_ZEROS(magnitude | 1 << 23));
  return od_to_bfloat(negative ? -odd : odd);
}

/* Bits above an element's own mean nothing, in `bits` or in the result. */
OD_INLINE od_word od_convert_element(od_word bits, int from, int to) {
  if (!OD_IS_REAL(from)) return od_convert_integer(bits, from, to);
  if (from == to) return bits;
#ifdef OD_HAS_DOUBLE
  if (from == OD_FLOAT64) {
    const double x = od_double_of(bits);
    if (!OD_IS_REAL(to)) return OD_FORMAT_IS(to, BOOL) ? x != 0 : OD_SATURATE(double, x, to);
    /* Thirteen bits suffice for a 16-bit float, and fit where float32 is denormal. */
    return od_convert_float((float)od_double_of(od_round_to_odd(bits, to == OD_FLOAT32 ? 0 : 40)),
                            to);
  }
#endif
  const float x = from == OD_FLOAT32           ? od_float_of(bits)
                  : OD_FORMAT_IS(from, BFLOAT) ? od_from_bfloat((unsigned short)bits)
                                               : od_from_half((unsigned short)bits);
  return od_convert_float(x, to);
}
