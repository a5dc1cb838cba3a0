/* NEON instructions on whole registers. Part of registers.h, whose shuffles are single ones too. */

#include <arm_neon.h>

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

#define OD_ISA_CLAMP(x, low, high) \
  vminq_f32(vmaxq_f32(vbslq_f32(vceqq_f32(x, x), x, low), low), high)
#define OD_ISA_FROM_HALF(from) \
  vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16((const uint16_t *)(from))))
#define OD_ISA_TO_HALF(a, b) (od_bytes) vcvt_high_f16_f32(vcvt_f16_f32(a), b)
