/* What the plugin takes from its private copy of OpenBLAS. Both functions run on the calling thread
 * alone, allocate nothing, and may be called from any number of threads at once. */
#ifndef TARE_BLAS_OPENBLAS_H
#define TARE_BLAS_OPENBLAS_H

#include "support/numbers.h"

#include <stdbool.h>
#include <tare/base.h>

/* The floats of scratch that a packed matrix takes, in whole cache lines. Kernels may round the
 * rows up to their own tile, and load a little ahead. */
static inline int64_t openblas_packed_values(int64_t rows, int64_t depth) {
    return round_up((rows + 16) * depth + 1024, 16);
}

/* y [tokens, rows] = x [tokens, depth] times the transpose of weight [rows, depth]. Strides count
 * floats. */
struct openblas_product {
    float *y;
    const float *x;
    const float *weight;
    int64_t tokens;
    int64_t rows;
    int64_t depth;
    int64_t y_stride;
    int64_t x_stride;
    int64_t weight_stride;
    bool adds;       /* to what y holds */
    float *packed_x; /* scratch, aligned to 64 bytes */
    float *packed_weight;
};

struct openblas {
    void (*multiply)(const struct openblas_product *product);
    float (*dot)(const float *a, const float *b, int32_t count);
};

/* The module's one export. */
TARE_API extern const struct openblas tare_openblas;

#endif
