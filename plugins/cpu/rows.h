/* Operators on one row of floats, for every family to build on. `y` may be the same as an input. */
#ifndef TARE_CPU_ROWS_H
#define TARE_CPU_ROWS_H

#include "plugins/cpu/family.h"

static inline bool op_is_norm(tare_op op) {
    return op == TARE_OP_LAYER_NORM || op == TARE_OP_RMS_NORM;
}

static inline bool op_is_binary(tare_op op) {
    return op >= TARE_OP_ADD && op <= TARE_OP_DIVIDE;
}

static inline bool op_is_unary(tare_op op) {
    return op >= TARE_OP_RELU && op <= TARE_OP_ELU;
}

/* Up to this width, a call for each row costs more than its arithmetic. */
enum { SHORT_ROW = 16 };

struct norm {
    tare_op op;
    float epsilon;
    const float *gain; /* or null */
    const float *bias; /* or null */
};

static inline struct norm job_norm(const struct job *job, const tare_node *node) {
    return (struct norm){node->op, node->real, (const float *)job_tensor(job, node->inputs[1]).data,
                         (const float *)job_tensor(job, node->inputs[2]).data};
}

typedef void row_norm_function(const struct norm *norm, float *y, const float *x, int64_t width);
typedef void row_unary_function(tare_op op, float *y, const float *x, int64_t width);
/* A step is 1, or 0 to use one value for the whole row. */
typedef void row_binary_function(tare_op op, float *y, const float *a, int a_step, const float *b,
                                 int b_step, int64_t width);
/* TARE_OP_SOFTMAX, or a reduction, which writes one value. */
typedef void row_reduce_function(tare_op op, float *y, const float *x, int64_t width);
/* The same for many rows of 1 to SHORT_ROW values, with a row in each lane. Strides count floats,
 * and the results of a reduction are dense. */
typedef void short_rows_reduce_function(tare_op op, float *y, int64_t y_stride, const float *x,
                                        int64_t x_stride, int64_t rows, int width);
/* Writes only the first 2 * pairs values. */
typedef void row_rotate_function(tare_pairing pairing, float *y, const float *x,
                                 const float *cosines, const float *sines, int64_t pairs);

ISA_DECLARE(row_norm_function, row_norm);
ISA_DECLARE(row_unary_function, row_unary);
ISA_DECLARE(row_binary_function, row_binary);
ISA_DECLARE(row_reduce_function, row_reduce);
ISA_DECLARE(short_rows_reduce_function, short_rows_reduce);
ISA_DECLARE(row_rotate_function, row_rotate);

#endif
