/* NEON with the dot product extension. See lanes.h. */
#ifndef TARE_CPU_PRODUCT_LANES_NEON_H
#define TARE_CPU_PRODUCT_LANES_NEON_H

enum { BYTE_ZERO = 0 };

INLINE uvec repeat_piece(const void *from) {
    return (uvec)vld1q_u8(from);
}

INLINE uvec load_pieces(const char *const rows[]) {
    return repeat_piece(rows[0]);
}

INLINE uvec zip_low(uvec a, uvec b) {
    return (uvec)vzip1q_u32((uint32x4_t)a, (uint32x4_t)b);
}

INLINE uvec zip_high(uvec a, uvec b) {
    return (uvec)vzip2q_u32((uint32x4_t)a, (uint32x4_t)b);
}

INLINE uvec zip_pairs_low(uvec a, uvec b) {
    return (uvec)vzip1q_u64((uint64x2_t)a, (uint64x2_t)b);
}

INLINE uvec zip_pairs_high(uvec a, uvec b) {
    return (uvec)vzip2q_u64((uint64x2_t)a, (uint64x2_t)b);
}

INLINE vec lanes_f16(uvec x) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32((uint32x4_t)x)));
}

INLINE uvec pick_bytes(uvec x, uint32_t picks) {
    return (uvec)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)piece_indices(picks));
}

INLINE uvec look_up(const int8_t *table, uvec x) {
    return (uvec)vqtbl1q_s8(vld1q_s8(table), (uint8x16_t)x);
}

INLINE uvec flag_nibble(uvec x, bool high) {
    uint8x16_t bits = (uint8x16_t)vdupq_n_u32((uint32_t)BIT_FOR_EACH_BYTE << 4 * high);
    return (uvec)vtstq_u8((uint8x16_t)x, bits) & 16 * EVERY_BYTE;
}

INLINE void store_bytes(int8_t *to, ivec a, ivec b) {
    vst1_s8(to, vmovn_s16(vuzp1q_s16((int16x8_t)a, (int16x8_t)b)));
}

INLINE uvec dot_add(uvec partial, uvec w, uvec x) {
    return (uvec)vdotq_s32((int32x4_t)partial, (int8x16_t)w, (int8x16_t)x);
}

INLINE ivec pairs_add(ivec total, uvec a, uvec b) {
    int16x4_t factors = vget_low_s16((int16x8_t)b);
    int32x4_t sum = vmlal_lane_s16((int32x4_t)total, vmovn_s32((int32x4_t)a), factors, 0);
    return (ivec)vmlal_lane_s16(sum, vshrn_n_s32((int32x4_t)a, 16), factors, 1);
}

#endif
