/* Tiles of the cache as panels. */
#include "plugins/cpu/attention/kernels/bands.h"

#include "plugins/cpu/vector/vector.h"
#include "support/numbers.h"

/* Q8_0 is decoded in registers for a band or two, and for more once, into memory. */
static bool is_read_in_place(const struct cache *cache, int64_t row_count) {
    return cache->type != TARE_TYPE_Q8_0 || row_count <= 2 * MAX_BAND_ROWS;
}

static enum panel_form form_of(const struct cache *cache, enum panel_form quantised) {
    return cache->type == TARE_TYPE_F32   ? PANEL_F32
           : cache->type == TARE_TYPE_F16 ? PANEL_F16
                                          : quantised;
}

static void decode_q8_keys(float *to, const struct q8_keys *from, int64_t count) {
    for (; count > 0; count--, from++) {
        vec scales[KEY_BLOCK / VEC_LANES];
        UNROLL
        for (int i = 0; i < KEY_BLOCK; i += VEC_LANES)
            scales[i / VEC_LANES] = vec_load_f16(from->scales + i);
        for (int dimension = 0; dimension < Q8_VALUES; dimension++, to += KEY_BLOCK) {
            UNROLL
            for (int i = 0; i < KEY_BLOCK; i += VEC_LANES)
                vec_store(to + i, vec_load_i8(from->values[dimension] + i) * scales[i / VEC_LANES]);
        }
    }
}

/* Quicker than the general decoder, which goes by way of the form that products want. */
static void decode_q8_values(float *to, const struct q8_block *from, int64_t count) {
    for (; count > 0; count--, from++, to += Q8_VALUES) {
        float scale = f16_to_f32(from->scale);
        UNROLL
        for (int i = 0; i < Q8_VALUES; i += VEC_LANES)
            vec_store(to + i, vec_load_i8(from->values + i) * scale);
    }
}

/* One block, from a public layout, of which only `count` slots may exist. */
static void transpose_keys(float *to, const struct cache *keys, const void *from, int64_t count) {
    if (count < KEY_BLOCK)
        memset(to, 0, keys->width * KEY_BLOCK * sizeof *to);
    struct transposition block = {
        .to_type = TARE_TYPE_F32,
        .from_type = keys->type,
        .to = (char *)to,
        .from = from,
        .to_stride = KEY_BLOCK * sizeof *to,
        .from_stride = keys->slot_stride,
        .rows = min_i64(count, KEY_BLOCK),
        .columns = keys->width,
    };
    ISA_NAME(transpose)(&block);
}

struct cache_panel ISA_NAME(keys_panel)(const struct cache *keys, int64_t head, int64_t tile,
                                        struct span used, int64_t row_count, float *staged) {
    int64_t width = keys->width;
    enum panel_form form = form_of(keys, PANEL_Q8_KEYS);
    if (keys->layout == LAYOUT_KEYS && is_read_in_place(keys, row_count))
        return (struct cache_panel){cache_at(keys, head, tile), form,
                                    KEY_BLOCK * panel_value_bytes(form),
                                    KEY_BLOCK * keys->slot_stride};
    for (int64_t slot = used.first / KEY_BLOCK * KEY_BLOCK; slot < used.end; slot += KEY_BLOCK) {
        const void *from = cache_at(keys, head, tile + slot);
        float *to = staged + slot * width;
        if (keys->layout != LAYOUT_KEYS)
            transpose_keys(to, keys, from, used.end - slot);
        else
            decode_q8_keys(to, from, width / Q8_VALUES);
    }
    return (struct cache_panel){(const char *)staged, PANEL_F32, KEY_BLOCK * sizeof(float),
                                KEY_BLOCK * width * sizeof(float)};
}

struct cache_panel ISA_NAME(values_panel)(const struct cache *values, int64_t head, int64_t tile,
                                          struct span used, int64_t row_count, float *staged) {
    int64_t width = values->width, stride = round_up(width, VEC_LANES);
    bool is_dense = values->slot_stride == values_bytes(values->type, width);
    enum panel_form form = form_of(values, PANEL_Q8_VALUES);
    /* Slots that lie far apart fall in the same few sets of the cache, so are read only once. */
    if (stride == width && (is_dense || row_count <= MAX_BAND_ROWS) &&
        is_read_in_place(values, row_count))
        return (struct cache_panel){cache_at(values, head, tile), form, values->slot_stride,
                                    KEY_BLOCK * panel_value_bytes(form)};
    int64_t run = is_dense && stride == width ? used.end - used.first : 1;
    for (int64_t slot = used.first; slot < used.end; slot += run) {
        const void *from = cache_at(values, head, tile + slot);
        float *to = staged + slot * stride;
        if (values->type == TARE_TYPE_F32) {
            for (int64_t i = 0; i < width; i += VEC_LANES)
                vec_store(to + i, vec_load_part((const float *)from + i, width - i));
            continue;
        }
        vec_store(to + stride - VEC_LANES, vec_zero());
        if (values->type == TARE_TYPE_Q8_0)
            decode_q8_values(to, from, run * width / Q8_VALUES);
        else
            convert_row(ISA_CURRENT, TARE_TYPE_F32, to, values->type, from, run * width);
    }
    return (struct cache_panel){(const char *)staged, PANEL_F32, stride * sizeof(float),
                                KEY_BLOCK * sizeof(float)};
}
