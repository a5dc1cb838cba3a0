/* NEON instructions for the current element type. Part of vector.h. */

#define OD_NEON(name) OD_PASTE3(name, OD_NEON_SUFFIX, OD_VALUE_BITS)
#define OD_NEON_CAST(x) ((OD_PASTE3(OD_PASTE(OD_NEON_BASE, OD_VALUE_BITS), OD_NEON_LANES, _t))(x))
#define OD_NEON_BINARY(name, a, b) OD_NEON(name)(OD_NEON_CAST(a), OD_NEON_CAST(b))

#undef OD_NEON_SUFFIX
#undef OD_NEON_BASE
#undef OD_NEON_LANES

#if OD_VALUE_IS_FLOAT
#define OD_NEON_SUFFIX _f
#define OD_NEON_BASE float
#elif OD_IS_SIGNED
#define OD_NEON_SUFFIX _s
#define OD_NEON_BASE int
#else
#define OD_NEON_SUFFIX _u
#define OD_NEON_BASE uint
#endif

#if OD_VALUE_BITS == 8
#define OD_NEON_LANES x16
#elif OD_VALUE_BITS == 16
#define OD_NEON_LANES x8
#elif OD_VALUE_BITS == 32
#define OD_NEON_LANES x4
#else
#define OD_NEON_LANES x2
#endif

#define OD_ISA_ANY(mask) vmaxvq_u32((uint32x4_t)(mask))

#if OD_VALUE_IS_FLOAT
#define OD_ISA_ROUND_EVEN(x) OD_NEON(vrndnq)(OD_NEON_CAST(x))
#define OD_ISA_ROUND_DOWN(x) OD_NEON(vrndmq)(OD_NEON_CAST(x))
#define OD_ISA_ROUND_UP(x) OD_NEON(vrndpq)(OD_NEON_CAST(x))
#define OD_ISA_ROUND_TO_ZERO(x) OD_NEON(vrndq)(OD_NEON_CAST(x))
#define OD_ISA_SQRT(x) OD_NEON(vsqrtq)(OD_NEON_CAST(x))
#if OD_VALUE_BITS > 16
#define OD_ISA_FMA(a, b, c) OD_NEON(vfmaq)(OD_NEON_CAST(c), OD_NEON_CAST(a), OD_NEON_CAST(b))
#endif
#else
#define OD_ISA_MUL_HALVES(a, b) vmull_u32(vmovn_u64((uint64x2_t)(a)), vmovn_u64((uint64x2_t)(b)))
#define OD_ISA_ADD_SAT(a, b) OD_NEON_BINARY(vqaddq, a, b)
#define OD_ISA_SUB_SAT(a, b) OD_NEON_BINARY(vqsubq, a, b)
#endif
#if OD_VALUE_IS_FLOAT || OD_VALUE_BITS < 64
#define OD_ISA_MIN(a, b) OD_NEON_BINARY(vminq, a, b)
#define OD_ISA_MAX(a, b) OD_NEON_BINARY(vmaxq, a, b)
#endif

#if OD_IS_WIDENED && OD_FRACTION_BITS == 10
#define OD_ISA_GET_HALF(bits) od_neon_get_half(bits)
#define OD_ISA_PUT_HALF(value) od_neon_put_half(value)
#elif OD_IS_QUANTIZED && OD_BITS == 16
#define OD_ISA_NARROW(x) od_neon_to_int16(x[0], x[1])
#elif OD_IS_QUANTIZED && OD_IS_SIGNED
#define OD_ISA_NARROW(x) \
  vqmovn_high_s16(vqmovn_s16(od_neon_to_int16(x[0], x[1])), od_neon_to_int16(x[2], x[3]))
#elif OD_IS_QUANTIZED
#define OD_ISA_NARROW(x) \
  vqmovun_high_s16(vqmovun_s16(od_neon_to_int16(x[0], x[1])), od_neon_to_int16(x[2], x[3]))
#endif
