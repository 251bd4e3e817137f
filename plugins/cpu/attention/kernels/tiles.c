/* One task of attention; attention.h has the outline. */
#include "plugins/cpu/attention/kernels/bands.h"
#include "plugins/cpu/vector/functions.h"
#include "support/numbers.h"

#include <float.h>

/* A task's rows against TILE_SLOTS slots from `first`. */
struct tile {
    const struct attention *attention;
    const struct attention_task *task;
    int64_t first;
    int64_t first_row, end_row;       /* rows outside these see none of it */
    struct span spans[MAX_TASK_ROWS]; /* what each row sees, counted from `first` */
    struct span used;                 /* by any row */
};

static const struct span nothing = {TILE_SLOTS, 0};

static bool is_empty(struct span span) {
    return span.first >= span.end;
}

static struct span span_union(struct span a, struct span b) {
    return (struct span){min_i64(a.first, b.first), max_i64(a.end, b.end)};
}

static struct span span_intersection(struct span a, struct span b) {
    return (struct span){max_i64(a.first, b.first), min_i64(a.end, b.end)};
}

/* e^x for x up to 0, within 2e-7 plus the rounding of x; exactly 0 from -88 down. */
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
static int64_t band_count(int64_t rows) {
    return divide_up(rows, MAX_BAND_ROWS);
}

static int64_t band_height(int64_t rows_left) {
    return rows_left >= 3 * MAX_BAND_ROWS ? MAX_BAND_ROWS
                                          : (int64_t)divide_up(rows_left, band_count(rows_left));
}

/* Spreads the fetching of one head's slots, from `slot` on, over the tile's products with `panel`.
 */
static struct lookahead look_ahead(const struct tile *tile, const struct cache_panel *panel,
                                   const struct cache *cache, int64_t slot) {
    if (slot >= tile->task->slots.end || cache->layout == LAYOUT_PUBLIC)
        return (struct lookahead){(uintptr_t)panel->data, 0};
    int64_t read_bytes =
        band_count(tile->end_row - tile->first_row) * cache->width * type_bytes(panel->type);
    return (struct lookahead){(uintptr_t)cache_at(cache, tile->task->head, slot),
                              divide_up(64 * cache->slot_stride, read_bytes)};
}

static void score(const struct tile *tile) {
    const struct attention *attention = tile->attention;
    const struct attention_task *task = tile->task;
    struct cache_panel keys =
        ISA_NAME(keys_panel)(&attention->keys, task->head, tile->first, tile->used, task->staged);
    struct lookahead values =
        look_ahead(tile, &keys, &attention->values, tile->first + tile->used.first);
    struct band band = {
        .c_stride = TILE_SLOTS,
        .a_stride = attention->padded_width,
        .depth = {0, attention->keys.width},
    };
    for (int64_t row = tile->first_row; row < tile->end_row; row += band.rows) {
        band.rows = band_height(tile->end_row - row);
        band.c = task->scores + row * TILE_SLOTS;
        band.a = task->queries + row * attention->padded_width;
        band.columns = nothing;
        for (int64_t i = row; i < row + band.rows; i++)
            band.columns = span_union(band.columns, tile->spans[i]);
        band.columns.first -= band.columns.first % KEY_BLOCK;
        ISA_NAME(band_multiply)(&band, &keys, &values);
    }
}

static void add_bias(const struct tile *tile, int64_t row, float *scores) {
    const struct attention *attention = tile->attention;
    int64_t number = tile->task->first_row + row, group = attention->group;
    const float *bias =
        tensor_at(&attention->bias, 0, tile->task->head * group + number % group, number / group);
    struct span span = tile->spans[row];
    for (int64_t i = span.first; i < span.end; i += VEC_LANES) {
        vec sum = vec_load_part(scores + i, span.end - i) +
                  vec_load_part(bias + tile->first + i, span.end - i);
        vec_store_part(scores + i, sum, span.end - i);
    }
}

/* The span in whole blocks of keys. */
static struct span widen(struct span span) {
    return (struct span){span.first & -KEY_BLOCK, (span.end + KEY_BLOCK - 1) & -KEY_BLOCK};
}

