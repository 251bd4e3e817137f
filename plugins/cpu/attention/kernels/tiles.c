/* One task of attention; attention.h has the outline. */
#include "plugins/cpu/attention/kernels/tile.h"

#include <float.h>

/* Where a slot lies, counting on past the task's end into the next; `otherwise` if that is unknown.
 */
static uintptr_t find_ahead(const struct attention_task *task, const struct cache *cache,
                            int64_t slot, uintptr_t otherwise) {
    bool is_own = slot < task->slots.end;
    if (!is_own && task->next_head < 0)
        return otherwise;
    slot += is_own ? 0 : task->next_slot - task->slots.end;
    return (uintptr_t)cache_at(cache, is_own ? task->head : task->next_head, 0) +
           slot * cache->slot_stride;
}

/* Each of a tile's two products, numbered by `half`, fetches half a tile of keys and of values: the
 * keys one tile ahead, and the values half as far. */
static struct lookahead look_ahead(const struct tile *tile, const struct cache_panel *panel,
                                   int half) {
    const struct cache *keys = &tile->attention->keys, *values = &tile->attention->values;
    const struct attention_task *task = tile->task;
    struct lookahead ahead = no_lookahead(panel);
    if (keys->layout == LAYOUT_PUBLIC || values->layout == LAYOUT_PUBLIC)
        return ahead;
    int64_t lead = min_i64(task->slots.end - task->slots.first, TILE_SLOTS);
    int64_t slot = tile->first + tile->used.first + half * (tile->used.end - tile->used.first) / 2;
    int64_t read_bytes =
        band_count(tile->end_row - tile->first_row) * keys->width * panel_value_bytes(panel->form);
    ahead.keys = find_ahead(task, keys, slot + lead, ahead.keys);
    ahead.values = find_ahead(task, values, slot + lead / 2, ahead.values);
    ahead.pace = divide_up(64 * keys->slot_stride, read_bytes);
    return ahead;
}

