/* Copying values from one element type to another. */
#ifndef TARE_CPU_CONVERT_H
#define TARE_CPU_CONVERT_H

#include "plugins/cpu/isa.h"

#include <stdbool.h>

enum { Q8_VALUES = 32 };

/* TARE_TYPE_Q8_0, the one quantised type that state can have. */
struct q8_block {
    uint16_t scale; /* F16 */
    int8_t values[Q8_VALUES];
};

static inline bool type_is_quantised(tare_type type) {
    return type != TARE_TYPE_F32 && type != TARE_TYPE_F16 && type != TARE_TYPE_BF16 &&
           type != TARE_TYPE_I32;
}

/* Of one element of an unquantised type. */
static inline int64_t type_bytes(tare_type type) {
    return type == TARE_TYPE_F16 || type == TARE_TYPE_BF16 ? 2 : 4;
}

/* Of `count` values of Q8_0 or an unquantised type. */
static inline int64_t values_bytes(tare_type type, int64_t count) {
    return type == TARE_TYPE_Q8_0 ? count / Q8_VALUES * (int64_t)sizeof(struct q8_block)
                                  : count * type_bytes(type);
}

/* Any weight type to F32, F32 to F16 or Q8_0, or an unquantised type to itself. */
void convert_row(enum isa isa, tare_type to_type, void *to, tare_type from_type, const void *from,
                 int64_t count);

/* Element (row, column) of `from` becomes element (column, row) of `to`. The types are as above,
 * except that `from` may be Q8_0 but no other quantised type, and `to` is not quantised. */
struct transposition {
    tare_type to_type, from_type;
    char *to;
    const char *from;
    int64_t to_stride, from_stride; /* in bytes, from row to row */
    int64_t rows, columns;          /* of `from` */
};

typedef void transpose_function(const struct transposition *matrix);
/* `type` is F16 or Q8_0. */
typedef void row_encode_function(tare_type type, void *to, const float *from, int64_t count);

/* `type` is from Q4_0 to Q6_K, and `count` a whole number of its blocks. Returns the bytes written.
 */
typedef int64_t quantize_function(tare_type type, void *to, const float *from, int64_t count);

ISA_DECLARE(transpose_function, transpose);
ISA_DECLARE(row_encode_function, row_encode);
ISA_DECLARE(quantize_function, quantize);

#endif
