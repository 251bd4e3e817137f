#include "plugins/cpu/convert.h"

#include "plugins/cpu/vector/vector.h"
#include "support/numbers.h"

enum { BLOCK = 16 }; /* of a transposition: floats in a cache line */

static void encode_q8(struct q8_block *block, const float *from) {
    vec largest = vec_zero(), poison = vec_zero();
    UNROLL
    for (int i = 0; i < Q8_VALUES; i += VEC_LANES) {
        largest = vec_max(largest, vec_abs(vec_load(from + i)));
        poison += vec_load(from + i) * 0;
    }
    /* A value that is not finite makes the whole block NaN, and so is never lost. */
    float scale = vec_largest(largest) / 127 + vec_sum(poison);
    float inverse = scale > 0x1p-100f ? 1 / scale : 0;
    block->scale = f32_to_f16(scale);
    int32_t levels[Q8_VALUES];
    UNROLL
    for (int i = 0; i < Q8_VALUES; i += VEC_LANES) {
        ivec some = vec_to_integers(vec_load(from + i) * inverse);
        memcpy(levels + i, &some, sizeof some);
    }
    /* Compilers narrow a whole array with packs, but one vector lane by lane. */
    for (int i = 0; i < Q8_VALUES; i++)
        block->values[i] = (int8_t)levels[i];
}

void ISA_NAME(row_encode)(tare_type type, void *to, const float *from, int64_t count) {
    if (type == TARE_TYPE_Q8_0)
        for (int64_t i = 0; i < count / Q8_VALUES; i++)
            encode_q8((struct q8_block *)to + i, from + i * Q8_VALUES);
    else
        for (int64_t i = 0; i < count; i += VEC_LANES)
            vec_store_f16_part((uint16_t *)to + i, vec_load_part(from + i, count - i), count - i);
}

INLINE vec load_as(tare_type type, const void *row, int64_t first, int64_t count) {
    if (type == TARE_TYPE_F32)
        return vec_load_part((const float *)row + first, count);
    if (type == TARE_TYPE_F16)
        return vec_load_f16_part((const uint16_t *)row + first, count);
    if (type == TARE_TYPE_BF16)
        return vec_load_bf16_part((const uint16_t *)row + first, count);
    const struct q8_block *block = (const struct q8_block *)row + first / Q8_VALUES;
    return vec_load_i8(block->values + first % Q8_VALUES) * f16_to_f32(block->scale);
}

/* For BF16 this only undoes load_as, and does not round. */
INLINE void store_as(tare_type type, void *row, int64_t first, vec x, int64_t count) {
    if (type == TARE_TYPE_F32 && count == VEC_LANES) {
        vec_store((float *)row + first, x);
    } else if (type == TARE_TYPE_F32) {
        /* Quicker than a masked store, which a narrow matrix would need for every row. */
        UNROLL
        for (int lane = 0; lane < VEC_LANES - 1; lane++)
            if (lane < count)
                ((float *)row)[first + lane] = x[lane];
    } else if (type == TARE_TYPE_F16) {
        vec_store_f16_part((uint16_t *)row + first, x, count);
    } else {
        typedef uint16_t halves __attribute__((vector_size(VEC_LANES * 2)));
        halves bits = __builtin_convertvector((uvec)x >> 16, halves);
        memcpy((uint16_t *)row + first, &bits, count * sizeof(uint16_t));
    }
}

INLINE void transpose_square(const struct transposition *matrix, tare_type to_type,
                             tare_type from_type, int64_t row, int64_t column, int64_t rows,
                             int64_t columns) {
    const char *from = matrix->from + row * matrix->from_stride;
    char *to = matrix->to + column * matrix->to_stride;
    int64_t from_stride = matrix->from_stride, to_stride = matrix->to_stride;
    vec square[VEC_LANES];
    for (int i = 0; i < VEC_LANES; i++)
        square[i] =
            i < rows ? load_as(from_type, from + i * from_stride, column, columns) : vec_zero();
    vec_transpose(square);
    for (int i = 0; i < columns; i++)
        store_as(to_type, to + i * to_stride, row, square[i], rows);
}

static __attribute__((noinline)) void transpose_edge(const struct transposition *matrix,
                                                     tare_type to_type, tare_type from_type,
                                                     int64_t row, int64_t column) {
    transpose_square(matrix, to_type, from_type, row, column,
                     min_i64(VEC_LANES, matrix->rows - row),
                     min_i64(VEC_LANES, matrix->columns - column));
}

/* Rows may lie so that few of their lines fit a cache together, so a block uses each line whole. */
INLINE void transpose_block(const struct transposition *matrix, tare_type to_type,
                            tare_type from_type, int64_t first_row, int64_t first_column) {
    int64_t end_row = min_i64(first_row + BLOCK, matrix->rows);
    int64_t end_column = min_i64(first_column + BLOCK, matrix->columns);
    for (int64_t column = first_column; column < end_column; column += VEC_LANES) {
        for (int64_t row = first_row; row < end_row; row += VEC_LANES) {
            if (row + VEC_LANES <= end_row && column + VEC_LANES <= end_column)
                transpose_square(matrix, to_type, from_type, row, column, VEC_LANES, VEC_LANES);
            else
                transpose_edge(matrix, to_type, from_type, row, column);
        }
    }
}

/* A processor does not foresee so many streams. */
INLINE void fetch_block(const struct transposition *matrix, tare_type to_type, tare_type from_type,
                        int64_t row, int64_t column) {
    for (int64_t i = row; i < min_i64(row + BLOCK, matrix->rows); i++)
        __builtin_prefetch(matrix->from + i * matrix->from_stride + values_bytes(from_type, column),
                           0, 2);
    for (int64_t i = column; i < min_i64(column + BLOCK, matrix->columns); i++)
        __builtin_prefetch(matrix->to + i * matrix->to_stride + row * type_bytes(to_type), 1, 2);
}

INLINE void transpose_as(const struct transposition *matrix, tare_type to_type,
                         tare_type from_type) {
    for (int64_t row = 0; row < matrix->rows; row += BLOCK) {
        for (int64_t column = 0; column < matrix->columns; column += BLOCK) {
            if (row + BLOCK < matrix->rows)
                fetch_block(matrix, to_type, from_type, row + BLOCK, column);
            transpose_block(matrix, to_type, from_type, row, column);
        }
    }
}

void ISA_NAME(transpose)(const struct transposition *matrix) {
    tare_type to = matrix->to_type, from = matrix->from_type;
    /* F32 and BF16 pass through a vector with their bits unchanged, so they serve for all types of
     * their size. */
    if (to == from && type_bytes(to) == 4)
        transpose_as(matrix, TARE_TYPE_F32, TARE_TYPE_F32);
    else if (to == from)
        transpose_as(matrix, TARE_TYPE_BF16, TARE_TYPE_BF16);
    else if (from == TARE_TYPE_F32)
        transpose_as(matrix, TARE_TYPE_F16, TARE_TYPE_F32);
    else if (from == TARE_TYPE_F16)
        transpose_as(matrix, TARE_TYPE_F32, TARE_TYPE_F16);
    else if (from == TARE_TYPE_BF16)
        transpose_as(matrix, TARE_TYPE_F32, TARE_TYPE_BF16);
    else
        transpose_as(matrix, TARE_TYPE_F32, TARE_TYPE_Q8_0);
}
