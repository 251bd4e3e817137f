/* AVX2. See lanes.h. */
#ifndef TARE_CPU_PRODUCT_LANES_AVX2_H
#define TARE_CPU_PRODUCT_LANES_AVX2_H

#define DOT_IN_PAIRS
#define DOT_SPLITS_SIGNS
enum { BYTE_ZERO = 0 };

INLINE uvec load_pieces(const char *const rows[]) {
    return (uvec)_mm256_loadu2_m128i((const void *)rows[4], (const void *)rows[0]);
}

INLINE uvec repeat_piece(const void *from) {
    return (uvec)_mm256_broadcastsi128_si256(_mm_loadu_si128(from));
}

INLINE uvec zip_low(uvec a, uvec b) {
    return (uvec)_mm256_unpacklo_epi32((__m256i)a, (__m256i)b);
}

INLINE uvec zip_high(uvec a, uvec b) {
    return (uvec)_mm256_unpackhi_epi32((__m256i)a, (__m256i)b);
}

INLINE uvec zip_pairs_low(uvec a, uvec b) {
    return (uvec)_mm256_unpacklo_epi64((__m256i)a, (__m256i)b);
}

INLINE uvec zip_pairs_high(uvec a, uvec b) {
    return (uvec)_mm256_unpackhi_epi64((__m256i)a, (__m256i)b);
}

INLINE vec lanes_f16(uvec x) {
    __m256i halves = _mm256_shuffle_epi8((__m256i)x, _mm256_set1_epi64x(0x0D0C090805040100));
    return _mm256_cvtph_ps(_mm256_castsi256_si128(_mm256_permute4x64_epi64(halves, 0x08)));
}

INLINE uvec pick_bytes(uvec x, uint32_t picks) {
    return (uvec)_mm256_shuffle_epi8((__m256i)x, (__m256i)piece_indices(picks));
}

INLINE uvec look_up(const int8_t *table, uvec x) {
    return (uvec)_mm256_shuffle_epi8((__m256i)repeat_piece(table), (__m256i)x);
}

INLINE uvec flag_nibble(uvec x, bool high) {
    __m256i bits = (__m256i)(x & (uint32_t)BIT_FOR_EACH_BYTE << 4 * high),
            flag = _mm256_set1_epi8(16);
    return (uvec)(high ? _mm256_min_epu8(flag, bits) : _mm256_sign_epi8(flag, bits));
}

INLINE void store_bytes(int8_t *to, ivec a, ivec b) {
    __m256i halves = _mm256_permute4x64_epi64(_mm256_packs_epi32((__m256i)a, (__m256i)b), 0xD8);
    _mm_storeu_si128((void *)to, _mm_packs_epi16(_mm256_castsi256_si128(halves),
                                                 _mm256_extracti128_si256(halves, 1)));
}

/* Keeps a sum in program order. Compilers otherwise regroup integer additions, form all the
 * products first and run out of registers. */
INLINE uvec in_order(uvec sum) {
    __asm__ volatile("" : "+x"(sum));
    return sum;
}

INLINE uvec dot_add(uvec partial, uvec w, uvec x) {
    __m256i products = _mm256_maddubs_epi16((__m256i)w, (__m256i)x);
    return (uvec)_mm256_add_epi16((__m256i)partial, products);
}

INLINE ivec dot_widen(uvec partial, uvec factors) {
    return (ivec)_mm256_madd_epi16((__m256i)partial, (__m256i)factors);
}

INLINE ivec pairs_add(ivec total, uvec a, uvec b) {
    return total + dot_widen(a, b);
}

INLINE uvec byte_magnitudes(uvec x) {
    return (uvec)_mm256_abs_epi8((__m256i)x);
}

/* With the sign moved to x, which is never -128, two products cannot saturate. */
INLINE uvec dot_bytes(uvec w, uvec x) {
    return (uvec)_mm256_maddubs_epi16((__m256i)byte_magnitudes(w),
                                      _mm256_sign_epi8((__m256i)x, (__m256i)w));
}

#endif
