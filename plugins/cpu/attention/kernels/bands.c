#include "plugins/cpu/attention/kernels/bands.h"

#include "plugins/cpu/vector/vector.h"
#include "support/numbers.h"

enum { MAX_VECTORS = VEC_LANES > 8 ? 4 : 8, LINE_BYTES = 64 };

/* As wide as fits three quarters of the registers. */
INLINE int vectors_for(int rows) {
    int fitting = VEC_REGISTERS * 3 / 4 / rows;
    return fitting >= MAX_VECTORS ? MAX_VECTORS : fitting >= 4 ? 4 : 2;
}

INLINE int64_t column_offset(tare_type type, int64_t block_stride, uint64_t column) {
    return column / KEY_BLOCK * block_stride + column % KEY_BLOCK * type_bytes(type);
}

INLINE vec load_column(tare_type type, const char *row, int64_t block_stride, int vector) {
    const void *from = row + column_offset(type, block_stride, vector * VEC_LANES);
    return type == TARE_TYPE_F16 ? vec_load_f16(from) : vec_load(from);
}

INLINE void fetch(uintptr_t address) {
    __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr)
}

/* One tile of the product, held in registers. */
INLINE void multiply_tile(const struct band *band, const struct cache_panel *panel,
                          struct lookahead *lookahead, int64_t column, tare_type type, int rows,
                          int vectors) {
    int64_t step = panel->step, block_stride = panel->block_stride;
    int64_t a_stride = band->a_stride, c_stride = band->c_stride;
    int64_t a_step = band->a_step;
    const float *a = band->a + band->depth.first * a_step;
    const char *b =
        panel->data + band->depth.first * step + column_offset(type, block_stride, column);
    float *c = band->c + column;
    int step_bytes = vectors * VEC_LANES * (int)type_bytes(type);
    uintptr_t next = lookahead->keys, gap = lookahead->values - next;
    int64_t pace = divide_up(lookahead->pace * step_bytes, 2 * LINE_BYTES);

    vec sums[MAX_BAND_ROWS][MAX_VECTORS];
    UNROLL
    for (int row = 0; row < rows; row++) {
        UNROLL
        for (int i = 0; i < vectors; i++)
            sums[row][i] = band->adds ? vec_load(c + row * c_stride + i * VEC_LANES) : vec_zero();
    }
    for (int64_t left = band->depth.end - band->depth.first; left > 0;
         left--, a += a_step, b += step, next += pace) {
        UNROLL
        for (int byte = 0; byte < step_bytes; byte += 2 * LINE_BYTES) {
            fetch(next + byte);
            fetch(next + gap + byte);
        }
        /* The compiler loads each operand once; the order decides which side stays in registers. */
        UNROLL
        for (int n = 0; n < rows * vectors; n++) {
            int row = rows < vectors ? n % rows : n / vectors;
            int i = rows < vectors ? n / rows : n % vectors;
            sums[row][i] = vec_fma(vec_set(a[row * a_stride]),
                                   load_column(type, b, block_stride, i), sums[row][i]);
        }
    }
    UNROLL
    for (int row = 0; row < rows; row++) {
        UNROLL
        for (int i = 0; i < vectors; i++)
            vec_store(c + row * c_stride + i * VEC_LANES, sums[row][i]);
    }
    lookahead->keys = next;
    lookahead->values = next + gap;
}

INLINE void multiply_rows(const struct band *band, const struct cache_panel *panel,
                          struct lookahead *lookahead, tare_type type, int rows) {
    int vectors = vectors_for(rows);
    int64_t column = band->columns.first, end = band->columns.end;
    for (; column + (vectors - 1) * VEC_LANES < end; column += vectors * VEC_LANES)
        multiply_tile(band, panel, lookahead, column, type, rows, vectors);
    for (; column < end; column += VEC_LANES)
        multiply_tile(band, panel, lookahead, column, type, rows, 1);
}

INLINE void multiply_as(const struct band *band, const struct cache_panel *panel,
                        struct lookahead *lookahead, tare_type type) {
    switch (band->rows) {
    case 1:
        multiply_rows(band, panel, lookahead, type, 1);
        break;
    case 2:
        multiply_rows(band, panel, lookahead, type, 2);
        break;
    case 3:
        multiply_rows(band, panel, lookahead, type, 3);
        break;
    case 4:
        multiply_rows(band, panel, lookahead, type, 4);
        break;
    case 5:
        multiply_rows(band, panel, lookahead, type, 5);
        break;
    default:
        multiply_rows(band, panel, lookahead, type, MAX_BAND_ROWS);
    }
}

void ISA_NAME(band_multiply)(const struct band *band, const struct cache_panel *panel,
                             struct lookahead *lookahead) {
    if (panel->type == TARE_TYPE_F16)
        multiply_as(band, panel, lookahead, TARE_TYPE_F16);
    else
        multiply_as(band, panel, lookahead, TARE_TYPE_F32);
}
