/* What the plugin takes from its private copy of OpenBLAS. Both functions run on the calling thread
 * alone, allocate nothing, and may be called from any number of threads at once. */
#ifndef TARE_BLAS_OPENBLAS_H
#define TARE_BLAS_OPENBLAS_H

#include <stdbool.h>
#include <tare/base.h>

/* Packing a matrix of r rows takes (r + OPENBLAS_SPARE_ROWS) * depth + OPENBLAS_SPARE_VALUES floats
 * at most: kernels round the rows up to their own tile, and load a little ahead. */
enum { OPENBLAS_SPARE_ROWS = 16, OPENBLAS_SPARE_VALUES = 1024 };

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
