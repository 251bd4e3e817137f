/* Scores for F32 keys that lie as a product left them, [slots, heads, width]. Here it is the
 * queries that are turned on their side, once, so that a vector holds one slot's scores for several
 * rows. The keys are then used in place, and softmax needs no step across lanes, which is most of
 * the work in a short span. */
#include "plugins/cpu/attention/kernels/tile.h"

#include <float.h>

/* Short, so that a tile's values stay in the first cache. */
enum { CROSSWISE_SLOTS = 96 };

void ISA_NAME(crosswise_start)(struct tile *tile) {
    const struct attention *attention = tile->attention;
    const struct attention_task *task = tile->task;
    int64_t width = attention->keys.width, stride = round_up(task->row_count, VEC_LANES);
    tile->length = CROSSWISE_SLOTS;
    tile->row_step = 1;
    tile->slot_step = stride;
    for (int64_t row = 0; row < task->row_count; row += VEC_LANES) {
        const float *queries[VEC_LANES];
        for (int lane = 0; lane < VEC_LANES; lane++)
            queries[lane] = task_query(attention, task, min_i64(row + lane, task->row_count - 1));
        for (int64_t i = 0; i < width; i += VEC_LANES) {
            vec square[VEC_LANES];
            UNROLL
            for (int lane = 0; lane < VEC_LANES; lane++)
                square[lane] = vec_load_part(queries[lane] + i, width - i) * attention->scale;
            vec_transpose(square);
            UNROLL
            for (int lane = 0; lane < VEC_LANES; lane++)
                vec_store(task->queries + (i + lane) * stride + row, square[lane]);
        }
    }
}

/* keys [slots, width] times queries [width, rows] -> scores [slots, rows] */
static void score(const struct tile *tile) {
    const struct attention_task *task = tile->task;
    const struct cache *keys = &tile->attention->keys;
    struct cache_panel queries = {(const char *)task->queries, PANEL_F32,
                                  tile->slot_step * (int64_t)sizeof(float),
                                  KEY_BLOCK * sizeof(float)};
    struct lookahead none = no_lookahead(&queries);
    struct band band = {
        .c_stride = tile->slot_step,
        .a_stride = keys->slot_stride / (int64_t)sizeof(float),
        .a_step = 1,
        .columns = {0, task->row_count},
        .depth = {0, keys->width},
    };
    for (int64_t slot = tile->used.first; slot < tile->used.end; slot += band.rows) {
        band.rows = band_height(tile->used.end - slot);
        band.c = task->scores + slot * tile->slot_step;
        band.a = cache_at(keys, task->head, tile->first + slot);
        ISA_NAME(band_multiply)(&band, &queries, &none);
    }
}

/* For the `count` rows from `row`, which share a vector. */
static void mask_lanes(const struct tile *tile, int64_t row, int64_t count) {
    struct span shared = tile->used;
    for (int64_t lane = 0; lane < count; lane++)
        shared = span_intersection(shared, tile->spans[row + lane]);
    if (shared.first == tile->used.first && shared.end == tile->used.end)
        return;
    ivec firsts = {0}, ends = {0};
    for (int64_t lane = 0; lane < count; lane++) {
        firsts[lane] = (int32_t)tile->spans[row + lane].first;
        ends[lane] = (int32_t)tile->spans[row + lane].end;
    }
    for (int32_t slot = (int32_t)tile->used.first; slot < tile->used.end; slot++) {
        float *scores = tile->task->scores + slot * tile->slot_step + row;
        vec_store(scores, vec_select((slot >= firsts) & (slot < ends), vec_load(scores),
                                     vec_set(-INFINITY)));
    }
}

static void weigh_lanes(const struct tile *tile, int64_t row, int64_t count) {
    struct row_weight *weights = tile->task->weights + row;
    int64_t step = tile->slot_step, slots = tile->used.end - tile->used.first;
    float *scores = tile->task->scores + tile->used.first * step + row;
    float before[VEC_LANES] = {0}, raised[VEC_LANES], factors[VEC_LANES], sums[VEC_LANES];
    for (int64_t lane = 0; lane < count; lane++)
        before[lane] = weights[lane].largest;
    vec largest = vec_set(-FLT_MAX), sum = vec_zero();
    for (int64_t slot = 0; slot < slots; slot++)
        largest = vec_max(vec_load(scores + slot * step), largest);
    largest = vec_max(vec_load(before), largest);
    for (int64_t slot = 0; slot < slots; slot++) {
        vec power = exp_of_negative(vec_load(scores + slot * step) - largest);
        vec_store(scores + slot * step, power);
        sum += power;
    }
    vec_store(raised, largest);
    vec_store(factors, exp_of_negative(vec_load(before) - largest));
    vec_store(sums, sum);
    for (int64_t lane = 0; lane < count; lane++) {
        if (raised[lane] > before[lane] && weights[lane].sum != 0)
            rescale_output(tile, row + lane, factors[lane]);
        weights[lane] =
            (struct row_weight){raised[lane], weights[lane].sum * factors[lane] + sums[lane]};
    }
}

void ISA_NAME(crosswise_weigh)(const struct tile *tile) {
    score(tile);
    for (int64_t row = 0; row < tile->task->row_count; row += VEC_LANES) {
        int64_t count = min_i64(tile->task->row_count - row, VEC_LANES);
        mask_lanes(tile, row, count);
        weigh_lanes(tile, row, count);
    }
}
