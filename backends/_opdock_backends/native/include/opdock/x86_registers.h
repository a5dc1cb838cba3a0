/* SSE4, AVX2 and AVX-512 instructions on whole registers. Part of registers.h. */

#if OD_VECTOR_BYTES == 16
#include <smmintrin.h>
#define OD_X86(name) OD_PASTE(_mm_, name)
typedef __m128i od_x86_integers;
typedef __m128 od_x86_floats;
#elif OD_VECTOR_BYTES == 32
#include <immintrin.h>
#define OD_X86(name) OD_PASTE(_mm256_, name)
typedef __m256i od_x86_integers;
typedef __m256 od_x86_floats;
#else
#include <immintrin.h>
#define OD_X86(name) OD_PASTE(_mm512_, name)
typedef __m512i od_x86_integers;
typedef __m512 od_x86_floats;
#endif

/* Loads a part of a register, as the widening instructions take it. */
OD_INLINE __m128i od_x86_load_low(const void *from, int bytes) {
  int word = 0;
  if (bytes == 16) return _mm_loadu_si128((const __m128i *)from);
  if (bytes == 8) return _mm_loadl_epi64((const __m128i *)from);
  memcpy(&word, from, (size_t)bytes);
  return _mm_cvtsi32_si128(word);
}
#define OD_X86_LOAD_8(from) od_x86_load_low(from, OD_VECTOR_BYTES / 8)
#define OD_X86_LOAD_4(from) od_x86_load_low(from, OD_VECTOR_BYTES / 4)
#if OD_VECTOR_BYTES == 64
#define OD_X86_LOAD_2(from) _mm256_loadu_si256((const __m256i *)(from))
#else
#define OD_X86_LOAD_2(from) od_x86_load_low(from, OD_VECTOR_BYTES / 2)
#endif

