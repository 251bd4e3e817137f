/* Stands in for the compiler's header: AVX2 is real, and AVX-512 comes from SIMDe or, where that
 * lacks an instruction, from below. */
#ifndef TARE_TESTS_IMMINTRIN_H
#define TARE_TESTS_IMMINTRIN_H

#include_next <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_INLINE /* or the unrolled kernels take minutes to compile */
#include <simde/x86/avx512.h>

/* Sixteen lanes, converted as C converts them. */
#define LANES_OF(type) type __attribute__((vector_size(16 * sizeof(type))))
#define CONVERT(x, from, to) __builtin_convertvector((LANES_OF(from))(x), LANES_OF(to))

#undef _mm512_cvtepi32_epi16
#undef _mm512_cvtepi32_ps
#undef _mm512_cvtepi8_epi32
#undef _mm512_cvtepu16_epi32
#undef _mm512_cvtph_ps
#undef _mm512_cvtps_ph
#undef _mm512_extractf32x8_ps
#undef _mm512_mask_storeu_ps
#undef _mm512_maskz_loadu_ps

#define _mm512_cvtepi32_epi16(x) ((__m256i)CONVERT(x, int32_t, int16_t))
#define _mm512_cvtepi32_ps(x) ((simde__m512)CONVERT(x, int32_t, float))
#define _mm512_cvtepi8_epi32(x) ((simde__m512i)CONVERT(x, int8_t, int32_t))
#define _mm512_cvtepu16_epi32(x) ((simde__m512i)CONVERT(x, uint16_t, int32_t))
#define _mm512_cvtph_ps widen_halves
#define _mm512_cvtps_ph(x, rounding)                                                               \
    _mm256_set_m128i(_mm256_cvtps_ph(extract_half(x, 1), rounding),                                \
                     _mm256_cvtps_ph(extract_half(x, 0), rounding))
#define _mm512_extractf32x8_ps extract_half
#define _mm512_mask_storeu_ps store_masked
#define _mm512_maskz_loadu_ps load_masked

union two_halves {
    simde__m512 whole;
    __m256 halves[2];
};

static inline __m256 extract_half(simde__m512 x, int half) {
    return (union two_halves){x}.halves[half];
}

static inline simde__m512 widen_halves(__m256i x) {
    return (union two_halves){.halves = {_mm256_cvtph_ps(_mm256_castsi256_si128(x)),
                                         _mm256_cvtph_ps(_mm256_extracti128_si256(x, 1))}}
        .whole;
}

static __attribute__((noinline, unused)) void store_masked(float *to, uint16_t mask,
                                                           simde__m512 x) {
    for (int lane = 0; lane < 16; lane++)
        if (mask >> lane & 1)
            to[lane] = x[lane];
}

static __attribute__((noinline, unused)) simde__m512 load_masked(uint16_t mask, const float *from) {
    simde__m512 x = {0};
    for (int lane = 0; lane < 16; lane++)
        if (mask >> lane & 1)
            x[lane] = from[lane];
    return x;
}

#endif
