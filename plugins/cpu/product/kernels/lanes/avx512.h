/* AVX-512 with VNNI. See lanes.h. */
#ifndef TARE_CPU_PRODUCT_LANES_AVX512_H
#define TARE_CPU_PRODUCT_LANES_AVX512_H

enum { BYTE_ZERO = 128 };

INLINE uvec load_pieces(const char *const rows[]) {
    __m512i pieces = _mm512_castsi128_si512(_mm_loadu_si128((const void *)rows[0]));
    pieces = _mm512_inserti32x4(pieces, _mm_loadu_si128((const void *)rows[4]), 1);
    pieces = _mm512_inserti32x4(pieces, _mm_loadu_si128((const void *)rows[8]), 2);
    return (uvec)_mm512_inserti32x4(pieces, _mm_loadu_si128((const void *)rows[12]), 3);
}

INLINE uvec repeat_piece(const void *from) {
    return (uvec)_mm512_broadcast_i32x4(_mm_loadu_si128(from));
}

INLINE uvec zip_low(uvec a, uvec b) {
    return (uvec)_mm512_unpacklo_epi32((__m512i)a, (__m512i)b);
}

INLINE uvec zip_high(uvec a, uvec b) {
    return (uvec)_mm512_unpackhi_epi32((__m512i)a, (__m512i)b);
}

INLINE uvec zip_pairs_low(uvec a, uvec b) {
    return (uvec)_mm512_unpacklo_epi64((__m512i)a, (__m512i)b);
}

INLINE uvec zip_pairs_high(uvec a, uvec b) {
    return (uvec)_mm512_unpackhi_epi64((__m512i)a, (__m512i)b);
}

INLINE vec lanes_f16(uvec x) {
    return _mm512_cvtph_ps(_mm512_cvtepi32_epi16((__m512i)x));
}

INLINE uvec pick_bytes(uvec x, uint32_t picks) {
    return (uvec)_mm512_shuffle_epi8((__m512i)x, (__m512i)piece_indices(picks));
}

INLINE uvec look_up(const int8_t *table, uvec x) {
    return (uvec)_mm512_shuffle_epi8((__m512i)repeat_piece(table), (__m512i)x);
}

INLINE uvec flag_nibble(uvec x, bool high) {
    __m512i bits = _mm512_set1_epi32((int)((uint32_t)BIT_FOR_EACH_BYTE << 4 * high));
    return (uvec)_mm512_maskz_mov_epi8(_mm512_test_epi8_mask((__m512i)x, bits),
                                       _mm512_set1_epi8(16));
}

INLINE void store_bytes(int8_t *to, ivec a, ivec b) {
    _mm_storeu_si128((void *)to, _mm512_cvtsepi32_epi8((__m512i)a));
    _mm_storeu_si128((void *)(to + VEC_LANES), _mm512_cvtsepi32_epi8((__m512i)b));
}

INLINE uvec dot_add(uvec partial, uvec w, uvec x) {
    return (uvec)_mm512_dpbusd_epi32((__m512i)partial, (__m512i)w, (__m512i)x);
}

INLINE ivec pairs_add(ivec total, uvec a, uvec b) {
    return (ivec)_mm512_dpwssd_epi32((__m512i)total, (__m512i)a, (__m512i)b);
}

#endif
