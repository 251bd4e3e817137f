#include "plugins/cpu/attention/kernels/bands.h"

#include "plugins/cpu/lines.h"
#include "plugins/cpu/vector/vector.h"
#include "support/numbers.h"

#include <stddef.h>

enum { MAX_VECTORS = VEC_LANES > 8 ? 4 : 8 };

/* As wide as fits three quarters of the registers. */
INLINE int vectors_for(enum panel_form form, int rows) {
    int fitting = (VEC_REGISTERS * 3 / 4 - (form == PANEL_Q8_VALUES)) / rows;
    return fitting >= MAX_VECTORS ? MAX_VECTORS : fitting >= 4 ? 4 : 2;
}

INLINE int64_t column_offset(enum panel_form form, int64_t block_stride, uint64_t column) {
    if (form == PANEL_Q8_VALUES)
        return column / Q8_VALUES * sizeof(struct q8_block) + column % Q8_VALUES;
    return column / KEY_BLOCK * block_stride + column % KEY_BLOCK * panel_value_bytes(form);
}

/* Of Q8_0 this gives the levels alone. */
INLINE vec load_column(enum panel_form form, const char *row, int64_t block_stride, int vector) {
    const char *from = row + column_offset(form, block_stride, vector * VEC_LANES);
    switch (form) {
    case PANEL_F32:
        return vec_load((const float *)from);
    case PANEL_F16:
        return vec_load_f16((const uint16_t *)from);
    case PANEL_Q8_KEYS:
        return vec_load_i8((const int8_t *)from + offsetof(struct q8_keys, values));
    default:
        return vec_load_i8((const int8_t *)from + offsetof(struct q8_block, values));
    }
}

/* One conversion of a vector costs less than moving a half into one. */
INLINE float scale_of(const struct q8_block *block) {
    return vec_load_f16(&block->scale)[0];
}

INLINE void fetch(uintptr_t address) {
    __builtin_prefetch((const void *)address); // NOLINT(performance-no-int-to-ptr)
}

/* One tile of the product, held in registers. */
INLINE void multiply_tile(const struct band *band, const struct cache_panel *panel,
                          struct lookahead *lookahead, int64_t column, enum panel_form form,
                          int rows, int vectors) {
    int64_t step = panel->step, block_stride = panel->block_stride;
    int64_t a_stride = band->a_stride, c_stride = band->c_stride;
    int64_t a_step = band->a_step;
    const float *a = band->a + band->depth.first * a_step;
    const char *first = panel->data + band->depth.first * step +
                        column_offset(form, block_stride, column),
               *b = first;
    float *c = band->c + column;
    int step_bytes = vectors * VEC_LANES * panel_value_bytes(form);
    uintptr_t next = lookahead->keys, gap = lookahead->values - next;
    int64_t pace = divide_up(lookahead->pace * step_bytes, 2 * CACHE_LINE);
    int64_t lead = vectors * VEC_LANES < Q8_VALUES ? column % Q8_VALUES : 0;

    vec sums[MAX_BAND_ROWS][MAX_VECTORS];
    UNROLL
    for (int row = 0; row < rows; row++) {
        UNROLL
        for (int i = 0; i < vectors; i++)
            sums[row][i] = form != PANEL_Q8_KEYS && band->adds
                               ? vec_load(c + row * c_stride + i * VEC_LANES)
                               : vec_zero();
    }
    for (int64_t left = band->depth.end - band->depth.first; left > 0;
         left--, a += a_step, b += step, next += pace) {
        UNROLL
        for (int byte = 0; byte < step_bytes; byte += 2 * CACHE_LINE) {
            fetch(next + byte);
            fetch(next + gap + byte);
        }
        /* The compiler loads each operand once; the order decides which side stays in registers. */
        UNROLL
        for (int n = 0; n < rows * vectors; n++) {
            int row = rows < vectors ? n % rows : n / vectors;
            int i = rows < vectors ? n / rows : n % vectors;
            vec values = load_column(form, b, block_stride, i);
            if (form == PANEL_Q8_VALUES)
                values *= scale_of((const struct q8_block *)(b - lead) + i * VEC_LANES / Q8_VALUES);
            sums[row][i] = vec_fma(vec_set(a[row * a_stride]), values, sums[row][i]);
        }
    }
    UNROLL
    for (int i = 0; i < vectors; i++) {
        UNROLL
        for (int row = 0; row < rows; row++) {
            float *to = c + row * c_stride + i * VEC_LANES;
            /* A scale has two bytes, so those of a tile start twice as far into their block. */
            if (form == PANEL_Q8_KEYS)
                sums[row][i] =
                    vec_fma(sums[row][i],
                            load_column(PANEL_F16, first + column % KEY_BLOCK, block_stride, i),
                            band->adds ? vec_load(to) : vec_zero());
            vec_store(to, sums[row][i]);
        }
    }
    lookahead->keys = next;
    lookahead->values = next + gap;
}

INLINE void multiply_rows(const struct band *band, const struct cache_panel *panel,
                          struct lookahead *lookahead, enum panel_form form, int rows) {
    int vectors = vectors_for(form, rows);
    int64_t column = band->columns.first, end = band->columns.end;
    for (; column + (vectors - 1) * VEC_LANES < end; column += vectors * VEC_LANES)
        multiply_tile(band, panel, lookahead, column, form, rows, vectors);
    for (; column < end; column += VEC_LANES)
        multiply_tile(band, panel, lookahead, column, form, rows, 1);
}

INLINE void multiply_as(const struct band *band, const struct cache_panel *panel,
                        struct lookahead *lookahead, enum panel_form form) {
    switch (band->rows) {
    case 1:
        multiply_rows(band, panel, lookahead, form, 1);
        break;
    case 2:
        multiply_rows(band, panel, lookahead, form, 2);
        break;
    case 3:
        multiply_rows(band, panel, lookahead, form, 3);
        break;
    case 4:
        multiply_rows(band, panel, lookahead, form, 4);
        break;
    case 5:
        multiply_rows(band, panel, lookahead, form, 5);
        break;
    default:
        multiply_rows(band, panel, lookahead, form, MAX_BAND_ROWS);
    }
}

/* Each block of dimensions is summed by itself, and its scales are applied to the sums. */
static void multiply_q8_keys(struct band band, struct cache_panel panel,
                             struct lookahead *lookahead) {
    int64_t blocks = band.depth.end / Q8_VALUES;
    band.depth.end = Q8_VALUES;
    for (; blocks > 0; blocks--) {
        multiply_as(&band, &panel, lookahead, PANEL_Q8_KEYS);
        band.a += Q8_VALUES * band.a_step;
        band.adds = true;
        panel.data += sizeof(struct q8_keys);
    }
}

void ISA_NAME(band_multiply)(const struct band *band, const struct cache_panel *panel,
                             struct lookahead *lookahead) {
    if (panel->form == PANEL_F16)
        multiply_as(band, panel, lookahead, PANEL_F16);
    else if (panel->form == PANEL_F32)
        multiply_as(band, panel, lookahead, PANEL_F32);
    else if (panel->form == PANEL_Q8_VALUES)
        multiply_as(band, panel, lookahead, PANEL_Q8_VALUES);
    else
        multiply_q8_keys(*band, *panel, lookahead);
}