/* Masks a row's scores, and brings what it has gathered so far to the scale of its new largest. */
static void raise_largest(const struct tile *tile, int64_t row) {
    const struct attention_task *task = tile->task;
    float *scores = task->scores + row * TILE_SLOTS;
    struct span span = tile->spans[row], wide = widen(span);
    if (tile->attention->bias.data)
        add_bias(tile, row, scores);
    for (int64_t i = wide.first; i < span.first; i++)
        scores[i] = -INFINITY;
    for (int64_t i = span.end; i < wide.end; i++)
        scores[i] = -INFINITY;

    struct row_weight *weight = &task->weights[row];
    vec largest = vec_set(weight->largest);
    for (int64_t block = wide.first; block < wide.end; block += KEY_BLOCK) {
        vec in_block = vec_load(scores + block);
        UNROLL
        for (int i = VEC_LANES; i < KEY_BLOCK; i += VEC_LANES)
            in_block = vec_max(in_block, vec_load(scores + block + i));
        largest = vec_max(largest, in_block);
    }
    float raised = vec_largest(largest);
    if (!(raised > weight->largest))
        return;
    vec factor = exp_of_negative(vec_set(weight->largest - raised));
    int64_t width = tile->attention->padded_width;
    float *output = task->outputs + row * width;
    for (int64_t i = 0; i < width; i += VEC_LANES)
        vec_store(output + i, vec_load(output + i) * factor);
    *weight = (struct row_weight){raised, weight->sum * factor[0]};
}

static void exponentiate(const struct tile *tile, int64_t row) {
    float *scores = tile->task->scores + row * TILE_SLOTS;
    struct row_weight *weight = &tile->task->weights[row];
    struct span wide = widen(tile->spans[row]);
    vec largest = vec_set(weight->largest), sum = vec_zero();
    for (int64_t block = wide.first; block < wide.end; block += KEY_BLOCK) {
        UNROLL
        for (int i = 0; i < KEY_BLOCK; i += VEC_LANES) {
            vec power = exp_of_negative(vec_load(scores + block + i) - largest);
            vec_store(scores + block + i, power);
            sum += power;
        }
    }
    weight->sum += vec_sum(sum);
}

static void add_values(const struct tile *tile, const struct cache_panel *values,
                       struct lookahead *keys, int64_t row, int64_t rows, struct span slots) {
    if (is_empty(slots))
        return;
    int64_t width = tile->attention->padded_width;
    struct band band = {
        .c = tile->task->outputs + row * width,
        .a = tile->task->scores + row * TILE_SLOTS,
        .c_stride = width,
        .a_stride = TILE_SLOTS,
        .rows = rows,
        .columns = {0, tile->attention->values.width},
        .depth = slots,
        .adds = true,
    };
    ISA_NAME(band_multiply)(&band, values, keys);
}

/* A weight of 0 would not hide a stale NaN, so no row meets a value outside its span: a band goes
 * together through the slots that all its rows see, and row by row through the others. */
static void gather_values(const struct tile *tile) {
    const struct attention *attention = tile->attention;
    struct cache_panel values =
        ISA_NAME(values_panel)(&attention->values, tile->task->head, tile->first, tile->used,
                               tile->end_row - tile->first_row, tile->task->staged);
    struct lookahead keys = look_ahead(tile, &values, &attention->keys, tile->first + TILE_SLOTS);
    for (int64_t row = tile->first_row, rows; row < tile->end_row; row += rows) {
        rows = band_height(tile->end_row - row);
        struct span shared = tile->used;
        for (int64_t i = row; i < row + rows; i++)
            shared = span_intersection(shared, tile->spans[i]);
        if (is_empty(shared))
            shared = (struct span){0, 0};
        for (int64_t i = row; i < row + rows; i++)
            add_values(tile, &values, &keys, i, 1,
                       (struct span){tile->spans[i].first, shared.first});
        add_values(tile, &values, &keys, row, rows, shared);
        for (int64_t i = row; i < row + rows; i++)
            add_values(tile, &values, &keys, i, 1,
                       span_intersection(tile->spans[i], (struct span){shared.end, TILE_SLOTS}));
    }
}

