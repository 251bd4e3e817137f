/* Vectors of floats for the instruction set being compiled; only for sources in kernels/.
 *
 * `vec` holds VEC_LANES floats, and `ivec` and `uvec` as many 32-bit integers; the set has
 * VEC_REGISTERS registers. C's arithmetic, comparisons and subscripts work on them, and a cast
 * keeps the bits. The set's intrinsics take a `vec` as it is. Pointers need only the
 * alignment of one element. Each set's header defines:
 *
 *     vec_set(x)                   x in every lane
 *     vec_fma(a, b, c)             a * b + c, rounded once where the set can
 *     vec_min(a, b), vec_max(a, b) NaN where b is NaN
 *     vec_sqrt(x)
 *     vec_sum(x), vec_largest(x)   across the lanes
 *     vec_zip_low(a, b)            a[0], b[0], a[1], b[1] and so on; vec_zip_high has the rest
 *     vec_load_f16(p), vec_store_f16(p, x), vec_load_bf16(p), vec_load_i8(p)
 *     vec_load_short(p, n), vec_store_short(p, x, n)    for n < VEC_LANES; use the _part forms
 *     f16_to_f32(bits), f32_to_f16(x) */
#ifndef TARE_CPU_VECTOR_H
#define TARE_CPU_VECTOR_H

#include <stdint.h>
#include <string.h>

/* For code that must melt into its caller, whose constant arguments then unroll its loops. */
#define INLINE static inline __attribute__((always_inline))

/* Clang would unroll these loops by 32 before it inlines them and learns their counts. */
#ifdef __clang__
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif

#if defined(ISA_IS_AVX512)
#include "plugins/cpu/vector/avx512.h"
#elif defined(ISA_IS_AVX2)
#include "plugins/cpu/vector/avx2.h"
#elif defined(ISA_IS_NEON)
#include "plugins/cpu/vector/neon.h"
#else
#include "plugins/cpu/vector/portable.h"
#endif

typedef int32_t ivec __attribute__((vector_size(sizeof(vec))));
typedef uint32_t uvec __attribute__((vector_size(sizeof(vec))));
typedef float unaligned_vec __attribute__((vector_size(sizeof(vec)), aligned(4), may_alias));

INLINE vec vec_zero(void) {
    return vec_set(0);
}

INLINE vec vec_load(const float *from) {
    return *(const unaligned_vec *)from;
}

INLINE void vec_store(float *to, vec x) {
    *(unaligned_vec *)to = x;
}

/* The _part forms touch the first `count` elements, or VEC_LANES if that is fewer, and no other
 * byte. Lanes that are not loaded are 0. */
INLINE vec vec_load_part(const float *from, int64_t count) {
    return __builtin_expect(count >= VEC_LANES, 1) ? vec_load(from) : vec_load_short(from, count);
}

INLINE void vec_store_part(float *to, vec x, int64_t count) {
    if (__builtin_expect(count >= VEC_LANES, 1))
        vec_store(to, x);
    else
        vec_store_short(to, x, count);
}

INLINE vec vec_load_f16_part(const uint16_t *from, int64_t count) {
    if (__builtin_expect(count >= VEC_LANES, 1))
        return vec_load_f16(from);
    uint16_t lanes[VEC_LANES] = {0};
    memcpy(lanes, from, count * sizeof *from);
    return vec_load_f16(lanes);
}

INLINE vec vec_load_bf16_part(const uint16_t *from, int64_t count) {
    if (__builtin_expect(count >= VEC_LANES, 1))
        return vec_load_bf16(from);
    uint16_t lanes[VEC_LANES] = {0};
    memcpy(lanes, from, count * sizeof *from);
    return vec_load_bf16(lanes);
}

INLINE void vec_store_f16_part(uint16_t *to, vec x, int64_t count) {
    if (__builtin_expect(count >= VEC_LANES, 1)) {
        vec_store_f16(to, x);
        return;
    }
    uint16_t lanes[VEC_LANES];
    vec_store_f16(lanes, x);
    memcpy(to, lanes, count * sizeof *to);
}

/* `mask` is the result of a comparison. */
INLINE vec vec_select(ivec mask, vec if_true, vec if_false) {
    return (vec)((mask & (ivec)if_true) | (~mask & (ivec)if_false));
}

INLINE vec vec_abs(vec x) {
    return (vec)((ivec)x & INT32_MAX);
}

INLINE vec vec_from_integers(ivec x) {
    return __builtin_convertvector(x, vec);
}

/* Adding this to a float below 2^22 in magnitude leaves the nearest integer in its low bits. */
#define VEC_ROUNDER 0x1.8p23f

/* The nearest integers, ties to even, for magnitudes below 2^22. */
INLINE ivec vec_to_integers(vec x) {
    return (ivec)((uvec)(x + VEC_ROUNDER) - (uvec)vec_set(VEC_ROUNDER));
}

/* 0, 1, 2 and so on. */
INLINE ivec vec_lane_numbers(void) {
    ivec numbers = {0};
    UNROLL
    for (int lane = 0; lane < VEC_LANES; lane++)
        numbers[lane] = lane;
    return numbers;
}

/* A mask of the first `count` lanes. */
INLINE ivec vec_first_lanes(int64_t count) {
    return vec_lane_numbers() < (int32_t)(count < VEC_LANES ? count : VEC_LANES);
}

/* Turns the rows of a square into its columns. */
INLINE void vec_transpose(vec rows[VEC_LANES]) {
    UNROLL
    for (int round = 0; round < __builtin_ctz(VEC_LANES); round++) {
        vec zipped[VEC_LANES];
        UNROLL
        for (int i = 0; i < VEC_LANES / 2; i++) {
            zipped[2 * i] = vec_zip_low(rows[i], rows[i + VEC_LANES / 2]);
            zipped[2 * i + 1] = vec_zip_high(rows[i], rows[i + VEC_LANES / 2]);
        }
        UNROLL
        for (int i = 0; i < VEC_LANES; i++)
            rows[i] = zipped[i];
    }
}

#endif
