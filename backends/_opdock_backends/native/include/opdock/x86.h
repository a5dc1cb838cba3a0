/* SSE4, AVX2 and AVX-512 instructions for the current element type. Part of vector.h. */

#define OD_X86_BINARY(name, a, b) \
  OD_X86(OD_PASTE3(name, OD_X86_SIGN, OD_VALUE_BITS))((od_x86_integers)(a), (od_x86_integers)(b))

#undef OD_X86_SIGN
#undef OD_X86_ROUND
#undef OD_X86_REAL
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
#define OD_ISA_ROUND_UP(x) OD_X86_ROUND(x, _MM_FROUND_TO_POS_INF | _MM_FROUND_NO_EXC)
#define OD_ISA_ROUND_TO_ZERO(x) OD_X86_ROUND(x, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC)
#if OD_VALUE_BITS == 64
#define OD_X86_REAL(name) OD_X86(name##_pd)
#else
#define OD_X86_REAL(name) OD_X86(name##_ps)
#endif
#define OD_ISA_SQRT(x) OD_X86_REAL(sqrt)(x)
#if OD_VECTOR_BYTES > 16
#define OD_ISA_FMA(a, b, c) OD_X86_REAL(fmadd)(a, b, c)
#endif
#define OD_ISA_IF_LESS(a, b) OD_X86_REAL(min)(a, b)
#define OD_ISA_IF_GREATER(a, b) OD_X86_REAL(max)(a, b)
#if OD_VECTOR_BYTES == 64
/* vrange orders the zeros, but drops a NaN; it is 4 for the lesser and 5 for the greater. With the
 * table 0x11, vfixupimm puts a NaN back. It keeps its bits, as where floats.h knows the bound. */
#define OD_X86_UNLESS_NAN(a, other) \
  OD_X86_REAL(fixupimm)(other, a, (__m512i)((od_mask){0} + 0x11), 0)
#define OD_X86_RANGE(a, b, which) \
  OD_X86_UNLESS_NAN(a, OD_X86_UNLESS_NAN(b, OD_X86_REAL(range)(a, b, which)))
#define OD_ISA_MIN(a, b) OD_X86_RANGE(a, b, 4)
#define OD_ISA_MAX(a, b) OD_X86_RANGE(a, b, 5)
#define OD_ISA_ANY_ABOVE(a, b) OD_PASTE(OD_X86_REAL(cmp), _mask)(a, b, _CMP_GT_OQ)
/* The eight classes are all floats but the positive normal ones. */
#define OD_ISA_ANY_UNUSUAL(x) OD_PASTE(OD_X86_REAL(fpclass), _mask)(x, 0xff)
#else
/* Given a NaN or two zeros, these instructions return their second operand. A NaN keeps its bits,
 * as it does where floats.h knows the other operand. */
#define OD_X86_UNLESS_NAN(a, other) OD_X86_REAL(blendv)((od_vec)(other), a, (od_vec)(a != a))
#define OD_ISA_MIN(a, b) \
  OD_X86_UNLESS_NAN(a, (od_mask)OD_ISA_IF_LESS(a, b) | ((od_mask)a & (od_mask)(a == b)))
#define OD_ISA_MAX(a, b) \
  OD_X86_UNLESS_NAN(a, (od_mask)OD_ISA_IF_GREATER(a, b) & ((od_mask)a | (od_mask)(a != b)))
#endif
#else
#define OD_ISA_MUL_HALVES(a, b) OD_X86(mul_epu32)((od_x86_integers)(a), (od_x86_integers)(b))
#if OD_VALUE_BITS == 8
/* There is no multiplication of bytes. Doing the even and the odd ones apart needs no shuffle. */
#define OD_ISA_MUL(a, b) \
  (((od_int16s)(a) * (od_int16s)(b) & 0xff) | ((od_int16s)(a) & ~0xff) * ((od_int16s)(b) >> 8))
#elif OD_VALUE_BITS == 16
#define OD_ISA_MUL_HIGH(a, b) OD_X86(mulhi_epu16)((od_x86_integers)(a), (od_x86_integers)(b))
#endif
#if OD_VALUE_BITS < 64 || OD_VECTOR_BYTES == 64
#define OD_ISA_MIN(a, b) OD_X86_BINARY(min_ep, a, b)
#define OD_ISA_MAX(a, b) OD_X86_BINARY(max_ep, a, b)
#endif
#if OD_VALUE_BITS <= 16
#define OD_ISA_ADD_SAT(a, b) OD_X86_BINARY(adds_ep, a, b)
#define OD_ISA_SUB_SAT(a, b) OD_X86_BINARY(subs_ep, a, b)
#endif
#endif

#if OD_IS_WIDENED && OD_FRACTION_BITS == 10 && OD_VECTOR_BYTES > 16
#define OD_ISA_GET_HALF(bits) _cvtsh_ss(bits)
#define OD_ISA_PUT_HALF(value) \
  (od_type) _mm_cvtsi128_si32(_mm_cvtps_ph(_mm_set1_ps(value), _MM_FROUND_TO_NEAREST_INT))
#elif OD_IS_QUANTIZED && OD_BITS == 16
#define OD_ISA_NARROW(x) od_x86_order_pairs(od_x86_to_int16(x[0], x[1]))
#elif OD_IS_QUANTIZED && OD_IS_SIGNED
#define OD_ISA_NARROW(x) \
  od_x86_order_quads(OD_X86(packs_epi16)(od_x86_to_int16(x[0], x[1]), od_x86_to_int16(x[2], x[3])))
#elif OD_IS_QUANTIZED
#define OD_ISA_NARROW(x) \
  od_x86_order_quads(OD_X86(packus_epi16)(od_x86_to_int16(x[0], x[1]), od_x86_to_int16(x[2], x[3])))
#endif
