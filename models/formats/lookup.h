/* A hash table from byte strings to the numbers of items that its owner keeps. A slot holds an
 * item's number plus one, and above that some bits of the hash, so that a search rarely reads an
 * item that is not the one it wants. */
#ifndef TARE_MODELS_FORMATS_LOOKUP_H
#define TARE_MODELS_FORMATS_LOOKUP_H

#include "support/memory.h"

#include <string.h>

enum { LOOKUP_ITEM_MASK = (1 << 22) - 1, LOOKUP_MAX_ITEMS = LOOKUP_ITEM_MASK };

struct lookup {
    uint32_t *slots; /* for memory_free */
    uint32_t slot_count;
};

typedef bool (*lookup_match)(const void *owner, uint32_t item, const char *key, size_t length);

static inline uint64_t hash_mix(uint64_t a, uint64_t b) {
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Made for keys of a few bytes, which it reads without a loop. */
static inline uint64_t hash_bytes(uint64_t seed, const char *key, size_t length) {
    const uint64_t golden_ratio = UINT64_C(0x9E3779B97F4A7C15);
    uint64_t hash = (seed + length) * golden_ratio;
    uint64_t word = 0;
    for (; length > 8; key += 8, length -= 8) {
        memcpy(&word, key, 8);
        hash = hash_mix(hash ^ word, golden_ratio);
    }
    if (length >= 4) {
        uint32_t first;
        uint32_t last;
        memcpy(&first, key, 4);
        memcpy(&last, key + length - 4, 4);
        word = (uint64_t)first << 32 | last;
    } else if (length > 0) {
        word = (uint8_t)key[0] << 16 | (uint8_t)key[length / 2] << 8 | (uint8_t)key[length - 1];
    }
    return hash_mix(hash_mix(hash ^ word, golden_ratio), golden_ratio);
}

static inline bool lookup_create(struct lookup *lookup, const tare_allocator *allocator,
                                 uint32_t item_count) {
    lookup->slot_count = 3 * item_count + 1;
    lookup->slots = memory_allocate(allocator, lookup->slot_count, sizeof *lookup->slots);
    return lookup->slots;
}

/* The key's slot, or the empty one where it belongs. The table's address seeds the hash, so that no
 * file can be written to make its keys collide. */
static inline uint32_t *lookup_slot(const struct lookup *lookup, lookup_match match,
                                    const void *owner, const char *key, size_t length,
                                    uint32_t *tag) {
    uint64_t hash = hash_bytes((uintptr_t)lookup->slots, key, length);
    *tag = (uint32_t)hash & ~(uint32_t)LOOKUP_ITEM_MASK;
    uint64_t i = (hash >> 32) * lookup->slot_count >> 32;
    for (; lookup->slots[i]; i = i + 1 == lookup->slot_count ? 0 : i + 1) {
        uint32_t item = lookup->slots[i] ^ *tag;
        if (item <= LOOKUP_ITEM_MASK && match(owner, item - 1, key, length))
            break;
    }
    return &lookup->slots[i];
}

/* The key's item, or -1. */
static inline int32_t lookup_find(const struct lookup *lookup, lookup_match match,
                                  const void *owner, const char *key, size_t length) {
    uint32_t tag;
    return (int32_t)(*lookup_slot(lookup, match, owner, key, length, &tag) & LOOKUP_ITEM_MASK) - 1;
}

/* False if the key has an item already, which it keeps. */
static inline bool lookup_insert(struct lookup *lookup, lookup_match match, const void *owner,
                                 const char *key, size_t length, uint32_t item) {
    uint32_t tag;
    uint32_t *slot = lookup_slot(lookup, match, owner, key, length, &tag);
    if (*slot)
        return false;
    *slot = tag | (item + 1);
    return true;
}

#endif
