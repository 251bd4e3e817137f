/* F16 and BF16 by their definitions, with none of the kernels' tricks. */
#ifndef TARE_CONFORMANCE_HALVES_H
#define TARE_CONFORMANCE_HALVES_H

#include <math.h>
#include <stdint.h>

/* A 16-bit float with so many bits of fraction: 10 for F16, 7 for BF16. */
static inline double half_value(uint16_t bits, int fraction_bits) {
    int top = 0x7FFF >> fraction_bits, exponent = bits >> fraction_bits & top;
    double fraction = ldexp(bits & ((1 << fraction_bits) - 1), -fraction_bits);
    double magnitude = exponent == top ? (fraction > 0 ? NAN : INFINITY)
                       : exponent == 0 ? ldexp(fraction, 1 - top / 2)
                                       : ldexp(1 + fraction, exponent - top / 2);
    return bits >> 15 ? -magnitude : magnitude;
}

/* The nearest, with ties to even. */
static inline uint16_t half_bits(double value, int fraction_bits) {
    int top = 0x7FFF >> fraction_bits, bias = top / 2, sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value))
        return sign | top << fraction_bits | (isnan(value) ? 1 << (fraction_bits - 1) : 0);
    int exponent = (int)fmax(logb(value), 1 - bias);
    double steps = nearbyint(ldexp(fabs(value), fraction_bits - exponent));
    return sign |
           (int)fmin(ldexp(exponent + bias - 1, fraction_bits) + steps, top << fraction_bits);
}

static inline double f16_value(uint16_t bits) {
    return half_value(bits, 10);
}

static inline uint16_t f16_bits(double value) {
    return half_bits(value, 10);
}

static inline double bf16_value(uint16_t bits) {
    return half_value(bits, 7);
}

static inline uint16_t bf16_bits(double value) {
    return half_bits(value, 7);
}

#endif
