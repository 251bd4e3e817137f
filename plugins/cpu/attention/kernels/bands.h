/* The small matrix product at the heart of attention, and the tiles of the cache that feed it. */
#ifndef TARE_CPU_ATTENTION_BANDS_H
#define TARE_CPU_ATTENTION_BANDS_H

#include "plugins/cpu/attention/attention.h"

enum { MAX_BAND_ROWS = 6 };

enum panel_form {
    PANEL_F32,
    PANEL_F16,
    PANEL_Q8_KEYS,  /* struct q8_keys, along a depth that starts at 0 */
    PANEL_Q8_VALUES /* struct q8_block, along columns that start at 0 */
};

static inline int panel_value_bytes(enum panel_form form) {
    return form == PANEL_F32 ? 4 : form == PANEL_F16 ? 2 : 1;
}

/* The right-hand matrix, [depth, columns], whose columns come in dense runs of KEY_BLOCK. */
struct cache_panel {
    const char *data;
    enum panel_form form;
    int64_t step;         /* in bytes, along the depth */
    int64_t block_stride; /* in bytes, from one run of columns to the next */
};

/* Memory to fetch while a product runs, so that later ones need not wait for it. Memory gives two
 * streams at once about a fifth faster than one. */
struct lookahead {
    uintptr_t keys, values;
    int64_t pace; /* bytes of each, for every 128 of the panel that are read */
};

static inline struct lookahead no_lookahead(const struct cache_panel *panel) {
    return (struct lookahead){(uintptr_t)panel->data, (uintptr_t)panel->data, 0};
}

/* c[rows, columns] = a[rows, depth] times the panel, plus c if `adds`. Columns are taken in whole
 * vectors from a multiple of KEY_BLOCK. An element's value does not depend on the rows or columns
 * that are computed with it. */
struct band {
    float *c;
    const float *a;
    int64_t c_stride, a_stride; /* in floats */
    int64_t a_step;             /* along the depth, in floats */
    int64_t rows;               /* 1 to MAX_BAND_ROWS */
    struct span columns, depth;
    bool adds;
};

void ISA_NAME(band_multiply)(const struct band *band, const struct cache_panel *panel,
                             struct lookahead *lookahead);

/* The `used` slots, counted from `tile`, of one head, as a panel: keys as [width, slots] and values
 * as [slots, width]. It is the cache's own memory if the format allows; otherwise the slots are
 * converted into `staged`. `row_count` rows will read it. */
struct cache_panel ISA_NAME(keys_panel)(const struct cache *keys, int64_t head, int64_t tile,
                                        struct span used, int64_t row_count, float *staged);
struct cache_panel ISA_NAME(values_panel)(const struct cache *values, int64_t head, int64_t tile,
                                          struct span used, int64_t row_count, float *staged);

#endif
