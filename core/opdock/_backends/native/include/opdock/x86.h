/* SSE4, AVX2 and AVX-512 instructions for the current element type. Part of vector.h. */

#ifndef OPDOCK_X86_H
#define OPDOCK_X86_H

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

/* Loads a half or a quarter of a register, as the widening instructions take it. */
#if OD_VECTOR_BYTES == 16
#define OD_X86_LOAD_HALF(from) _mm_loadl_epi64((const __m128i *)(from))
#define OD_X86_LOAD_QUARTER(from) od_x86_load_word(from)
OD_INLINE __m128i od_x86_load_word(const void *from) {
  int word;
  memcpy(&word, from, sizeof word);
  return _mm_cvtsi32_si128(word);
}
#elif OD_VECTOR_BYTES == 32
#define OD_X86_LOAD_HALF(from) _mm_loadu_si128((const __m128i *)(from))
#define OD_X86_LOAD_QUARTER(from) _mm_loadl_epi64((const __m128i *)(from))
#else
#define OD_X86_LOAD_HALF(from) _mm256_loadu_si256((const __m256i *)(from))
#define OD_X86_LOAD_QUARTER(from) _mm_loadu_si128((const __m128i *)(from))
#endif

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

#define OD_X86_TO_HALF(x) OD_X86(cvtps_ph)((od_x86_floats)(x), _MM_FROUND_TO_NEAREST_INT)
#define OD_X86_BINARY(name, a, b) \
  OD_X86(OD_PASTE3(name, OD_X86_SIGN, OD_VALUE_BITS))((od_x86_integers)(a), (od_x86_integers)(b))

#endif

#undef OD_X86_SIGN
#undef OD_X86_ROUND
#if OD_IS_SIGNED
#define OD_X86_SIGN i
#else
#define OD_X86_SIGN u
#endif

#if OD_VECTOR_BYTES == 16
#define OD_ISA_ANY(mask) !_mm_testz_si128((__m128i)(mask), (__m128i)(mask))
#define OD_ISA_STREAM(to, x) _mm_stream_si128((__m128i *)(to), (__m128i)(x))
#elif OD_VECTOR_BYTES == 32
#define OD_ISA_ANY(mask) !_mm256_testz_si256((__m256i)(mask), (__m256i)(mask))
#define OD_ISA_STREAM(to, x) _mm256_stream_si256((__m256i *)(to), (__m256i)(x))
#else
#define OD_ISA_ANY(mask) _mm512_test_epi64_mask((__m512i)(mask), (__m512i)(mask))
#define OD_ISA_STREAM(to, x) _mm512_stream_si512((__m512i *)(to), (__m512i)(x))
#endif

#if OD_VALUE_IS_FLOAT
#if OD_VECTOR_BYTES == 64 && OD_VALUE_BITS == 64
#define OD_X86_ROUND(x, mode) _mm512_roundscale_pd((__m512d)(x), mode)
#elif OD_VECTOR_BYTES == 64
#define OD_X86_ROUND(x, mode) _mm512_roundscale_ps((__m512)(x), mode)
#elif OD_VECTOR_BYTES == 32 && OD_VALUE_BITS == 64
#define OD_X86_ROUND(x, mode) _mm256_round_pd((__m256d)(x), mode)
#elif OD_VECTOR_BYTES == 32
#define OD_X86_ROUND(x, mode) _mm256_round_ps((__m256)(x), mode)
#elif OD_VALUE_BITS == 64
#define OD_X86_ROUND(x, mode) _mm_round_pd((__m128d)(x), mode)
#else
#define OD_X86_ROUND(x, mode) _mm_round_ps((__m128)(x), mode)
#endif
#define OD_ISA_ROUND_EVEN(x) OD_X86_ROUND(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)
#define OD_ISA_ROUND_DOWN(x) OD_X86_ROUND(x, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC)
#else
#if OD_VALUE_BITS < 64 || OD_VECTOR_BYTES == 64
#define OD_ISA_MIN(a, b) OD_X86_BINARY(min_ep, a, b)
#define OD_ISA_MAX(a, b) OD_X86_BINARY(max_ep, a, b)
#endif
#if OD_VALUE_BITS <= 16
#define OD_ISA_ADD_SAT(a, b) OD_X86_BINARY(adds_ep, a, b)
#define OD_ISA_SUB_SAT(a, b) OD_X86_BINARY(subs_ep, a, b)
#endif
#endif

#if OD_IS_WIDENED && OD_IS_FLOAT && OD_VECTOR_BYTES > 16
#define OD_ISA_WIDEN(from) OD_X86(cvtph_ps)(OD_X86_LOAD_HALF(from))
#define OD_ISA_GET_HALF(bits) _cvtsh_ss(bits)
#define OD_ISA_PUT_HALF(value) \
  (od_type) _mm_cvtsi128_si32(_mm_cvtps_ph(_mm_set1_ps(value), _MM_FROUND_TO_NEAREST_INT))
#if OD_VECTOR_BYTES == 32
#define OD_ISA_NARROW(x) _mm256_set_m128i(OD_X86_TO_HALF(x[1]), OD_X86_TO_HALF(x[0]))
#else
#define OD_ISA_NARROW(x) \
  _mm512_inserti64x4(_mm512_castsi256_si512(OD_X86_TO_HALF(x[0])), OD_X86_TO_HALF(x[1]), 1)
#endif

#elif OD_IS_QUANTIZED && OD_BITS == 16
#define OD_ISA_WIDEN(from) OD_X86(cvtepi32_ps)(OD_X86(cvtepi16_epi32)(OD_X86_LOAD_HALF(from)))
#define OD_ISA_NARROW(x) od_x86_order_pairs(od_x86_to_int16(x[0], x[1]))

#elif OD_IS_QUANTIZED && OD_IS_SIGNED
#define OD_ISA_WIDEN(from) OD_X86(cvtepi32_ps)(OD_X86(cvtepi8_epi32)(OD_X86_LOAD_QUARTER(from)))
#define OD_ISA_NARROW(x) \
  od_x86_order_quads(OD_X86(packs_epi16)(od_x86_to_int16(x[0], x[1]), od_x86_to_int16(x[2], x[3])))

#elif OD_IS_QUANTIZED
#define OD_ISA_WIDEN(from) OD_X86(cvtepi32_ps)(OD_X86(cvtepu8_epi32)(OD_X86_LOAD_QUARTER(from)))
#define OD_ISA_NARROW(x) \
  od_x86_order_quads(OD_X86(packus_epi16)(od_x86_to_int16(x[0], x[1]), od_x86_to_int16(x[2], x[3])))
#endif
