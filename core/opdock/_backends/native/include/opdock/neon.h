/* NEON instructions for the current element type. Part of vector.h. */

#ifndef OPDOCK_NEON_H
#define OPDOCK_NEON_H

#include <arm_neon.h>

/* Four stored bytes in the low lanes of a register. */
OD_INLINE uint32x2_t od_neon_load_word(const void *from) {
  uint32_t word;
  memcpy(&word, from, sizeof word);
  return vdup_n_u32(word);
}

/* Two vectors of floats as saturated int16. The clamp sends NaN to the lowest value, as on x86. */
OD_INLINE int16x8_t od_neon_to_int16(float32x4_t first, float32x4_t second) {
  const float32x4_t bottom = vdupq_n_f32(INT16_MIN);
  return vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(vmaxnmq_f32(first, bottom))),
                         vcvtnq_s32_f32(vmaxnmq_f32(second, bottom)));
}

OD_INLINE float od_neon_get_half(uint16_t bits) {
  return vgetq_lane_f32(vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16(bits))), 0);
}

OD_INLINE uint16_t od_neon_put_half(float value) {
  return vget_lane_u16(vreinterpret_u16_f16(vcvt_f16_f32(vdupq_n_f32(value))), 0);
}

#define OD_NEON(name) OD_PASTE3(name, OD_NEON_SUFFIX, OD_VALUE_BITS)
#define OD_NEON_CAST(x) ((OD_PASTE3(OD_PASTE(OD_NEON_BASE, OD_VALUE_BITS), OD_NEON_LANES, _t))(x))
#define OD_NEON_BINARY(name, a, b) OD_NEON(name)(OD_NEON_CAST(a), OD_NEON_CAST(b))

#endif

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
#else
#define OD_ISA_ADD_SAT(a, b) OD_NEON_BINARY(vqaddq, a, b)
#define OD_ISA_SUB_SAT(a, b) OD_NEON_BINARY(vqsubq, a, b)
#if OD_VALUE_BITS < 64
#define OD_ISA_MIN(a, b) OD_NEON_BINARY(vminq, a, b)
#define OD_ISA_MAX(a, b) OD_NEON_BINARY(vmaxq, a, b)
#endif
#endif

#if OD_IS_WIDENED && OD_IS_FLOAT
#define OD_ISA_WIDEN(from) vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16((const uint16_t *)(from))))
#define OD_ISA_NARROW(x) vcvt_high_f16_f32(vcvt_f16_f32((float32x4_t)x[0]), (float32x4_t)x[1])
#define OD_ISA_GET_HALF(bits) od_neon_get_half(bits)
#define OD_ISA_PUT_HALF(value) od_neon_put_half(value)

#elif OD_IS_QUANTIZED && OD_BITS == 16
#define OD_ISA_WIDEN(from) vcvtq_f32_s32(vmovl_s16(vld1_s16((const int16_t *)(from))))
#define OD_ISA_NARROW(x) od_neon_to_int16(x[0], x[1])

#elif OD_IS_QUANTIZED && OD_IS_SIGNED
#define OD_ISA_WIDEN(from) \
  vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_u32(od_neon_load_word(from))))))
#define OD_ISA_NARROW(x) \
  vqmovn_high_s16(vqmovn_s16(od_neon_to_int16(x[0], x[1])), od_neon_to_int16(x[2], x[3]))

#elif OD_IS_QUANTIZED
#define OD_ISA_WIDEN(from) \
  vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_u32(od_neon_load_word(from))))))
#define OD_ISA_NARROW(x) \
  vqmovun_high_s16(vqmovun_s16(od_neon_to_int16(x[0], x[1])), od_neon_to_int16(x[2], x[3]))
#endif
