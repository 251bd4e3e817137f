/* AVX-512 F, BW, DQ, VL and VNNI. See vector.h. */
#ifndef TARE_CPU_VECTOR_AVX512_H
#define TARE_CPU_VECTOR_AVX512_H

#include "plugins/cpu/vector/x86.h"

#define VEC_LANES 16
#define VEC_REGISTERS 32
typedef float vec __attribute__((vector_size(64)));

INLINE vec vec_set(float x) {
    return _mm512_set1_ps(x);
}

INLINE vec vec_fma(vec a, vec b, vec c) {
    return _mm512_fmadd_ps(a, b, c);
}

INLINE vec vec_min(vec a, vec b) {
    return _mm512_min_ps(a, b);
}

INLINE vec vec_max(vec a, vec b) {
    return _mm512_max_ps(a, b);
}

INLINE vec vec_sqrt(vec x) {
    return _mm512_sqrt_ps(x);
}

INLINE float vec_sum(vec x) {
    return sum_of_8(_mm512_castps512_ps256(x) + _mm512_extractf32x8_ps(x, 1));
}

INLINE float vec_largest(vec x) {
    return largest_of_8(_mm256_max_ps(_mm512_castps512_ps256(x), _mm512_extractf32x8_ps(x, 1)));
}

INLINE vec vec_load_f16(const uint16_t *from) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)from));
}

INLINE void vec_store_f16(uint16_t *to, vec x) {
    _mm256_storeu_si256((void *)to, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vec vec_load_bf16(const uint16_t *from) {
    return (vec)_mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from)),
                                  16);
}

INLINE vec vec_load_i8(const int8_t *from) {
    return _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)from)));
}

INLINE vec vec_load_short(const float *from, int64_t count) {
    return _mm512_maskz_loadu_ps((__mmask16)((1u << count) - 1), from);
}

INLINE void vec_store_short(float *to, vec x, int64_t count) {
    _mm512_mask_storeu_ps(to, (__mmask16)((1u << count) - 1), x);
}

INLINE vec vec_zip_low(vec a, vec b) {
    return _mm512_permutex2var_ps(
        a, _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23), b);
}

INLINE vec vec_zip_high(vec a, vec b) {
    return _mm512_permutex2var_ps(
        a, _mm512_setr_epi32(8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31), b);
}

#endif
