/* A task's rows against a tile of slots, and what both ways of scoring them share. */
#ifndef TARE_CPU_ATTENTION_TILE_H
#define TARE_CPU_ATTENTION_TILE_H

#include "plugins/cpu/attention/kernels/bands.h"
#include "plugins/cpu/vector/functions.h"
#include "support/numbers.h"

struct tile {
    const struct attention *attention;
    const struct attention_task *task;
    int64_t first, length;            /* of its slots, which are at most TILE_SLOTS */
    int64_t row_step, slot_step;      /* of the scores, in floats */
    int64_t first_row, end_row;       /* rows outside these see none of it */
    struct span spans[MAX_TASK_ROWS]; /* what each row sees, counted from `first` */
    struct span used;                 /* by any row */
};

#define NO_SLOTS ((struct span){TILE_SLOTS, 0})

static inline bool is_empty(struct span span) {
    return span.first >= span.end;
}

static inline struct span span_union(struct span a, struct span b) {
    return (struct span){min_i64(a.first, b.first), max_i64(a.end, b.end)};
}

static inline struct span span_intersection(struct span a, struct span b) {
    return (struct span){max_i64(a.first, b.first), min_i64(a.end, b.end)};
}

/* e^x for x up to 0, within 2e-7 plus the rounding of x; exactly 0 from -88 down. That is
 * enough for weights that are only summed, and takes fewer instructions than exp_up_to_one. */
INLINE vec exp_of_negative(vec x) {
    x = vec_max(vec_set(-88), x);
    /* The low bits of `shifted` are the exponent field of the nearest power of two. */
    vec shifted = vec_fma(x, vec_set((float)M_LOG2E), vec_set(VEC_ROUNDER + 127));
    vec r = vec_fma(x, vec_set((float)M_LOG2E), (VEC_ROUNDER + 127) - shifted);
    /* The polynomial nearest to 2^r, in relative error, from -1/2 to 1/2. */
    vec p = vec_fma(r, vec_set(0.00132647274f), vec_set(0.00967151297f));
    p = vec_fma(p, r, vec_set(0.0555073375f));
    p = vec_fma(p, r, vec_set(0.240222421f));
    p = vec_fma(p, r, vec_set(0.693146978f));
    return vec_fma(p, r, vec_set(1)) * (vec)((uvec)shifted << 23);
}

/* Rows go through the products in bands of nearly equal height. */
static inline int64_t band_count(int64_t rows) {
    return divide_up(rows, MAX_BAND_ROWS);
}

static inline int64_t band_height(int64_t rows_left) {
    return rows_left >= 3 * MAX_BAND_ROWS ? MAX_BAND_ROWS
                                          : (int64_t)divide_up(rows_left, band_count(rows_left));
}

static inline const float *task_query(const struct attention *attention,
                                      const struct attention_task *task, int64_t row) {
    uint32_t number = (uint32_t)(task->first_row + row), group = (uint32_t)attention->group;
    return tensor_at(&attention->queries, 0, number / group, task->head * group + number % group);
}

/* Brings what a row has gathered so far to the scale of a new largest score. */
INLINE void rescale_output(const struct tile *tile, int64_t row, float factor) {
    int64_t width = tile->attention->padded_width;
    float *output = tile->task->outputs + row * width;
    for (int64_t i = 0; i < width; i += VEC_LANES)
        vec_store(output + i, vec_load(output + i) * factor);
}

/* Scoring with a row in each lane; see crosswise.c. The first readies the queries and the tile's
 * shape. The second leaves e^(score - largest) in the scores, and updates the rows' weights. */
void ISA_NAME(crosswise_start)(struct tile *tile);
void ISA_NAME(crosswise_weigh)(const struct tile *tile);

#endif
