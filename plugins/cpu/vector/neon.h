/* Arm's NEON with the dot product extension. See vector.h. */
#ifndef TARE_CPU_VECTOR_NEON_H
#define TARE_CPU_VECTOR_NEON_H

#include <arm_neon.h>

#define VEC_REGISTERS 32
typedef float32x4_t vec;

#include "plugins/cpu/vector/four.h"

INLINE vec vec_fma(vec a, vec b, vec c) {
    return vfmaq_f32(c, a, b);
}

INLINE vec vec_min(vec a, vec b) {
    return vminq_f32(a, b);
}

INLINE vec vec_max(vec a, vec b) {
    return vmaxq_f32(a, b);
}

INLINE vec vec_sqrt(vec x) {
    return vsqrtq_f32(x);
}

INLINE float vec_sum(vec x) {
    return vaddvq_f32(x);
}

INLINE float vec_largest(vec x) {
    return vmaxvq_f32(x);
}

INLINE vec vec_load_f16(const uint16_t *from) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

INLINE void vec_store_f16(uint16_t *to, vec x) {
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(x)));
}

INLINE vec vec_load_bf16(const uint16_t *from) {
    return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(from), 16));
}

INLINE vec vec_load_i8(const int8_t *from) {
    uint32_t four;
    memcpy(&four, from, sizeof four);
    return vcvtq_f32_s32(vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(four)))));
}

INLINE float f16_to_f32(uint16_t bits) {
    return vgetq_lane_f32(vcvt_f32_f16(vreinterpret_f16_u16(vdup_n_u16(bits))), 0);
}

INLINE uint16_t f32_to_f16(float x) {
    return vget_lane_u16(vreinterpret_u16_f16(vcvt_f16_f32(vec_set(x))), 0);
}

#endif