/* Sets the tile's rows and spans, given what each row sees of the whole task. */
static void clip_spans(struct tile *tile, const struct span *spans) {
    struct span slots = {tile->first, tile->first + TILE_SLOTS};
    tile->used = nothing;
    tile->first_row = tile->task->row_count;
    tile->end_row = 0;
    for (int64_t row = 0; row < tile->task->row_count; row++) {
        struct span seen = span_intersection(spans[row], slots);
        tile->spans[row] = nothing;
        if (is_empty(seen))
            continue;
        tile->spans[row] = (struct span){seen.first - tile->first, seen.end - tile->first};
        tile->used = span_union(tile->used, tile->spans[row]);
        tile->first_row = min_i64(tile->first_row, row);
        tile->end_row = row + 1;
    }
}

static void start_row(const struct attention *attention, const struct attention_task *task,
                      int64_t row, const float *query) {
    int64_t width = attention->keys.width, start = row * attention->padded_width;
    for (int64_t i = 0; i < width; i += VEC_LANES)
        vec_store(task->queries + start + i,
                  vec_load_part(query + i, width - i) * attention->scale);
    memset(task->outputs + start, 0, attention->padded_width * sizeof(float));
    /* Not minus infinity, which would make NaN of a score that a bias has masked. */
    task->weights[row] = (struct row_weight){-FLT_MAX, 0};
}

static void attend(const struct attention *attention, const struct attention_task *task) {
    struct span spans[MAX_TASK_ROWS], seen = {task->slots.end, task->slots.first};
    int64_t token = task->first_row / attention->group, member = task->first_row % attention->group;
    for (int64_t row = 0; row < task->row_count; row++) {
        start_row(attention, task, row,
                  tensor_at(&attention->queries, 0, token, task->head * attention->group + member));
        spans[row] = token_span(attention, token, task->slots);
        if (!is_empty(spans[row]))
            seen = span_union(seen, spans[row]);
        if (++member == attention->group) {
            member = 0;
            token++;
        }
    }
    struct tile tile;
    tile.attention = attention;
    tile.task = task;
    tile.first = seen.first - (seen.first - task->slots.first) % TILE_SLOTS;
    for (; tile.first < seen.end && !job_cancelled(attention->job); tile.first += TILE_SLOTS) {
        clip_spans(&tile, spans);
        if (is_empty(tile.used))
            continue;
        score(&tile);
        for (int64_t row = tile.first_row; row < tile.end_row; row++)
            if (!is_empty(tile.spans[row]))
                raise_largest(&tile, row);
        for (int64_t row = tile.first_row; row < tile.end_row; row++)
            exponentiate(&tile, row);
        gather_values(&tile);
    }
}

static void finish(const struct attention *attention, float *result, const float *outputs,
                   const struct row_weight *weights, int64_t count, int64_t row_stride) {
    float largest = -FLT_MAX, sum = 0, factors[MAX_SPLITS];
    for (int64_t part = 0; part < count; part++)
        if (weights[part * row_stride].largest > largest)
            largest = weights[part * row_stride].largest;
    for (int64_t part = 0; part < count; part++) {
        factors[part] = exp_of_negative(vec_set(weights[part * row_stride].largest - largest))[0];
        sum += factors[part] * weights[part * row_stride].sum;
    }
    float scale = sum == 0 ? 0 : 1 / sum;
    int64_t width = attention->keys.width, stride = row_stride * attention->padded_width;
    for (int64_t i = 0; i < width; i += VEC_LANES) {
        vec total = vec_zero();
        for (int64_t part = 0; part < count; part++)
            total = vec_fma(vec_set(factors[part]), vec_load(outputs + part * stride + i), total);
        vec_store_part(result + i, total * scale, width - i);
    }
}

const struct attention_kernels ISA_NAME(attention_kernels) = {attend, finish};
