/* The elementwise operators on vectors. NaN goes through each, and the error is a few units in the
 * last place unless stated. */
#ifndef TARE_CPU_VECTOR_FUNCTIONS_H
#define TARE_CPU_VECTOR_FUNCTIONS_H

#include "plugins/cpu/vector/vector.h"

#include <math.h>
#include <tare/base.h>

/* 2^n, for n from -126 to 127; 128 gives infinity. */
INLINE vec vec_power_of_two(ivec n) {
    return (vec)(((uvec)n + 127) << 23);
}

/* Finds n and the result p with e^x = 2^n (1 + p). */
INLINE vec vec_exp_reduce(vec x, ivec *n) {
    *n = vec_to_integers(x * (float)M_LOG2E);
    vec whole = vec_from_integers(*n);
    /* ln 2 in two parts, the first so short that its product with n is exact. */
    vec r = vec_fma(whole, vec_set(-0x1.62p-1f), x);
    r = vec_fma(whole, vec_set((float)(0x1.62p-1 - M_LN2)), r);
    /* Taylor's series; with |r| below 0.35, the next term is under 2e-8 of the sum. */
    vec p = vec_fma(r, vec_set(1.0f / 5040), vec_set(1.0f / 720));
    p = vec_fma(p, r, vec_set(1.0f / 120));
    p = vec_fma(p, r, vec_set(1.0f / 24));
    p = vec_fma(p, r, vec_set(1.0f / 6));
    p = vec_fma(p, r, vec_set(0.5f));
    return vec_fma(p, r * r, r);
}

INLINE vec vec_clamp(vec x, float low, float high) {
    return vec_min(vec_set(high), vec_max(vec_set(low), x));
}

/* Below -87 it is 0: subnormal numbers are slow on many processors, and masked scores are common.
 */
INLINE vec vec_exp(vec x) {
    ivec n;
    vec p = vec_exp_reduce(vec_clamp(x, -87, 89), &n);
    /* In two steps, since 2^n alone overflows before the result does. */
    vec power = (p + 1) * vec_power_of_two(n >> 1) * vec_power_of_two(n - (n >> 1));
    return vec_select(x < -87, vec_zero(), power);
}

/* x / (1 + e^-y). Past the clamp, 2^n is infinite and the quotient 0. */
INLINE vec vec_times_sigmoid(vec x, vec y) {
    ivec n;
    vec p = vec_exp_reduce(vec_clamp(-y, -80, 89), &n);
    return x / vec_fma(p + 1, vec_power_of_two(n), vec_set(1));
}

/* e^x - 1 for x from -20 to 20, formed without the cancellation that would lose a small x. */
INLINE vec vec_exp_less_one(vec x) {
    ivec n;
    vec p = vec_exp_reduce(x, &n);
    vec power = vec_power_of_two(n);
    return vec_fma(p, power, power - 1);
}

INLINE vec vec_tanh(vec x) {
    vec less_one = vec_exp_less_one(vec_clamp(x + x, -20, 20));
    return less_one / (less_one + 2);
}

INLINE vec vec_line(vec x, float slope, float intercept) {
    return vec_fma(x, vec_set(slope), vec_set(intercept));
}

/* x times the normal distribution function, within 2e-7. The tail beyond |x| is 2^y; both y and
 * the power of its fraction are minimax polynomials, the first weighted by its effect here. */
INLINE vec vec_gelu(vec x) {
    vec size = vec_min(vec_set(11), vec_abs(x));
    /* In pairs of terms, since a processor cannot overlap many chains this long. */
    vec square = size * size;
    vec y =
        vec_fma(square, vec_set(2.53568178e-5f), vec_line(size, -7.01044279e-4f, 7.85612967e-3f));
    y = vec_fma(y, square, vec_line(size, -5.30667342e-2f, -0.459022641f));
    y = vec_fma(y, square, vec_line(size, -1.15112448f, -1));
    vec rounded = y + VEC_ROUNDER, fraction = y - (rounded - VEC_ROUNDER);
    square = fraction * fraction;
    vec p = vec_fma(vec_line(fraction, 1.32647424e-3f, 9.67151765e-3f), square,
                    vec_line(fraction, 5.55073358e-2f, 0.240222424f));
    p = vec_fma(p, square, vec_line(fraction, 0.693147004f, 1));
    vec tail = (vec)((uvec)p + ((uvec)rounded << 23));
    return vec_fma(-size, tail, vec_max(vec_zero(), x));
}

/* `op` is from TARE_OP_RELU to TARE_OP_ELU. */
INLINE vec vec_unary(tare_op op, vec x) {
    const float slope = (float)(M_2_SQRTPI * M_SQRT2); /* 2 sqrt(2 / pi) */
    switch (op) {
    case TARE_OP_RELU:
        return vec_max(vec_zero(), x);
    case TARE_OP_GELU:
        return vec_gelu(x);
    case TARE_OP_GELU_TANH:
        return vec_times_sigmoid(x, x * vec_fma(x * x, vec_set(slope * 0.044715f), vec_set(slope)));
    case TARE_OP_SILU:
        return vec_times_sigmoid(x, x);
    case TARE_OP_SIGMOID:
        return vec_times_sigmoid(vec_set(1), x);
    case TARE_OP_TANH:
        return vec_tanh(x);
    case TARE_OP_EXP:
        return vec_exp(x);
    case TARE_OP_ELU:
        return vec_max(x, vec_exp_less_one(vec_clamp(x, -20, 0)));
    default:
        return vec_sqrt(x);
    }
}

/* `op` is from TARE_OP_ADD to TARE_OP_DIVIDE. */
INLINE vec vec_binary(tare_op op, vec a, vec b) {
    switch (op) {
    case TARE_OP_ADD:
        return a + b;
    case TARE_OP_SUBTRACT:
        return a - b;
    case TARE_OP_MULTIPLY:
        return a * b;
    default:
        return a / b;
    }
}

#endif
