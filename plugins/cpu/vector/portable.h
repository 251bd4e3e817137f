/* No intrinsics: the compiler maps these to whatever the baseline has. See vector.h. */
#ifndef TARE_CPU_VECTOR_PORTABLE_H
#define TARE_CPU_VECTOR_PORTABLE_H

#define VEC_REGISTERS 16
typedef float vec __attribute__((vector_size(16)));
typedef uint32_t four_words __attribute__((vector_size(16)));
typedef int32_t four_integers __attribute__((vector_size(16)));
typedef uint16_t four_halves __attribute__((vector_size(8)));

#include "plugins/cpu/vector/four.h"

INLINE four_words choose_words(four_integers mask, four_words if_true, four_words if_false) {
    return ((four_words)mask & if_true) | (~(four_words)mask & if_false);
}

INLINE vec vec_fma(vec a, vec b, vec c) {
    return a * b + c;
}

INLINE vec vec_min(vec a, vec b) {
    return (vec)choose_words(a < b, (four_words)a, (four_words)b);
}

INLINE vec vec_max(vec a, vec b) {
    return (vec)choose_words(a > b, (four_words)a, (four_words)b);
}

INLINE vec vec_sqrt(vec x) {
    return (vec){__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]),
                 __builtin_sqrtf(x[3])};
}

INLINE float vec_sum(vec x) {
    return (x[0] + x[2]) + (x[1] + x[3]);
}

INLINE float vec_largest(vec x) {
    vec two = vec_max(x, (vec){x[2], x[3], x[0], x[1]});
    return two[0] > two[1] ? two[0] : two[1];
}

INLINE four_words load_halves(const uint16_t *from) {
    four_halves halves;
    memcpy(&halves, from, sizeof halves);
    return __builtin_convertvector(halves, four_words);
}

/* F32's exponent has a bias 112 above F16's, and its fraction 13 more bits. */
enum { F16_REBIAS = 112 << 23, F16_SHIFT = 13, F16_INFINITY = 0x7C00, F16_MIN_NORMAL = 0x400 };

INLINE vec widen_f16(four_words bits) {
    four_integers magnitude = (four_integers)(bits & 0x7FFF);
    four_words normal = ((four_words)magnitude << F16_SHIFT) + F16_REBIAS;
    normal += (four_words)(magnitude >= F16_INFINITY) & F16_REBIAS;
    vec subnormal = __builtin_convertvector(magnitude, vec) * 0x1p-24f;
    return (vec)(choose_words(magnitude < F16_MIN_NORMAL, (four_words)subnormal, normal) |
                 (bits & 0x8000) << 16);
}

/* Rounds to nearest, ties to even. */
INLINE four_words narrow_f16(vec x) {
    four_words bits = (four_words)x & INT32_MAX;
    vec magnitude = (vec)bits;
    four_words half = (bits - F16_REBIAS + 0xFFF + (bits >> F16_SHIFT & 1)) >> F16_SHIFT;
    /* One unit in the last place of 0.5 is F16's smallest step, so the addition does the rounding.
     */
    four_words subnormal = (four_words)(magnitude + 0.5f) - (four_words)vec_set(0.5f);
    four_words beyond = F16_INFINITY | (~(four_words)(magnitude >= 0) & 0x200);
    half = choose_words(magnitude < 0x1p-14f, subnormal, half);
    return choose_words(magnitude < 0x1p16f, half, beyond) | ((four_words)x >> 16 & 0x8000);
}

INLINE vec vec_load_f16(const uint16_t *from) {
    return widen_f16(load_halves(from));
}

INLINE void vec_store_f16(uint16_t *to, vec x) {
    four_halves halves = __builtin_convertvector(narrow_f16(x), four_halves);
    memcpy(to, &halves, sizeof halves);
}

INLINE vec vec_load_bf16(const uint16_t *from) {
    return (vec)(load_halves(from) << 16);
}

INLINE vec vec_load_i8(const int8_t *from) {
    return __builtin_convertvector(((four_integers){from[0], from[1], from[2], from[3]}), vec);
}

INLINE float f16_to_f32(uint16_t bits) {
    return widen_f16((four_words){bits})[0];
}

INLINE uint16_t f32_to_f16(float x) {
    return (uint16_t)narrow_f16(vec_set(x))[0];
}

#endif