OD_INLINE od_bytes od_x86_extend(const void *from, int size, int to_size, bool is_signed) {
#define OD_X86_EXTEND(bits, to_bits, times)                                                    \
  if (size * 8 == bits && to_size * 8 == to_bits)                                              \
  return (od_bytes)(is_signed ? OD_X86(cvtepi##bits##_epi##to_bits)(OD_X86_LOAD_##times(from)) \
                              : OD_X86(cvtepu##bits##_epi##to_bits)(OD_X86_LOAD_##times(from)))
  OD_X86_EXTEND(8, 16, 2);
  OD_X86_EXTEND(8, 32, 4);
  OD_X86_EXTEND(8, 64, 8);
  OD_X86_EXTEND(16, 32, 2);
  OD_X86_EXTEND(16, 64, 4);
  OD_X86_EXTEND(32, 64, 2);
  __builtin_unreachable();
}
#define OD_ISA_EXTEND od_x86_extend

/* The packing instructions work within 16-byte lanes; these put the pieces back in order. */
OD_INLINE od_x86_integers od_x86_order_pairs(od_x86_integers x) {
#if OD_VECTOR_BYTES == 16
  return x;
#elif OD_VECTOR_BYTES == 32
  return _mm256_permute4x64_epi64(x, _MM_SHUFFLE(3, 1, 2, 0));
#else
  return _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), x);
#endif
}

OD_INLINE od_x86_integers od_x86_order_quads(od_x86_integers x) {
#if OD_VECTOR_BYTES == 16
  return x;
#elif OD_VECTOR_BYTES == 32
  return _mm256_permutevar8x32_epi32(x, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
#else
  return _mm512_permutexvar_epi32(
      _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15), x);
#endif
}

/* Two vectors of floats as saturated int16. Only the top needs a clamp: what is too low, or NaN,
 * converts to INT32_MIN, and packing saturates that. */
OD_INLINE od_x86_integers od_x86_to_int16(od_x86_floats first, od_x86_floats second) {
  const od_x86_floats top = OD_X86(set1_ps)(INT16_MAX);
  return OD_X86(packs_epi32)(OD_X86(cvtps_epi32)(OD_X86(min_ps)(top, first)),
                             OD_X86(cvtps_epi32)(OD_X86(min_ps)(top, second)));
}

OD_INLINE od_bytes od_x86_halve(od_bytes a, od_bytes b, int size, od_range range) {
  const int low = range != OD_MAY_WRAP || size == 8 ? -1 : size == 4 ? 0xffff : 0x00ff00ff;
  const od_x86_integers x = (od_x86_integers)((od_int32s)a & low),
                        y = (od_x86_integers)((od_int32s)b & low);
  const bool is_signed = range == OD_FITS_SIGNED;
  return (od_bytes)od_x86_order_pairs(
      size == 8   ? (od_x86_integers)OD_X86(shuffle_ps)((od_x86_floats)x, (od_x86_floats)y,
                                                        _MM_SHUFFLE(2, 0, 2, 0))
      : size == 4 ? (is_signed ? OD_X86(packs_epi32)(x, y) : OD_X86(packus_epi32)(x, y))
                  : (is_signed ? OD_X86(packs_epi16)(x, y) : OD_X86(packus_epi16)(x, y)));
}
#define OD_ISA_HALVE od_x86_halve

/* Four registers of 32-bit integers as one of bytes, which needs ordering only once. */
OD_INLINE od_bytes od_x86_quarter(const od_bytes *x, od_range range) {
  const int low = range == OD_MAY_WRAP ? 0xff : -1;
#define OD_X86_PAIR(first)                                          \
  OD_X86(packs_epi32)((od_x86_integers)((od_int32s)x[first] & low), \
                      (od_x86_integers)((od_int32s)x[first + 1] & low))
  return (od_bytes)od_x86_order_quads(range == OD_FITS_SIGNED
                                          ? OD_X86(packs_epi16)(OD_X86_PAIR(0), OD_X86_PAIR(2))
                                          : OD_X86(packus_epi16)(OD_X86_PAIR(0), OD_X86_PAIR(2)));
}
#define OD_ISA_QUARTER od_x86_quarter

/* Given a NaN, these instructions return their second operand. */
#define OD_ISA_CLAMP(x, low, high) OD_X86(min_ps)(OD_X86(max_ps)(x, low), high)

/* For unsigned packing, which turns what is negative into 0. A NaN converts to INT32_MIN. */
#define OD_ISA_FOR_PACKING(x, high) \
  (od_bytes) OD_X86(cvttps_epi32)(OD_X86(min_ps)(OD_X86(set1_ps)(high), x))

#if OD_VECTOR_BYTES > 16
#define OD_X86_TO_HALF(x) OD_X86(cvtps_ph)(x, _MM_FROUND_TO_NEAREST_INT)
#define OD_ISA_FROM_HALF(from) OD_X86(cvtph_ps)(OD_X86_LOAD_2(from))
#endif
#if OD_VECTOR_BYTES == 32
#define OD_X86_SIDE_BY_SIDE(a, b) (od_bytes) _mm256_set_m128i(b, a)
#elif OD_VECTOR_BYTES == 64
#define OD_X86_SIDE_BY_SIDE(a, b) (od_bytes) _mm512_inserti64x4(_mm512_castsi256_si512(a), b, 1)
#endif

#if OD_VECTOR_BYTES > 16
#define OD_ISA_TO_HALF(a, b) OD_X86_SIDE_BY_SIDE(OD_X86_TO_HALF(a), OD_X86_TO_HALF(b))

/* Two registers of float64 as one of int32: toward zero, within the bounds, and with NaN as 0. */
OD_INLINE od_bytes od_x86_saturate_doubles(const char *from, double low, double high) {
  od_doubles x[2];
#pragma GCC unroll 2
  for (int half = 0; half < 2; half++) {
    od_doubles given;
    memcpy(&given, from + half * OD_VECTOR_BYTES, sizeof given);
    const od_doubles number = low ? (od_doubles)((od_int64s)given & (given == given)) : given;
    x[half] = OD_X86(min_pd)(OD_X86(max_pd)(number, OD_X86(set1_pd)(low)), OD_X86(set1_pd)(high));
  }
  return OD_X86_SIDE_BY_SIDE(OD_X86(cvttpd_epi32)(x[0]), OD_X86(cvttpd_epi32)(x[1]));
}
#define OD_ISA_SATURATE_DOUBLES od_x86_saturate_doubles
#endif

/* GCC 12's vectorizer fuses sums that alternate with differences, as in a complex product, despite
 * -ffp-contract=off. These macros make the assembler refuse the instructions for that, and the core
 * then builds the unit without the vectorizer. */
#if OD_VECTOR_BYTES > 16 && !defined(__clang__) && !defined(OD_UNVECTORIZED)
__asm__(
    ".irp kind, addsub, subadd; .irp order, 132, 213, 231; .irp type, ps, pd\n"
    ".macro vfm\\kind\\order\\type operands:vararg; .error \"OD_CONTRACTED\"; .endm\n"
    ".endr; .endr; .endr");
#endif
