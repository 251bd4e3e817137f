#include "plugins/cpu/attention/cache.h"

#include "support/numbers.h"

#include <string.h>

enum { ENCODED_VALUES = 256 };

static int64_t private_head_bytes(const tare_operand *state, uint32_t layout) {
    int64_t slots = round_up(state->shape[0], layout == LAYOUT_KEYS ? KEY_BLOCK : 1);
    return slots * values_bytes(state->type, state->shape[2]);
}

/* The one private layout that suits every use, if there is one. */
static uint32_t layout_for(const tare_operand *state, const tare_node *const *uses,
                           uint32_t use_count) {
    bool as_keys = false, as_values = false;
    for (const tare_node *const *use = uses; use < uses + use_count; use++) {
        for (uint32_t i = 0; i < (*use)->input_count; i++) {
            const tare_operand *input = (*use)->inputs[i];
            if (!input || input->storage != state->storage)
                continue;
            bool is_keys = (*use)->op == TARE_OP_ATTENTION && i == 1;
            bool is_values = (*use)->op == TARE_OP_ATTENTION && i == 2;
            bool is_written = (*use)->op == TARE_OP_WRITE && i == 0;
            if (input->flags & TARE_OPERAND_VIEW || !(is_keys || is_values || is_written))
                return LAYOUT_PUBLIC;
            as_keys |= is_keys;
            as_values |= is_values;
        }
    }
    return as_keys == as_values ? LAYOUT_PUBLIC : as_keys ? LAYOUT_KEYS : LAYOUT_VALUES;
}

void cache_layout(const tare_operand *state, const tare_node *const *uses, uint32_t use_count,
                  tare_layout *layout) {
    layout->id = layout_for(state, uses, use_count);
    if (layout->id != LAYOUT_PUBLIC)
        layout->bytes = state->shape[1] * private_head_bytes(state, layout->id);
}

struct cache job_cache(const struct job *job, const tare_operand *operand) {
    struct tensor tensor = job_tensor(job, operand);
    struct cache cache = {.data = tensor.data,
                          .type = tensor.type,
                          .layout = operand->layout,
                          .slots = tensor.shape[1],
                          .heads = tensor.shape[2],
                          .width = tensor.shape[3],
                          .slot_stride = tensor.strides[1],
                          .head_stride = tensor.strides[2]};
    if (cache.layout != LAYOUT_PUBLIC) {
        cache.slot_stride = values_bytes(cache.type, cache.width);
        cache.head_stride = private_head_bytes(operand, cache.layout);
    }
    return cache;
}

static inline void copy_item(bool is_write, void *kept, void *row, size_t bytes) {
    memcpy(is_write ? kept : row, is_write ? row : kept, bytes);
}

/* Spreads `count` values of a row down one column of a block of keys, or collects them from it. */
static inline void copy_column(bool is_write, tare_type type, void *block, int64_t column,
                               void *row, int64_t count) {
    if (type == TARE_TYPE_F32) {
        for (int64_t i = 0; i < count; i++)
            copy_item(is_write, (float *)block + i * KEY_BLOCK + column, (float *)row + i, 4);
    } else if (type == TARE_TYPE_F16) {
        for (int64_t i = 0; i < count; i++)
            copy_item(is_write, (uint16_t *)block + i * KEY_BLOCK + column, (uint16_t *)row + i, 2);
    } else {
        struct q8_keys *keys = block;
        for (struct q8_block *own = row; count > 0; count -= Q8_VALUES, own++, keys++) {
            copy_item(is_write, &keys->scales[column], &own->scale, 2);
            for (int i = 0; i < Q8_VALUES; i++)
                copy_item(is_write, &keys->values[i][column], &own->values[i], 1);
        }
    }
}

void cache_exchange(const tare_exchange *rows) {
    const tare_operand *state = rows->state;
    int64_t width = state->shape[2], bytes = values_bytes(state->type, width);
    for (int64_t head = 0; head < state->shape[1]; head++) {
        char *kept = (char *)rows->buffer->data + state->offset +
                     head * private_head_bytes(state, state->layout);
        for (int64_t i = 0; i < rows->row_count; i++) {
            char *row = (char *)rows->data + (i * state->shape[1] + head) * bytes;
            int64_t slot = rows->first_row + i, column = slot % KEY_BLOCK;
            if (state->layout == LAYOUT_KEYS)
                copy_column(rows->is_write, state->type, kept + (slot - column) * bytes, column,
                            row, width);
            else
                copy_item(rows->is_write, kept + slot * bytes, row, bytes);
        }
    }
}

void cache_store(enum isa isa, const struct cache *cache, int64_t head, int64_t slot,
                 const float *values) {
    if (cache->layout != LAYOUT_KEYS) {
        convert_row(isa, cache->type, cache_at(cache, head, slot), TARE_TYPE_F32, values,
                    cache->width);
        return;
    }
    char *block = cache_at(cache, head, slot - slot % KEY_BLOCK);
    for (int64_t done = 0; done < cache->width; done += ENCODED_VALUES) {
        union {
            float f32[ENCODED_VALUES];
            uint16_t f16[ENCODED_VALUES];
            struct q8_block q8[ENCODED_VALUES / Q8_VALUES];
        } row;
        int64_t count = min_i64(ENCODED_VALUES, cache->width - done);
        convert_row(isa, cache->type, &row, TARE_TYPE_F32, values + done, count);
        copy_column(true, cache->type, block + KEY_BLOCK * values_bytes(cache->type, done),
                    slot % KEY_BLOCK, &row, count);
    }
}
