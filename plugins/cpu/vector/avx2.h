/* AVX2 with FMA and F16C. See vector.h. */
#ifndef TARE_CPU_VECTOR_AVX2_H
#define TARE_CPU_VECTOR_AVX2_H

#include "plugins/cpu/vector/x86.h"

#define VEC_LANES 8
#define VEC_REGISTERS 16
typedef float vec __attribute__((vector_size(32)));

INLINE vec vec_set(float x) {
    return _mm256_set1_ps(x);
}

INLINE vec vec_fma(vec a, vec b, vec c) {
    return _mm256_fmadd_ps(a, b, c);
}

INLINE vec vec_min(vec a, vec b) {
    return _mm256_min_ps(a, b);
}

INLINE vec vec_max(vec a, vec b) {
    return _mm256_max_ps(a, b);
}

INLINE vec vec_sqrt(vec x) {
    return _mm256_sqrt_ps(x);
}

INLINE float vec_sum(vec x) {
    return sum_of_8(x);
}

INLINE float vec_largest(vec x) {
    return largest_of_8(x);
}

INLINE vec vec_load_f16(const uint16_t *from) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)from));
}

INLINE void vec_store_f16(uint16_t *to, vec x) {
    _mm_storeu_si128((void *)to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

INLINE vec vec_load_bf16(const uint16_t *from) {
    return (vec)_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from)), 16);
}

INLINE vec vec_load_i8(const int8_t *from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)from)));
}

INLINE __m256i mask_of_first(int64_t count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

INLINE vec vec_load_short(const float *from, int64_t count) {
    return _mm256_maskload_ps(from, mask_of_first(count));
}

INLINE void vec_store_short(float *to, vec x, int64_t count) {
    _mm256_maskstore_ps(to, mask_of_first(count), x);
}

INLINE vec vec_zip_low(vec a, vec b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x20);
}

INLINE vec vec_zip_high(vec a, vec b) {
    return _mm256_permute2f128_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b), 0x31);
}

#endif
