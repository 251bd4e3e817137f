/* Attention's keys and values, [slots, heads, width], in each layout that they can have.
 *
 * Both private layouts keep a head's slots together, so that attention reads long runs of memory.
 * Keys are also turned on their side in blocks of KEY_BLOCK slots: a vector then holds one
 * dimension of several slots, and scores need no sum across lanes. */
#ifndef TARE_CPU_ATTENTION_CACHE_H
#define TARE_CPU_ATTENTION_CACHE_H

#include "plugins/cpu/convert.h"
#include "plugins/cpu/family.h"

enum {
    LAYOUT_PUBLIC,
    LAYOUT_KEYS,  /* [heads, slots / KEY_BLOCK, width, KEY_BLOCK] */
    LAYOUT_VALUES /* [heads, slots, width] */
};

enum { KEY_BLOCK = 16 };

/* Q8_VALUES dimensions of a block of Q8_0 keys. */
struct q8_keys {
    uint16_t scales[KEY_BLOCK];
    int8_t values[Q8_VALUES][KEY_BLOCK];
};

struct cache {
    char *data;
    tare_type type;
    uint32_t layout;
    int64_t slots, heads, width;
    int64_t slot_stride, head_stride; /* in bytes */
};

/* The plugin's answer to the question of the same name. */
void cache_layout(const tare_operand *state, const tare_node *const *uses, uint32_t use_count,
                  tare_layout *layout);

/* Likewise. */
void cache_exchange(const tare_exchange *rows);

struct cache job_cache(const struct job *job, const tare_operand *operand);

/* Under LAYOUT_KEYS, `slot` must be the first of a block. */
static inline void *cache_at(const struct cache *cache, int64_t head, int64_t slot) {
    return cache->data + head * cache->head_stride + slot * cache->slot_stride;
}

void cache_store(enum isa isa, const struct cache *cache, int64_t head, int64_t slot,
                 const float *values);

#endif
