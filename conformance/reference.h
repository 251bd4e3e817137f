/* Weights of every type and their products, one value at a time and in double precision. */
#ifndef TARE_CONFORMANCE_REFERENCE_H
#define TARE_CONFORMANCE_REFERENCE_H

#include "conformance/trial.h"

extern const tare_type weight_types[15];

int64_t bytes_for(tare_type type, int64_t count);
/* The value numbered `index` in dense data. */
double weight_value(tare_type type, const uint8_t *data, int64_t index);

/* Random values of about 0.1, whose blocks differ in scale and sign. */
uint8_t *random_weights(struct trial *trial, tare_type type, int64_t count);
/* Gives the quantised block random F16 scales and leaves its other bytes. */
void randomize_scales(struct trial *trial, tare_type type, uint8_t *block);

/* Makes a row that 8 bits hold exactly for this type of weight, with scales that differ. */
void round_to_bytes(struct trial *trial, tare_type type, float *row, int64_t count);

/* Rows of weights, `row_step` values apart. */
struct matrix {
    tare_type type;
    const uint8_t *data;
    int64_t first, row_step;
    int64_t rows, depth;
};

/* Checks `got` [tokens][rows] against x [tokens][depth] times the matrix. It allows for F32's
 * rounding and, unless `is_exact`, for half a step of 8 bits in each value of x. */
void check_product(struct trial *trial, const float *got, const float *x, int64_t tokens,
                   struct matrix matrix, bool is_exact);

#endif