static void score(const struct tile *tile) {
    const struct attention *attention = tile->attention;
    const struct attention_task *task = tile->task;
    struct cache_panel keys = ISA_NAME(keys_panel)(&attention->keys, task->head, tile->first,
                                                   tile->used, attention->block_rows, task->staged);
    struct lookahead ahead = look_ahead(tile, &keys, 0);
    struct band band = {
        .c_stride = TILE_SLOTS,
        .a_stride = attention->padded_width,
        .a_step = 1,
        .depth = {0, attention->keys.width},
    };
    for (int64_t row = tile->first_row; row < tile->end_row; row += band.rows) {
        band.rows = band_height(tile->end_row - row);
        band.c = task->scores + row * TILE_SLOTS;
        band.a = task->queries + row * attention->padded_width;
        band.columns = NO_SLOTS;
        for (int64_t i = row; i < row + band.rows; i++)
            band.columns = span_union(band.columns, tile->spans[i]);
        band.columns.first -= band.columns.first % KEY_BLOCK;
        ISA_NAME(band_multiply)(&band, &keys, &ahead);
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
    float factor = exp_of_negative(vec_set(weight->largest - raised))[0];
    rescale_output(tile, row, factor);
    *weight = (struct row_weight){raised, weight->sum * factor};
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

/* As crosswise_start and crosswise_weigh, with a slot in each lane. */
static void start(struct tile *tile) {
    const struct attention *attention = tile->attention;
    int64_t width = attention->keys.width;
    tile->length = tile->row_step = TILE_SLOTS;
    tile->slot_step = 1;
    for (int64_t row = 0; row < tile->task->row_count; row++) {
        const float *query = task_query(attention, tile->task, row);
        for (int64_t i = 0; i < width; i += VEC_LANES)
            vec_store(tile->task->queries + row * attention->padded_width + i,
                      vec_load_part(query + i, width - i) * attention->scale);
    }
}

static void weigh(const struct tile *tile) {
    score(tile);
    for (int64_t row = tile->first_row; row < tile->end_row; row++)
        if (!is_empty(tile->spans[row]))
            raise_largest(tile, row);
    for (int64_t row = tile->first_row; row < tile->end_row; row++)
        exponentiate(tile, row);
}

static void add_values(const struct tile *tile, const struct cache_panel *values,
                       struct lookahead *ahead, int64_t row, int64_t rows, struct span slots) {
    if (is_empty(slots))
        return;
    int64_t width = tile->attention->padded_width;
    struct band band = {
        .c = tile->task->outputs + row * width,
        .a = tile->task->scores + row * tile->row_step,
        .c_stride = width,
        .a_stride = tile->row_step,
        .a_step = tile->slot_step,
        .rows = rows,
        .columns = {0, tile->attention->values.width},
        .depth = slots,
        .adds = true,
    };
    ISA_NAME(band_multiply)(&band, values, ahead);
}

/* A weight of 0 would not hide a stale NaN, so no row meets a value outside its span: a band goes
 * together through the slots that all its rows see, and row by row through the others. */
static void gather_values(const struct tile *tile) {
    const struct attention *attention = tile->attention;
    struct cache_panel values =
        ISA_NAME(values_panel)(&attention->values, tile->task->head, tile->first, tile->used,
                               tile->end_row - tile->first_row, tile->task->staged);
    struct lookahead ahead = look_ahead(tile, &values, 1);
    for (int64_t row = tile->first_row, rows; row < tile->end_row; row += rows) {
        rows = band_height(tile->end_row - row);
        struct span shared = tile->used;
        for (int64_t i = row; i < row + rows; i++)
            shared = span_intersection(shared, tile->spans[i]);
        if (is_empty(shared))
            shared = (struct span){0, 0};
        for (int64_t i = row; i < row + rows; i++)
            add_values(tile, &values, &ahead, i, 1,
                       (struct span){tile->spans[i].first, shared.first});
        add_values(tile, &values, &ahead, row, rows, shared);
        for (int64_t i = row; i < row + rows; i++)
            add_values(tile, &values, &ahead, i, 1,
                       span_intersection(tile->spans[i], (struct span){shared.end, TILE_SLOTS}));
    }
}

/* Sets the tile's rows and spans, given what each row sees of the whole task. */
static void clip_spans(struct tile *tile, const struct span *spans) {
    struct span slots = {tile->first, tile->first + tile->length};
    tile->used = NO_SLOTS;
    tile->first_row = tile->task->row_count;
    tile->end_row = 0;
    for (int64_t row = 0; row < tile->task->row_count; row++) {
        struct span seen = span_intersection(spans[row], slots);
        tile->spans[row] = NO_SLOTS;
        if (is_empty(seen))
            continue;
        tile->spans[row] = (struct span){seen.first - tile->first, seen.end - tile->first};
        tile->used = span_union(tile->used, tile->spans[row]);
        tile->first_row = min_i64(tile->first_row, row);
        tile->end_row = row + 1;
    }
}

/* The run's slots are the least range that holds all its `spans`, and start anywhere. */
static void attend_run(const struct attention *attention, const struct attention_task *run,
                       const struct span *spans) {
    struct span seen = run->slots;
    struct tile tile;
    tile.attention = attention;
    tile.task = run;
    tile.first = attention->is_crosswise ? seen.first : seen.first & -KEY_BLOCK;
    (attention->is_crosswise ? ISA_NAME(crosswise_start) : start)(&tile);
    for (; tile.first < seen.end && !job_cancelled(attention->job); tile.first += tile.length) {
        clip_spans(&tile, spans);
        if (is_empty(tile.used))
            continue;
        (attention->is_crosswise ? ISA_NAME(crosswise_weigh) : weigh)(&tile);
        gather_values(&tile);
    }
}

/* Rows of different texts or sequences have no slot in common, so each run of rows whose spans
 * overlap goes through its own slots. */
static void attend(const struct attention *attention, const struct attention_task *task) {
    struct span spans[MAX_TASK_ROWS] = {{0}};
    memset(task->outputs, 0, task->row_count * attention->padded_width * sizeof(float));
    for (uint32_t row = 0; row < task->row_count; row++) {
        spans[row] = token_span(
            attention, (uint32_t)(task->first_row + row) / (uint32_t)attention->group, task->slots);
        /* Not minus infinity, which would make NaN of a score that a bias has masked. */
        task->weights[row] = (struct row_weight){-FLT_MAX, 0};
    }
    for (int64_t first = 0, end; first < task->row_count; first = end) {
        struct span seen = spans[first];
        for (end = first + 1;
             end < task->row_count && !is_empty(span_intersection(seen, spans[end])); end++)
            seen = span_union(seen, spans[end]);
        if (is_empty(seen))
            continue;
        struct attention_task run = *task;
        run.slots = seen;
        run.first_row += first;
        run.row_count = end - first;
        run.outputs += first * attention->padded_width;
        run.weights += first;
        attend_run(attention, &run, spans + first);
    }
}

static void finish(const struct attention *attention, float *result, const float *outputs,
                   const struct row_weight *weights, int64_t count, int64_t row_stride) {
    float largest = -FLT_MAX, sum = 0, factors[MAX_SPLITS];
    for (int64_t part = 0; part < count; part++)
        if (weights[part * row_stride].largest > largest)
            largest = weights[part * row_stride].largest;
    for (int64_t part = 0; part < count; part++) {
        float below = weights[part * row_stride].largest - largest;
        factors[part] = below == 0 ? 1 : exp_of_negative(vec_set(below))[0];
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
